//! Lists, and the markers that begin and end them.
//!
//! A stream is flat. Blocks are grouped, for example into the lines of each file, by a marker before
//! the group and one after it. Lists nest, and the first marker may carry a label.
//!
//! An activity chooses how much of this it sees:
//!
//! - [`Input::read`] hides the markers. Those of the first input port are written to every output as
//!   they are passed, so an activity that knows nothing of lists keeps them intact.
//! - [`Input::read_item`] gives each marker as an [`Item`], and passes none on.
//! - [`Input::read_value`] gathers a whole [`List`] in memory, however many batches it spans.

use std::marker::PhantomData;

use crate::bindings::pipes::{self, Mark, Marker};
use crate::content::BatchData;
use crate::input::Next;
use crate::transport::empty_batch;
use crate::{Batch, Content, Error, Input, Place, Result};

/// A block or a list marker.
#[derive(Clone, Debug, PartialEq)]
pub enum Item<T> {
    /// One block.
    Block(T),
    /// A list begins, with its label if it has one.
    ListBegin(Option<String>),
    /// The innermost list ends.
    ListEnd,
}

impl<T> Item<T> {
    /// How many lists are open after it, if `depth` were before.
    pub fn depth_after(&self, depth: usize) -> usize {
        match self {
            Self::Block(_) => depth,
            Self::ListBegin(_) => depth + 1,
            Self::ListEnd => depth.saturating_sub(1),
        }
    }
}

impl<T> From<Mark> for Item<T> {
    fn from(mark: Mark) -> Self {
        match mark.marker {
            Marker::ListBegin => Self::ListBegin(mark.label),
            Marker::ListEnd => Self::ListEnd,
        }
    }
}

/// One block, or one whole list.
pub enum Value<'a, C: Content + ?Sized> {
    /// A block that is in no list.
    Block(C::Item<'a>),
    /// A list, with all that is in it.
    List(List<C>),
}

/// A list that has been read into memory.
pub struct List<C: ?Sized> {
    data: BatchData,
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
        let inner_marks = &self.marks[1..self.marks.len() - 1];
        let mut inner_marks = inner_marks.iter().peekable();
        let mut unread_blocks = 0..self.ends.len();
        std::iter::from_fn(move || {
            if let Some(mark) = inner_marks.next_if(|mark| mark.after as usize == unread_blocks.start) {
                return Some(Ok(Item::from(mark.clone())));
            }
            let index = unread_blocks.next()?;
            Some(self.block(index).map(Item::Block))
        })
    }

    /// The list with its markers, for [`Output::write_batch`](crate::Output::write_batch).
    pub fn into_batch(self) -> Batch<C> {
        Batch::new(pipes::Batch { data: self.data.into_owner(), ends: self.ends, marks: self.marks })
    }

    fn block(&self, index: usize) -> Result<C::Item<'_>> {
        let start = if index == 0 { 0 } else { self.ends[index - 1] as usize };
        let end = self.ends[index] as usize;
        let place = Place::of_block(self.label(), index as u64 + 1);
        C::decode(&self.data, start..end, place)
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

    /// Copies everything from the marker that comes next to the one that matches it.
    fn take_list(&mut self) -> Result<List<C>> {
        let mut list = empty_batch();
        let mut depth = 0_usize;
        loop {
            if self.peek()? == Next::Block {
                list.data.extend_from_slice(self.take_bytes());
                list.ends.push(list.data.len() as u32);
                continue;
            }
            let Some(mark) = self.take_marker() else {
                return Err(self.unbalanced("a list never ends"));
            };
            match mark.marker {
                Marker::ListBegin => depth += 1,
                Marker::ListEnd if depth == 0 => return Err(self.unbalanced("a list ends that never began")),
                Marker::ListEnd => depth -= 1,
            }
            list.marks.push(Mark { after: list.ends.len() as u32, ..mark });
            if depth == 0 {
                let data = BatchData::checked::<C>(list.data)?;
                return Ok(List { data, ends: list.ends, marks: list.marks, content: PhantomData });
            }
        }
    }

    fn unbalanced(&self, problem: &str) -> Error {
        Error::user("unbalanced-list", format_args!("on `{}`, {problem}", self.port))
    }
}

#[cfg(test)]
mod tests {
    use super::Item::{Block, ListEnd};
    use super::*;
    use crate::testing::{self, begin};

    #[test]
    fn a_list_is_gathered_from_several_batches_and_no_further() {
        let mut input = testing::input_in_batches::<str>([
            vec![begin("outer"), Block("a"), begin("inner")],
            vec![Block("b"), ListEnd],
            vec![ListEnd, Block("after")],
        ]);
        let Some(Value::List(list)) = input.read_value().unwrap() else { panic!("expected a list") };
        assert_eq!(list.label(), Some("outer"));
        let items: Result<Vec<_>> = list.items().collect();
        assert_eq!(items.unwrap(), [Block("a"), begin("inner"), Block("b"), ListEnd]);
        assert!(matches!(input.read_value(), Ok(Some(Value::Block("after")))));
    }

    #[test]
    fn markers_that_do_not_pair_up_are_user_errors() {
        let message = |item: Item<&str>| {
            let error = testing::input_with_lists::<str>([item]).read_value().err().unwrap();
            assert_eq!(error.code(), "unbalanced-list");
            error.message().to_owned()
        };
        assert_eq!(message(begin("open")), "on `input`, a list never ends");
        assert_eq!(message(ListEnd), "on `input`, a list ends that never began");
    }
}
