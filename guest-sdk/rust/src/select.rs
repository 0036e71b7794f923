//! Waiting for whichever of several inputs has something first.
//!
//! The host knows only what is in the pipes, and not what an input has already received. So
//! [`select`] first looks for an input with something left in its batch, and asks the host only if
//! there is none. The pipe that the host names may turn out to have ended, and then it asks again.

use crate::bindings::pipes::{self, Reader};
use crate::transport::from_pipe_error;
use crate::{Content, Input, Result, write_buffer};

/// What an input can give without asking the host.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    HasItem,
    MustWait,
    Ended,
}

/// An input of any content. See [`select`].
pub trait Selectable {
    #[doc(hidden)]
    fn readiness(&self) -> Readiness;
    /// The host's handle, which an input in memory does not have.
    #[doc(hidden)]
    fn reader(&self) -> Option<&Reader>;
    /// Waits until it has an item or has ended.
    #[doc(hidden)]
    fn fetch(&mut self) -> Result;
}

impl<C: Content + ?Sized> Selectable for Input<C> {
    fn readiness(&self) -> Readiness {
        if self.is_ended() {
            Readiness::Ended
        } else if self.is_drained() {
            Readiness::MustWait
        } else {
            Readiness::HasItem
        }
    }

    fn reader(&self) -> Option<&Reader> {
        self.source.reader()
    }

    fn fetch(&mut self) -> Result {
        self.peek()?;
        Ok(())
    }
}

impl<S: Selectable + ?Sized> Selectable for &mut S {
    fn readiness(&self) -> Readiness {
        (**self).readiness()
    }

    fn reader(&self) -> Option<&Reader> {
        (**self).reader()
    }

    fn fetch(&mut self) -> Result {
        (**self).fetch()
    }
}

/// Waits until one of `inputs` has a block or a marker, and gives its index, or `None` once all
/// have ended. [`Input::read_item`] on that input then does not wait.
///
/// For inputs of different content, write `select(&mut [&mut a as &mut dyn Selectable, &mut b])`.
pub fn select(inputs: &mut [impl Selectable]) -> Result<Option<usize>> {
    loop {
        if let Some(index) = inputs.iter().position(|input| input.readiness() == Readiness::HasItem) {
            return Ok(Some(index));
        }
        let waiting: Vec<usize> =
            (0..inputs.len()).filter(|&index| inputs[index].readiness() == Readiness::MustWait).collect();
        if waiting.is_empty() {
            return Ok(None);
        }

        write_buffer::flush_all()?;
        let readers: Option<Vec<&Reader>> = waiting.iter().map(|&index| inputs[index].reader()).collect();
        let chosen = match readers {
            Some(readers) => pipes::select(&readers).map_err(from_pipe_error)? as usize,
            // Inputs in memory never wait, so any of them will do.
            None => 0,
        };
        inputs[waiting[chosen]].fetch()?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing;

    #[test]
    fn what_has_arrived_goes_first_and_ended_inputs_are_passed_over() {
        let mut inputs: [Input<str>; 3] =
            [testing::input([""; 0]), testing::input(["late"]), testing::input(["header", "early"])];
        inputs[2].read().unwrap();

        let mut order = Vec::new();
        while let Some(index) = select(&mut inputs).unwrap() {
            order.push(inputs[index].read().unwrap().unwrap().to_owned());
        }
        assert_eq!(order, ["early", "late"]);
    }
}
