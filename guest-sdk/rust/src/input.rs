//! Reading a pipe one block at a time, out of the batches that cross the sandbox's boundary.
//!
//! A batch is the bytes of its blocks end to end, the offset at which each block ends, and the list
//! markers that lie between blocks. An [`Input`] holds one batch and a position in it. Reading a
//! block lends out a slice of that batch, so nothing is allocated or copied for a record.
//!
//! Markers and the ends of batches are rare, so the usual read makes only one comparison: of the
//! index of the next block with `stop_block`, the first block that cannot simply be handed out.
//! When the two are equal, a slower path takes the marker or asks the host for the next batch.
//! That request may wait, so all outputs are flushed before it.
//!
//! As it takes markers, an input keeps the labels of the open lists and restarts its count of
//! blocks. The two make up the [`Place`] that an error about a record names.

mod bytes;

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::ops::Range;

pub use self::bytes::Stretch;
use crate::bindings::pipes::{self, Mark, Marker};
use crate::content::BatchData;
use crate::transport::{Source, from_pipe_error};
use crate::{Batch, Content, Item, Place, Result, write_buffer};

/// A stream of blocks to read. Dropping it does not close it.
pub struct Input<C: Content + ?Sized> {
    pub(crate) port: &'static str,
    pub(crate) source: Box<dyn Source>,

    // The current batch. Markers are removed as they are taken, and blocks are not.
    data: BatchData,
    ends: Vec<u32>,
    marks: VecDeque<Mark>,

    /// The index in `ends` of the block that is read next.
    next_block: usize,
    /// The index of the first block after the next marker, or the number of blocks if there is no marker.
    stop_block: usize,
    /// The offset in `data` of the first unread byte.
    offset: usize,

    /// For each open list, its label or else that of the nearest list around it.
    labels: Vec<Option<String>>,
    /// Added to `next_block`, it gives the line of the last block, so no read has to count lines.
    /// After a marker in the middle of a batch it is negative, by wrapping.
    line_base: u64,
    ended: bool,
    passes_markers: bool,
    content: PhantomData<C>,
}

/// What comes next on an input.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Block,
    Marker,
    End,
}

impl<C: Content + ?Sized> Input<C> {
    /// An input that passes list markers on, until it is told not to.
    pub(crate) fn new(port: &'static str, source: Box<dyn Source>) -> Self {
        Self {
            port,
            source,
            data: BatchData::empty(),
            ends: Vec::new(),
            marks: VecDeque::new(),
            next_block: 0,
            stop_block: 0,
            offset: 0,
            labels: Vec::new(),
            line_base: 0,
            ended: false,
            passes_markers: true,
            content: PhantomData,
        }
    }

    /// The next block, or `None` once the stream is complete.
    ///
    /// On the activity's first input port, list markers on the way are written to every output.
    #[inline]
    pub fn read(&mut self) -> Result<Option<C::Item<'_>>> {
        if self.next_block == self.stop_block && self.skip_markers()? == Next::End {
            return Ok(None);
        }
        self.take_block().map(Some)
    }

    /// The next block or list marker, or `None` once the stream is complete.
    #[inline]
    pub fn read_item(&mut self) -> Result<Option<Item<C::Item<'_>>>> {
        Ok(match self.peek()? {
            Next::Block => Some(Item::Block(self.take_block()?)),
            Next::Marker => self.take_marker().map(Item::from),
            Next::End => None,
        })
    }

    /// All that has arrived, unparsed, or `None` once the stream is complete.
    pub fn read_batch(&mut self) -> Result<Option<Batch<C>>> {
        if self.is_drained() {
            return Ok(self.receive()?.map(Batch::new));
        }
        // Part of the current batch has been read, so the rest is copied and its positions moved.
        let blocks_read = self.next_block as u32;
        let bytes_read = self.offset as u32;
        let rest = pipes::Batch {
            data: self.data.bytes()[self.offset..].to_vec(),
            ends: self.ends[self.next_block..].iter().map(|end| end - bytes_read).collect(),
            marks: self
                .marks
                .drain(..)
                .map(|mark| Mark { after: mark.after - blocks_read, ..mark })
                .collect(),
        };
        self.discard_batch();
        Ok(Some(Batch::new(rest)))
    }

    /// Sets whether [`read`](Self::read) writes the list markers that it skips to the outputs.
    pub fn pass_markers(&mut self, pass: bool) {
        self.passes_markers = pass;
    }

    /// Where the block that was read last came from.
    #[inline]
    pub fn place(&self) -> Place<'_> {
        Place::of_block(self.current_label(), self.line_base.wrapping_add(self.next_block as u64))
    }

    /// Tells the writer that no more is wanted. Do not call it on the way to an error: the writer
    /// would take that for success.
    pub fn close(&mut self) {
        self.source.close();
        self.discard_batch();
        self.ended = true;
    }

    /// Whether the end of the stream has been read, or the input was closed.
    pub fn is_ended(&self) -> bool {
        self.ended
    }

    /// Whether every block and marker of the current batch has been taken.
    pub(crate) fn is_drained(&self) -> bool {
        self.next_block == self.ends.len() && self.marks.is_empty()
    }

    /// Waits until it is known what comes next.
    #[inline]
    pub(crate) fn peek(&mut self) -> Result<Next> {
        loop {
            if self.next_block < self.stop_block {
                return Ok(Next::Block);
            }
            if !self.marks.is_empty() {
                return Ok(Next::Marker);
            }
            self.load_next_batch()?;
            if self.ended {
                return Ok(Next::End);
            }
        }
    }

    /// Takes and decodes the next block. The caller must know that a block comes next.
    #[inline]
    pub(crate) fn take_block(&mut self) -> Result<C::Item<'_>> {
        let range = self.take_range();
        C::decode(&self.data, range, self.place())
    }

    /// As [`take_block`](Self::take_block), without decoding it.
    pub(crate) fn take_bytes(&mut self) -> &[u8] {
        let range = self.take_range();
        &self.data.bytes()[range]
    }

    #[inline]
    fn take_range(&mut self) -> Range<usize> {
        let start = self.offset;
        let end = self.ends[self.next_block] as usize;
        self.offset = end;
        self.next_block += 1;
        start..end
    }

    /// Takes the next marker of the current batch. The caller must know that no block comes before it.
    pub(crate) fn take_marker(&mut self) -> Option<Mark> {
        let mark = self.marks.pop_front()?;
        match mark.marker {
            Marker::ListBegin => {
                let label = mark.label.as_deref().or(self.current_label());
                self.labels.push(label.map(str::to_owned));
            }
            Marker::ListEnd => {
                self.labels.pop();
            }
        }
        self.line_base = (self.next_block as u64).wrapping_neg();
        self.update_stop_block();
        Some(mark)
    }

    #[inline]
    fn current_label(&self) -> Option<&str> {
        self.labels.last()?.as_deref()
    }

    /// Moves on to the next block or the end of the stream, and says which it found.
    #[inline(never)]
    fn skip_markers(&mut self) -> Result<Next> {
        loop {
            let next = self.peek()?;
            if next != Next::Marker {
                return Ok(next);
            }
            if let Some(mark) = self.take_marker() {
                self.pass_on(&mark)?;
            }
        }
    }

    /// Writes a marker that the author will not see to the outputs, if this input does that.
    fn pass_on(&self, mark: &Mark) -> Result {
        if self.passes_markers { write_buffer::pass_on_marker(mark) } else { Ok(()) }
    }

    /// Replaces the current batch with the next one, or with an empty one at the end of the stream.
    #[inline(never)]
    fn load_next_batch(&mut self) -> Result {
        // The old batch goes first, so that the new one lands in memory which is still in the cache.
        self.discard_batch();
        if let Some(batch) = self.receive()? {
            self.data = BatchData::checked::<C>(batch.data)?;
            self.ends = batch.ends;
            self.marks = batch.marks.into();
            self.update_stop_block();
        }
        Ok(())
    }

    /// Waits for the host's next batch.
    fn receive(&mut self) -> Result<Option<pipes::Batch>> {
        if self.ended {
            return Ok(None);
        }
        write_buffer::flush_all()?;
        let batch = self.source.read().map_err(from_pipe_error)?;
        self.ended = batch.is_none();
        Ok(batch)
    }

    fn discard_batch(&mut self) {
        self.line_base = self.place().line;
        self.data = BatchData::empty();
        self.ends = Vec::new();
        self.marks = VecDeque::new();
        self.next_block = 0;
        self.stop_block = 0;
        self.offset = 0;
    }

    fn update_stop_block(&mut self) {
        self.stop_block = match self.marks.front() {
            Some(mark) => mark.after as usize,
            None => self.ends.len(),
        };
    }
}

#[cfg(test)]
mod tests {
    use crate::Item::{Block, ListBegin, ListEnd};
    use crate::testing::{self, begin};
    use crate::{ErrorKind, Input};

    fn places(mut input: Input<str>) -> Vec<String> {
        let mut places = Vec::new();
        while input.read().unwrap().is_some() {
            places.push(input.place().to_string());
        }
        places
    }

    #[test]
    fn lines_count_on_across_batches_and_afresh_after_a_marker() {
        let input = testing::input_in_batches([
            vec![Block("a"), Block("b")],
            vec![],
            vec![Block("c"), begin("file"), Block("d")],
            vec![Block("e"), ListEnd, Block("f")],
        ]);
        assert_eq!(
            places(input),
            ["record 1", "record 2", "record 3", "record 1 of file", "record 2 of file", "record 1"]
        );
    }

    #[test]
    fn a_list_without_a_label_takes_that_of_the_list_around_it() {
        let items =
            [begin("outer"), ListBegin(None), Block("a"), begin("inner"), Block("b"), ListEnd, Block("c")];
        assert_eq!(
            places(testing::input_with_lists(items)),
            ["record 1 of outer", "record 1 of inner", "record 1 of outer"]
        );
    }

    #[test]
    fn markers_are_passed_on_only_while_the_input_is_set_to() {
        let (_output, written) = testing::output::<str>();
        let mut input = testing::input_with_lists::<str>([begin("passed"), Block("a"), begin("kept back")]);
        input.read().unwrap();
        input.pass_markers(false);
        assert_eq!(input.read().unwrap(), None);
        assert_eq!(written.items(), [begin("passed")]);
    }

    #[test]
    fn the_rest_of_a_batch_keeps_its_markers_in_place() {
        let (mut output, written) = testing::output::<str>();
        let mut input =
            testing::input_with_lists::<str>([Block("header"), Block("a"), begin("list"), Block("b")]);
        input.read().unwrap();
        output.write_batch(&input.read_batch().unwrap().unwrap()).unwrap();
        assert_eq!(written.items(), [Block("a".to_owned()), begin("list"), Block("b".to_owned())]);
    }

    #[test]
    fn closing_drops_what_has_arrived() {
        let mut input = testing::input::<str>(["a", "b"]);
        input.read().unwrap();
        input.close();
        assert!(input.is_ended());
        assert_eq!(input.read().unwrap(), None);
    }

    #[test]
    fn a_stream_that_is_cut_off_never_looks_complete() {
        let mut input = testing::terminated_input::<str>(["a"]);
        assert_eq!(input.read().unwrap(), Some("a"));
        for _ in 0..2 {
            assert_eq!(input.read().unwrap_err().kind(), ErrorKind::Terminated);
        }
        assert!(!input.is_ended());
    }
}
