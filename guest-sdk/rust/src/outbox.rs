//! The blocks that have been written but not yet sent, for all outputs together.
//!
//! Any call on a pipe may wait, and whoever it waits for may in turn be waiting for a block that
//! is held here. So everything is sent before any such call.

use std::cell::{Cell, RefCell};
use std::mem;
use std::rc::{Rc, Weak};
use std::time::{Duration, Instant};

use crate::bindings::pipes::{Batch, Mark, PipeError};
use crate::transport::{Sink, empty_batch, pipe_error};
use crate::{Error, Result};

pub(crate) const BATCH_BYTES: usize = 144 << 10;
const BATCH_BLOCKS: usize = 12 << 10;
const BATCH_MARKS: usize = 256;
/// A writer that takes longer than this between looks at the clock is sent its blocks at once.
const PATIENCE: Duration = Duration::from_millis(5);

thread_local! {
    static OUTBOXES: RefCell<Vec<Weak<RefCell<Outbox>>>> = const { RefCell::new(Vec::new()) };
    static LAST_LOOK: Cell<Option<Instant>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Open,
    Closed,
    Finished,
}

pub(crate) struct Outbox {
    /// Text gathers here and not in `batch.data`, so that it can be edited as a `str`.
    pub(crate) text: String,
    pub(crate) batch: Batch,
    pub(crate) state: State,
    pub(crate) takes_markers: bool,
    /// The number of blocks at which `attend` is called next.
    attend_at: usize,
    sink: Box<dyn Sink>,
}

pub(crate) type Shared = Rc<RefCell<Outbox>>;

pub(crate) fn open(sink: Box<dyn Sink>) -> Shared {
    let outbox = Outbox {
        text: String::new(),
        batch: empty_batch(),
        state: State::Open,
        takes_markers: true,
        attend_at: 1,
        sink,
    };
    let outbox = Rc::new(RefCell::new(outbox));
    OUTBOXES.with_borrow_mut(|all| all.push(Rc::downgrade(&outbox)));
    outbox
}

impl Outbox {
    /// Ends the block at `end`, and says whether `attend` must be called.
    #[inline]
    pub(crate) fn end_block(&mut self, end: usize) -> bool {
        self.batch.ends.push(end as u32);
        end >= BATCH_BYTES || self.batch.ends.len() >= self.attend_at
    }

    pub(crate) fn mark(&mut self, mark: Mark) {
        self.batch.marks.push(Mark { after: self.batch.ends.len() as u32, ..mark });
    }

    fn is_full(&self) -> bool {
        let Batch { data, ends, marks } = &self.batch;
        self.text.len() + data.len() >= BATCH_BYTES
            || ends.len() >= BATCH_BLOCKS
            || marks.len() >= BATCH_MARKS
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
        batch.data.clear();
        batch.ends.clear();
        batch.marks.clear();
        if is_text {
            self.text = String::from_utf8(mem::take(&mut batch.data)).unwrap_or_default();
        }
        (self.batch, self.attend_at) = (batch, 1);
        sent
    }

    pub(crate) fn send(&mut self, batch: &Batch) -> Result {
        match self.state {
            State::Open => self.call(|sink| sink.write(batch)),
            State::Closed => Ok(()),
            State::Finished => {
                Err(Error::processing("write-after-finish", "an output was written after `finish`"))
            }
        }
    }

    pub(crate) fn finish(&mut self) -> Result {
        self.flush()?;
        if self.state == State::Open {
            self.state = State::Finished;
            self.call(|sink| sink.finish())?;
        }
        Ok(())
    }

    fn call(&mut self, call: impl FnOnce(&mut dyn Sink) -> Result<(), PipeError>) -> Result {
        match call(&mut *self.sink) {
            Err(PipeError::Closed) => self.state = State::Closed,
            other => other.map_err(pipe_error)?,
        }
        Ok(())
    }
}

/// Calls `each` on every outbox, other than one in whose `write` we are.
fn for_all(mut each: impl FnMut(&mut Outbox) -> Result) -> Result {
    OUTBOXES.with_borrow(|all| {
        all.iter().filter_map(Weak::upgrade).try_for_each(|shared| match shared.try_borrow_mut() {
            Ok(mut outbox) => each(&mut outbox),
            Err(_) => Ok(()),
        })
    })
}

/// Sends everything. It fails with `Closed` once nothing that could be written would be read.
pub(crate) fn flush_all() -> Result {
    for_all(Outbox::flush)?;
    if nothing_is_read() { Err(pipe_error(PipeError::Closed)) } else { Ok(()) }
}

pub(crate) fn finish_all() -> Result {
    for_all(Outbox::flush)?;
    for_all(Outbox::finish)
}

/// Whether an output has been closed and every other is closed or finished.
pub(crate) fn nothing_is_read() -> bool {
    OUTBOXES.with_borrow(|all| {
        let state = |shared: Shared| shared.try_borrow().map_or(State::Open, |outbox| outbox.state);
        let states = || all.iter().filter_map(Weak::upgrade).map(state);
        states().any(|state| state == State::Closed) && states().all(|state| state != State::Open)
    })
}

pub(crate) fn mark_all(mark: &Mark) -> Result {
    let mut full = false;
    for_all(|outbox| {
        if outbox.state == State::Open && outbox.takes_markers {
            outbox.mark(mark.clone());
            full |= outbox.is_full();
        }
        Ok(())
    })?;
    if full { flush_all() } else { Ok(()) }
}

/// Sends everything if `shared` is full or its writer is slow. The clock is read for only a few
/// blocks of each batch, since a reading costs more than a small block.
#[inline(never)]
pub(crate) fn attend(shared: &Shared) -> Result {
    let mut outbox = shared.borrow_mut();
    if outbox.state != State::Open {
        outbox.flush()?;
        drop(outbox);
        return if nothing_is_read() { flush_all() } else { Ok(()) };
    }
    if !outbox.is_full() {
        let now = Instant::now();
        if LAST_LOOK.replace(Some(now)).is_some_and(|last| now - last < PATIENCE) {
            outbox.attend_at = (outbox.batch.ends.len() * 16).clamp(1, BATCH_BLOCKS);
            return Ok(());
        }
    }
    drop(outbox);
    flush_all()
}
