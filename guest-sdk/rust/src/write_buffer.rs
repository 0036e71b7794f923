//! Batching and flushing: where written blocks wait until they are sent to the host.
//!
//! A call to the host costs far more than a small block does, so each output gathers its blocks
//! in a [`WriteBuffer`] and sends them as one batch. A buffer keeps its memory from one batch to
//! the next, so a write normally allocates nothing.
//!
//! All of an activity's buffers are flushed together, on any of these occasions:
//!
//! - **Before a call that may wait on a pipe.** Whoever that call waits for may in turn be waiting
//!   for a block that is held here, and the two would wait for ever. This is why the buffers are
//!   registered in one list, which inputs reach through [`flush_all`].
//! - **When one of them is full.**
//! - **When the activity writes slowly,** so that a trickle of records is not held back. Reading
//!   the clock costs more than writing a small block, so [`flush_if_due`] reads it only after
//!   blocks 1, 16, 256 and 4,096 of a batch, and after a marker that the author writes.
//!
//! A reader may close its pipe early, as `head` does. That is no failure: later writes to that
//! output are dropped. Once no output is left that anyone reads, flushing fails with
//! [`ErrorKind::Closed`](crate::ErrorKind::Closed), which the author's `?` carries out of the
//! activity, and which then counts as success.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use crate::bindings::pipes::{Batch, Mark, PipeError};
use crate::transport::{Sink, empty_batch, from_pipe_error};
use crate::{Error, Result};

// A buffer is full when it reaches any one of these three.
pub(crate) const BATCH_BYTES: usize = 144 << 10;
const BATCH_BLOCKS: usize = 12 << 10;
const BATCH_MARKS: usize = 256;

/// An activity counts as slow if this much time passes between two readings of the clock.
const SLOW_WRITER_GAP: Duration = Duration::from_millis(5);
/// A batch grows by this factor between two readings of the clock.
const GROWTH_BETWEEN_CHECKS: usize = 16;

thread_local! {
    /// The references are weak so that the outputs of one test do not outlive it.
    static BUFFERS: RefCell<Vec<Weak<RefCell<WriteBuffer>>>> = const { RefCell::new(Vec::new()) };
    static LAST_CLOCK_READING: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PipeState {
    Open,
    /// The reader wants no more, so writes are dropped.
    Closed,
    /// The activity has declared the stream complete, so a write is a mistake.
    Finished,
}

/// The blocks and markers that one output has been given but has not sent.
pub(crate) struct WriteBuffer {
    /// A text output gathers here and not in `batch.data`, so that a record can be edited as a `str`.
    pub(crate) text: String,
    pub(crate) batch: Batch,
    pub(crate) state: PipeState,
    /// Whether it gets the list markers that inputs pass on.
    pub(crate) takes_markers: bool,
    /// The number of blocks at which [`flush_if_due`] is next called.
    next_check: usize,
    sink: Box<dyn Sink>,
}

pub(crate) type SharedBuffer = Rc<RefCell<WriteBuffer>>;

/// Makes the buffer for an output, and adds it to those that are flushed together.
pub(crate) fn register(sink: Box<dyn Sink>) -> SharedBuffer {
    let buffer = Rc::new(RefCell::new(WriteBuffer {
        text: String::new(),
        batch: empty_batch(),
        state: PipeState::Open,
        takes_markers: true,
        next_check: 1,
        sink,
    }));
    BUFFERS.with_borrow_mut(|buffers| buffers.push(Rc::downgrade(&buffer)));
    buffer
}

impl WriteBuffer {
    /// Ends a block at the offset `end`, and says whether the caller must call [`flush_if_due`].
    #[inline]
    pub(crate) fn end_block(&mut self, end: usize) -> bool {
        self.batch.ends.push(end as u32);
        end >= BATCH_BYTES || self.batch.ends.len() >= self.next_check
    }

    /// Puts a marker after the blocks written so far, whatever position `mark` had before.
    pub(crate) fn push_mark(&mut self, mark: Mark) {
        self.batch.marks.push(Mark { after: self.batch.ends.len() as u32, ..mark });
    }

    fn is_full(&self) -> bool {
        self.text.len() + self.batch.data.len() >= BATCH_BYTES
            || self.batch.ends.len() >= BATCH_BLOCKS
            || self.batch.marks.len() >= BATCH_MARKS
    }

    fn flush(&mut self) -> Result {
        if self.batch.ends.is_empty() && self.batch.marks.is_empty() {
            return Ok(());
        }
        let mut batch = mem::replace(&mut self.batch, empty_batch());
        let is_text = !self.text.is_empty();
        if is_text {
            batch.data = mem::take(&mut self.text).into_bytes();
        }
        let sent = self.send(&batch);

        // The emptied vectors go back where they came from, to hold the next batch.
        batch.data.clear();
        batch.ends.clear();
        batch.marks.clear();
        if is_text {
            self.text = String::from_utf8(mem::take(&mut batch.data)).unwrap_or_default();
        }
        self.batch = batch;
        self.next_check = 1;
        sent
    }

    /// Sends a batch at once, ahead of anything that is buffered.
    pub(crate) fn send(&mut self, batch: &Batch) -> Result {
        match self.state {
            PipeState::Open => {
                let answer = self.sink.write(batch);
                self.handle_answer(answer)
            }
            PipeState::Closed => Ok(()),
            PipeState::Finished => {
                Err(Error::processing("write-after-finish", "an output was written after `finish`"))
            }
        }
    }

    /// Sends what is buffered, and declares the stream complete.
    pub(crate) fn finish(&mut self) -> Result {
        self.flush()?;
        if self.state != PipeState::Open {
            return Ok(());
        }
        self.state = PipeState::Finished;
        let answer = self.sink.finish();
        self.handle_answer(answer)
    }

    /// Notes that the reader has closed the pipe, which is no error, and passes on any other answer.
    fn handle_answer(&mut self, answer: Result<(), PipeError>) -> Result {
        match answer {
            Ok(()) => Ok(()),
            Err(PipeError::Closed) => {
                self.state = PipeState::Closed;
                Ok(())
            }
            Err(error) => Err(from_pipe_error(error)),
        }
    }
}

/// Calls `action` on each buffer, until one call fails.
///
/// A buffer that is in the middle of a write is left out. That happens when the author's code
/// uses a pipe from inside a write, for example in a `Display` or `Serialize` implementation.
fn for_each_buffer(mut action: impl FnMut(&mut WriteBuffer) -> Result) -> Result {
    BUFFERS.with_borrow(|buffers| {
        for shared in buffers.iter().filter_map(Weak::upgrade) {
            if let Ok(mut buffer) = shared.try_borrow_mut() {
                action(&mut buffer)?;
            }
        }
        Ok(())
    })
}

/// Sends everything. It fails with `Closed` once nothing that could be written would be read.
pub(crate) fn flush_all() -> Result {
    for_each_buffer(WriteBuffer::flush)?;
    if nothing_is_read() {
        return Err(from_pipe_error(PipeError::Closed));
    }
    Ok(())
}

/// Completes every output. All are flushed first, so that a failed write completes none of them.
pub(crate) fn finish_all() -> Result {
    for_each_buffer(WriteBuffer::flush)?;
    for_each_buffer(WriteBuffer::finish)
}

/// Whether an output has been closed and every other is closed or finished.
pub(crate) fn nothing_is_read() -> bool {
    BUFFERS.with_borrow(|buffers| {
        let mut any_closed = false;
        for shared in buffers.iter().filter_map(Weak::upgrade) {
            // A buffer that is in the middle of a write counts as open.
            let Ok(buffer) = shared.try_borrow() else { return false };
            match buffer.state {
                PipeState::Open => return false,
                PipeState::Closed => any_closed = true,
                PipeState::Finished => {}
            }
        }
        any_closed
    })
}

/// Writes a list marker that an input has skipped to every output that takes such markers.
pub(crate) fn pass_on_marker(mark: &Mark) -> Result {
    let mut any_full = false;
    for_each_buffer(|buffer| {
        if buffer.state == PipeState::Open && buffer.takes_markers {
            buffer.push_mark(mark.clone());
            any_full |= buffer.is_full();
        }
        Ok(())
    })?;
    if any_full { flush_all() } else { Ok(()) }
}

/// Sends everything if `shared` is full or the activity is slow, and otherwise sets when to check again.
#[inline(never)]
pub(crate) fn flush_if_due(shared: &SharedBuffer) -> Result {
    let mut buffer = shared.borrow_mut();
    if buffer.state != PipeState::Open {
        // This drops or refuses the write. The outputs that are still read go on batching.
        buffer.flush()?;
        drop(buffer);
        return if nothing_is_read() { flush_all() } else { Ok(()) };
    }
    if buffer.is_full() || writer_is_slow() {
        drop(buffer);
        return flush_all();
    }
    buffer.next_check = (buffer.batch.ends.len() * GROWTH_BETWEEN_CHECKS).clamp(1, BATCH_BLOCKS);
    Ok(())
}

/// Reads the clock. The first reading counts as slow, so an activity's first block leaves at once.
fn writer_is_slow() -> bool {
    let now = Instant::now();
    let previous = LAST_CLOCK_READING.replace(Some(now));
    previous.is_none_or(|previous| now - previous >= SLOW_WRITER_GAP)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bindings::pipes::Marker;
    use crate::{ErrorKind, testing};

    /// Makes the next reading of the clock find that no time has passed.
    fn pretend_to_be_fast() {
        LAST_CLOCK_READING.set(Some(Instant::now() + Duration::from_secs(3600)));
    }

    #[test]
    fn a_fast_writer_s_blocks_leave_as_one_batch() {
        let (mut output, written) = testing::output::<str>();
        pretend_to_be_fast();
        for record in ["a", "bc", ""] {
            output.write(record).unwrap();
        }
        assert!(written.sent().is_empty());

        flush_all().unwrap();
        let sent = written.sent();
        assert_eq!(sent.len(), 1);
        assert_eq!(sent[0].data, b"abc");
        assert_eq!(sent[0].ends, [1, 3, 3]);
    }

    #[test]
    fn a_slow_writer_s_block_leaves_at_once() {
        let (mut output, written) = testing::output::<str>();
        LAST_CLOCK_READING.set(Some(Instant::now() - SLOW_WRITER_GAP));
        output.write("a").unwrap();
        assert_eq!(written.sent().len(), 1);
    }

    #[test]
    fn a_full_buffer_flushes_the_other_outputs_too() {
        let (mut small, small_written) = testing::output::<str>();
        let (mut large, large_written) = testing::output::<str>();
        pretend_to_be_fast();
        small.write("a").unwrap();
        large.write(&"x".repeat(BATCH_BYTES)).unwrap();
        assert_eq!(small_written.sent().len(), 1);
        assert_eq!(large_written.sent().len(), 1);
    }

    #[test]
    fn waiting_for_input_flushes_first() {
        let (mut output, written) = testing::output::<str>();
        pretend_to_be_fast();
        output.write("question").unwrap();
        testing::input::<str>(["answer"]).read().unwrap();
        assert_eq!(written.sent().len(), 1);
    }

    #[test]
    fn markers_alone_fill_a_batch() {
        let (_output, written) = testing::output::<str>();
        let mark = Mark { after: 7, marker: Marker::ListBegin, label: None };
        for _ in 0..BATCH_MARKS {
            pass_on_marker(&mark).unwrap();
        }
        let marks = &written.sent()[0].marks;
        assert_eq!(marks.len(), BATCH_MARKS);
        assert!(marks.iter().all(|mark| mark.after == 0));
    }

    #[test]
    fn writes_to_a_closed_output_are_dropped_until_no_output_is_read() {
        let mut closed = testing::closed_output::<str>();
        let (mut open, _written) = testing::output::<str>();
        closed.write("dropped").unwrap();
        flush_all().unwrap();
        assert!(closed.is_closed());

        open.finish().unwrap();
        assert_eq!(closed.write("in vain").unwrap_err().kind(), ErrorKind::Closed);
    }

    #[test]
    fn finishing_every_output_does_not_end_the_activity() {
        let (mut output, _written) = testing::output::<str>();
        output.finish().unwrap();
        assert!(!nothing_is_read());
        assert_eq!(output.write("late").unwrap_err().code(), "write-after-finish");
    }
}
