//! Reading whole lists, and reading several inputs in step.

use std::marker::PhantomData;

use crate::bindings::pipes::{Mark, Marker};
use crate::content::Data;
use crate::input::Next;
use crate::transport::empty_batch;
use crate::{Batch, Content, Error, Input, Item, Place, Result};

/// One block, or one whole list.
pub enum Value<'a, C: Content + ?Sized> {
    /// A block that is in no list.
    Block(C::Item<'a>),
    /// A list, with all that is in it.
    List(List<C>),
}

/// A list that has been read into memory.
pub struct List<C: ?Sized> {
    data: Data,
    ends: Vec<u32>,
    /// Its own two markers, and those of the lists in it.
    marks: Vec<Mark>,
    content: PhantomData<C>,
}

impl<C: Content + ?Sized> List<C> {
    /// Its label, such as a file's path.
    pub fn label(&self) -> Option<&str> {
        self.marks.first()?.label.as_deref()
    }

    /// Its blocks, those in inner lists included.
    pub fn blocks(&self) -> impl ExactSizeIterator<Item = Result<C::Item<'_>>> {
        (0..self.ends.len()).map(|index| self.block(index))
    }

    /// Its blocks and the markers of inner lists, in order.
    pub fn items(&self) -> impl Iterator<Item = Result<Item<C::Item<'_>>>> {
        let mut marks = self.marks[1..self.marks.len() - 1].iter().peekable();
        let mut blocks = 0..self.ends.len();
        std::iter::from_fn(move || match marks.next_if(|mark| mark.after as usize == blocks.start) {
            Some(mark) => Some(Ok(mark.clone().into())),
            None => blocks.next().map(|index| self.block(index).map(Item::Block)),
        })
    }

    /// The list with its markers, for [`Output::write_batch`](crate::Output::write_batch).
    pub fn into_batch(self) -> Batch<C> {
        let batch = crate::bindings::pipes::Batch {
            data: self.data.into_owner(),
            ends: self.ends,
            marks: self.marks,
        };
        Batch(batch, PhantomData)
    }

    fn block(&self, index: usize) -> Result<C::Item<'_>> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let place = Place::of_block(self.label(), index as u64 + 1);
        C::decode(&self.data, start as usize..self.ends[index] as usize, place)
    }
}

impl<C: Content + ?Sized> Input<C> {
    /// The next block or whole list, or `None` once the stream is complete.
    pub fn read_value(&mut self) -> Result<Option<Value<'_, C>>> {
        Ok(match self.peek()? {
            Next::Block => Some(Value::Block(self.take_block()?)),
            Next::Marker => Some(Value::List(self.take_list()?)),
            Next::End => None,
        })
    }

    fn take_list(&mut self) -> Result<List<C>> {
        let port = self.port;
        let unbalanced = |what: &str| Error::user("unbalanced-list", format_args!("on `{port}`, {what}"));
        let (mut list, mut depth) = (empty_batch(), 0_usize);
        loop {
            if self.peek()? == Next::Block {
                list.data.extend_from_slice(self.take_bytes());
                list.ends.push(list.data.len() as u32);
                continue;
            }
            let mark = self.take_marker().ok_or_else(|| unbalanced("a list never ends"))?;
            depth = match mark.marker {
                Marker::ListBegin => depth + 1,
                Marker::ListEnd => {
                    depth.checked_sub(1).ok_or_else(|| unbalanced("a list ends that never began"))?
                }
            };
            list.marks.push(Mark { after: list.ends.len() as u32, ..mark });
            if depth == 0 {
                let data = Data::check::<C>(list.data)?;
                return Ok(List { data, ends: list.ends, marks: list.marks, content: PhantomData });
            }
        }
    }
}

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

/// Checks, from each port's name and whether it gave a value, that all did or none did.
fn check_even(ports: impl Iterator<Item = (&'static str, bool)> + Clone) -> Result {
    let first = |gave_value| ports.clone().find(|port| port.1 == gave_value);
    match (first(false), first(true)) {
        (Some((short, _)), Some((long, _))) => {
            Err(Error::user("uneven-inputs", format_args!("`{short}` ended while `{long}` had more values")))
        }
        _ => Ok(()),
    }
}

macro_rules! tuple_in_step {
    ($($input:ident: $C:ident),*) => {
        impl<'a, $($C: Content + ?Sized),*> InStep for ($(&'a mut Input<$C>,)*) {
            type Values = ($(Value<'a, $C>,)*);

            fn read_in_step(self) -> Result<Option<Self::Values>> {
                let ($($input,)*) = self;
                $(let $input = ($input.port, $input.read_value()?);)*
                check_even([$(($input.0, $input.1.is_some())),*].into_iter())?;
                let ($(Some($input),)*) = ($($input.1,)*) else { return Ok(None) };
                Ok(Some(($($input,)*)))
            }
        }
    };
}

tuple_in_step!(a: A, b: B);
tuple_in_step!(a: A, b: B, c: C);
tuple_in_step!(a: A, b: B, c: C, d: D);

impl<'a, C: Content + ?Sized> InStep for &'a mut Vec<Input<C>> {
    type Values = Vec<Value<'a, C>>;

    fn read_in_step(self) -> Result<Option<Self::Values>> {
        let values =
            self.iter_mut().map(|input| Ok((input.port, input.read_value()?))).collect::<Result<Vec<_>>>()?;
        check_even(values.iter().map(|(port, value)| (*port, value.is_some())))?;
        let values: Vec<_> = values.into_iter().filter_map(|(_, value)| value).collect();
        Ok(Some(values).filter(|values| !values.is_empty()))
    }
}
