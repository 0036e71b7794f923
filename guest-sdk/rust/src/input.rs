//! Reading a pipe one block at a time, out of the batches that cross the sandbox's boundary.

use std::collections::VecDeque;
use std::io;
use std::marker::PhantomData;
use std::ops::Range;

use crate::bindings::pipes::{self, Mark, Marker};
use crate::content::Data;
use crate::transport::{Source, pipe_error};
use crate::{Blame, Content, Place, Result, outbox};

/// A stream of blocks to read. Dropping it does not close it.
pub struct Input<C: Content + ?Sized> {
    pub(crate) port: &'static str,
    pub(crate) source: Box<dyn Source>,
    data: Data,
    ends: Vec<u32>,
    marks: VecDeque<Mark>,
    /// The index of the next block, the index of the first that must wait, and the next offset.
    next: usize,
    stop: usize,
    start: usize,
    /// For each open list, the innermost label at that depth.
    labels: Vec<Option<String>>,
    /// With `next` added, the line of the last block. It wraps where a marker has reset the count.
    base: u64,
    ended: bool,
    pub(crate) passes_markers: bool,
    content: PhantomData<C>,
}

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

/// Blocks and markers, still packed, to be passed on with [`Output::write_batch`](crate::Output::write_batch).
pub struct Batch<C: ?Sized>(pub(crate) pipes::Batch, pub(crate) PhantomData<C>);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Next {
    Block,
    Marker,
    End,
}

impl<C: Content + ?Sized> Input<C> {
    pub(crate) fn new(port: &'static str, source: Box<dyn Source>, passes_markers: bool) -> Self {
        Self {
            port,
            source,
            data: Data::empty(),
            ends: Vec::new(),
            marks: VecDeque::new(),
            next: 0,
            stop: 0,
            start: 0,
            labels: Vec::new(),
            base: 0,
            ended: false,
            passes_markers,
            content: PhantomData,
        }
    }

    /// The next block, or `None` once the stream is complete.
    ///
    /// On the activity's first input port, list markers on the way are written to every output.
    #[inline]
    pub fn read(&mut self) -> Result<Option<C::Item<'_>>> {
        if self.next == self.stop && !self.skip_markers()? {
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
            return Ok(self.receive()?.map(|batch| Batch(batch, PhantomData)));
        }
        let (skipped, offset) = (self.next as u32, self.start as u32);
        let batch = pipes::Batch {
            data: self.data.borrow_owner()[self.start..].to_vec(),
            ends: self.ends[self.next..].iter().map(|end| end - offset).collect(),
            marks: self.marks.drain(..).map(|mark| Mark { after: mark.after - skipped, ..mark }).collect(),
        };
        self.discard();
        Ok(Some(Batch(batch, PhantomData)))
    }

    /// Sets whether [`read`](Self::read) writes the list markers that it skips to the outputs.
    pub fn pass_markers(&mut self, pass: bool) {
        self.passes_markers = pass;
    }

    /// Where the block that was read last came from.
    #[inline]
    pub fn place(&self) -> Place<'_> {
        Place::of_block(
            self.labels.last().and_then(Option::as_deref),
            self.base.wrapping_add(self.next as u64),
        )
    }

    /// Tells the writer that no more is wanted. Do not call it on the way to an error: the writer
    /// would take that for success.
    pub fn close(&mut self) {
        self.source.close();
        self.discard();
        self.ended = true;
    }

    /// Whether the end of the stream has been read, or the input was closed.
    pub fn is_ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn is_drained(&self) -> bool {
        self.next == self.ends.len() && self.marks.is_empty()
    }

    /// Waits until it is known what comes next.
    #[inline]
    pub(crate) fn peek(&mut self) -> Result<Next> {
        loop {
            if self.next < self.stop {
                return Ok(Next::Block);
            } else if !self.marks.is_empty() {
                return Ok(Next::Marker);
            } else if !self.refill()? {
                return Ok(Next::End);
            }
        }
    }

    #[inline]
    fn take_range(&mut self) -> Range<usize> {
        let range = self.start..self.ends[self.next] as usize;
        (self.start, self.next) = (range.end, self.next + 1);
        range
    }

    #[inline]
    pub(crate) fn take_block(&mut self) -> Result<C::Item<'_>> {
        let range = self.take_range();
        C::decode(&self.data, range, self.place())
    }

    pub(crate) fn take_bytes(&mut self) -> &[u8] {
        let range = self.take_range();
        &self.data.borrow_owner()[range]
    }

    pub(crate) fn take_marker(&mut self) -> Option<Mark> {
        let mark = self.marks.pop_front()?;
        match mark.marker {
            Marker::ListBegin => self.labels.push(mark.label.clone().or_else(|| self.labels.last()?.clone())),
            Marker::ListEnd => drop(self.labels.pop()),
        }
        self.base = (self.next as u64).wrapping_neg();
        self.find_stop();
        Some(mark)
    }

    /// Moves on to the next block, if there is one.
    #[inline(never)]
    fn skip_markers(&mut self) -> Result<bool> {
        while self.peek()? == Next::Marker {
            if let Some(mark) = self.take_marker().filter(|_| self.passes_markers) {
                outbox::mark_all(&mark)?;
            }
        }
        Ok(!self.ended)
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<bool> {
        // The old batch goes first, so that the new one lands in memory which is still in the cache.
        self.discard();
        let Some(batch) = self.receive()? else { return Ok(false) };
        (self.data, self.ends, self.marks) = (Data::check::<C>(batch.data)?, batch.ends, batch.marks.into());
        self.find_stop();
        Ok(true)
    }

    fn receive(&mut self) -> Result<Option<pipes::Batch>> {
        if self.ended {
            return Ok(None);
        }
        outbox::flush_all()?;
        let batch = self.source.read().map_err(pipe_error)?;
        self.ended = batch.is_none();
        Ok(batch)
    }

    fn discard(&mut self) {
        self.base = self.place().line;
        (self.data, self.ends, self.marks) = (Data::empty(), Vec::new(), VecDeque::new());
        (self.next, self.stop, self.start) = (0, 0, 0);
    }

    fn find_stop(&mut self) {
        self.stop = self.marks.front().map_or(self.ends.len(), |mark| mark.after as usize);
    }
}

impl Batch<str> {
    /// Changes each record where it lies, which is the fastest way to change one without changing
    /// its length: `batch.edit(str::make_ascii_uppercase)`.
    #[inline]
    pub fn edit(&mut self, mut edit: impl FnMut(&mut str)) -> Result {
        let (text, mut start) =
            (simdutf8::basic::from_utf8_mut(&mut self.0.data).or_user("invalid-utf8")?, 0);
        for end in &self.0.ends {
            edit(&mut text[std::mem::replace(&mut start, *end as usize)..*end as usize]);
        }
        Ok(())
    }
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

impl Input<[u8]> {
    /// Calls `each` with every stretch of bytes between list markers, and passes the markers on
    /// as [`read`](Self::read) does. A decoder made inside `each` so starts afresh for each file.
    ///
    /// A stream without lists is one stretch, even if it is empty, and so is an empty list.
    pub fn for_each_stretch(&mut self, mut each: impl FnMut(Stretch<'_>) -> Result) -> Result {
        let mut at_opening = true;
        loop {
            let next = self.peek()?;
            let closing =
                next == Next::End || self.marks.front().is_some_and(|mark| mark.marker == Marker::ListEnd);
            if next == Next::Block || (at_opening && closing) {
                each(Stretch(self))?;
                io::copy(&mut Stretch(self), &mut io::sink())?;
            }
            let Some(mark) = self.take_marker() else { return Ok(()) };
            at_opening = mark.marker == Marker::ListBegin;
            if self.passes_markers {
                outbox::mark_all(&mark)?;
            }
        }
    }

    /// The bytes up to the next marker or the end of the batch, stepping over empty blocks.
    fn buffered(&mut self, across_markers: bool) -> Result<&[u8]> {
        while if across_markers { self.skip_markers()? } else { self.peek()? == Next::Block } {
            let end = self.ends[self.stop - 1] as usize;
            if self.start < end {
                return Ok(&self.data.borrow_owner()[self.start..end]);
            }
            self.next = self.stop;
        }
        Ok(&[])
    }

    fn advance(&mut self, count: usize) {
        self.start += count;
        while self.next < self.stop && self.ends[self.next] as usize <= self.start {
            self.next += 1;
        }
    }
}

/// The bytes between two list markers. See [`Input::for_each_stretch`].
pub struct Stretch<'a>(&'a mut Input<[u8]>);

impl Stretch<'_> {
    /// The label of the list that it is in, such as a file's path.
    pub fn source(&self) -> Option<&str> {
        self.0.place().source
    }

    /// Whether it is an empty list without a label, which is how `read-file` says "no files".
    pub fn is_no_file(&mut self) -> Result<bool> {
        Ok(self.0.labels.last() == Some(&None) && self.0.buffered(false)?.is_empty())
    }
}

impl io::BufRead for Stretch<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.0.buffered(false)?)
    }

    fn consume(&mut self, count: usize) {
        self.0.advance(count);
    }
}

impl io::BufRead for Input<[u8]> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.buffered(true)?)
    }

    fn consume(&mut self, count: usize) {
        self.advance(count);
    }
}

impl io::Read for Stretch<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

impl io::Read for Input<[u8]> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

fn read_buffered(from: &mut impl io::BufRead, into: &mut [u8]) -> io::Result<usize> {
    let count = io::Read::read(&mut from.fill_buf()?, into)?;
    from.consume(count);
    Ok(count)
}
