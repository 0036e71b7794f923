//! Reading several inputs in step: one value from each at a time.
//!
//! A value is a block or a whole list, so a file's name on one input can go with all of that file's
//! lines on another. The inputs are read one after another, in the order given.
//!
//! Unlike `Iterator::zip`, this never drops the tail of a longer input. Either every input gives a
//! value, or every input has ended, or it is the user error `uneven-inputs`.

use crate::{Content, Error, Input, Result, Value};

/// Reads one [`Value`] from each input: `in_step((&mut left, &mut right))` or `in_step(&mut many)`.
///
/// It gives `None` when all have ended. If only some have, that is a user error.
pub fn in_step<I: InStep>(inputs: I) -> Result<Option<I::Values>> {
    inputs.read_in_step()
}

/// A tuple of two to four `&mut Input`, or a `&mut Vec` of inputs. See [`in_step`].
pub trait InStep {
    /// One value for each input.
    type Values;

    #[doc(hidden)]
    fn read_in_step(self) -> Result<Option<Self::Values>>;
}

/// One read from each input, which remembers the ports to name if the inputs are uneven.
#[derive(Default)]
struct Round {
    first_ended: Option<&'static str>,
    first_with_value: Option<&'static str>,
}

impl Round {
    fn read<'a, C: Content + ?Sized>(&mut self, input: &'a mut Input<C>) -> Result<Option<Value<'a, C>>> {
        let port = input.port;
        let value = input.read_value()?;
        match value {
            Some(_) => self.first_with_value.get_or_insert(port),
            None => self.first_ended.get_or_insert(port),
        };
        Ok(value)
    }

    fn check_even(&self) -> Result {
        if let Some(short) = self.first_ended
            && let Some(long) = self.first_with_value
        {
            return Err(Error::user(
                "uneven-inputs",
                format_args!("`{short}` ended while `{long}` had more values"),
            ));
        }
        Ok(())
    }
}

/// Implements [`InStep`] for a tuple, given a name for each input and one for its content type.
macro_rules! impl_in_step_for_tuple {
    ($($input:ident: $C:ident),*) => {
        impl<'a, $($C: Content + ?Sized),*> InStep for ($(&'a mut Input<$C>,)*) {
            type Values = ($(Value<'a, $C>,)*);

            fn read_in_step(self) -> Result<Option<Self::Values>> {
                let ($($input,)*) = self;
                let mut round = Round::default();
                let values = ($(round.read($input)?,)*);
                round.check_even()?;
                match values {
                    ($(Some($input),)*) => Ok(Some(($($input,)*))),
                    _ => Ok(None),
                }
            }
        }
    };
}

impl_in_step_for_tuple!(a: A, b: B);
impl_in_step_for_tuple!(a: A, b: B, c: C);
impl_in_step_for_tuple!(a: A, b: B, c: C, d: D);

impl<'a, C: Content + ?Sized> InStep for &'a mut Vec<Input<C>> {
    type Values = Vec<Value<'a, C>>;

    fn read_in_step(self) -> Result<Option<Self::Values>> {
        let mut round = Round::default();
        let mut values = Vec::with_capacity(self.len());
        for input in self {
            if let Some(value) = round.read(input)? {
                values.push(value);
            }
        }
        round.check_even()?;
        Ok(if values.is_empty() { None } else { Some(values) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Item::{Block, ListEnd};
    use crate::testing::{self, begin};

    fn named(port: &'static str, blocks: &[&str]) -> Input<str> {
        let mut input = testing::input(blocks);
        input.port = port;
        input
    }

    #[test]
    fn a_block_goes_with_a_whole_list() {
        let mut names = testing::input::<str>(["name"]);
        let mut files = testing::input_with_lists::<[u8]>([begin("file"), Block("a"), Block("b"), ListEnd]);
        let Some((Value::Block(name), Value::List(file))) = in_step((&mut names, &mut files)).unwrap() else {
            panic!("expected a block and a list");
        };
        assert_eq!(name, "name");
        assert_eq!(file.blocks().len(), 2);
        assert!(in_step((&mut names, &mut files)).unwrap().is_none());
    }

    #[test]
    fn uneven_inputs_name_the_first_short_port_and_the_first_long_one() {
        let mut inputs = vec![named("a", &["1"]), named("b", &[]), named("c", &["1"]), named("d", &[])];
        let error = in_step(&mut inputs).err().unwrap();
        assert_eq!(error.code(), "uneven-inputs");
        assert_eq!(error.message(), "`b` ended while `a` had more values");

        let error = in_step((&mut named("left", &[]), &mut named("right", &["1"]))).err().unwrap();
        assert_eq!(error.message(), "`left` ended while `right` had more values");
    }

    #[test]
    fn a_port_with_no_pipes_has_ended() {
        assert!(in_step(&mut Vec::<Input<str>>::new()).unwrap().is_none());
    }
}
