//! Waiting for whichever of several inputs has something first.

use crate::bindings::pipes::{self, Reader};
use crate::transport::pipe_error;
use crate::{Content, Input, Result, outbox};

/// An input of any content. See [`select`].
pub trait Selectable {
    /// Whether it holds an item; `None` once it has ended.
    #[doc(hidden)]
    fn holds_item(&self) -> Option<bool>;
    #[doc(hidden)]
    fn reader(&self) -> Option<&Reader>;
    #[doc(hidden)]
    fn fetch(&mut self) -> Result;
}

impl<C: Content + ?Sized> Selectable for Input<C> {
    fn holds_item(&self) -> Option<bool> {
        (!self.is_ended()).then(|| !self.is_drained())
    }

    fn reader(&self) -> Option<&Reader> {
        self.source.reader()
    }

    fn fetch(&mut self) -> Result {
        self.peek().map(drop)
    }
}

impl<S: Selectable + ?Sized> Selectable for &mut S {
    fn holds_item(&self) -> Option<bool> {
        (**self).holds_item()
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
        if let Some(index) = inputs.iter().position(|input| input.holds_item() == Some(true)) {
            return Ok(Some(index));
        }
        let open: Vec<usize> =
            (0..inputs.len()).filter(|index| inputs[*index].holds_item().is_some()).collect();
        let Some(&first) = open.first() else { return Ok(None) };
        outbox::flush_all()?;
        let ready = match open.iter().map(|index| inputs[*index].reader()).collect::<Option<Vec<_>>>() {
            Some(readers) => open[pipes::select(&readers).map_err(pipe_error)? as usize],
            None => first,
        };
        inputs[ready].fetch()?;
    }
}
