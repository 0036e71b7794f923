//! Writing blocks to a pipe.

use std::fmt::{self, Write as _};
use std::io;
use std::marker::PhantomData;

use serde::Serialize;

use crate::bindings::pipes::{Mark, Marker};
use crate::outbox::{self, BATCH_BYTES, Shared, State};
use crate::{Any, Batch, Blame, Error, Item, Json, Result};

/// Bytes may be cut anywhere, and are cut here so that a huge write fits the host's limits.
const LARGEST_BYTES_BLOCK: usize = 4 << 20;

/// A stream of blocks to write. It is completed when the activity returns `Ok`.
///
/// Writes are dropped once nothing reads the output. When that is so of all outputs, they fail
/// with an error that `?` turns into a successful end.
pub struct Output<C: ?Sized> {
    outbox: Shared,
    content: PhantomData<C>,
}

impl<C: ?Sized> Output<C> {
    pub(crate) fn new(outbox: Shared) -> Self {
        Self { outbox, content: PhantomData }
    }

    /// Begins a list, which may have a label such as a file's path.
    pub fn begin_list(&mut self, label: Option<&str>) -> Result {
        self.mark(Marker::ListBegin, label)
    }

    /// Ends the innermost list.
    pub fn end_list(&mut self) -> Result {
        self.mark(Marker::ListEnd, None)
    }

    /// Passes on blocks and markers without unpacking them.
    pub fn write_batch(&mut self, batch: &Batch<C>) -> Result {
        outbox::flush_all()?;
        self.outbox.borrow_mut().send(&batch.0)?;
        outbox::flush_all()
    }

    /// Sends what has been written. That happens by itself before any wait on a pipe, so call it
    /// only before a long wait on something else.
    pub fn flush(&mut self) -> Result {
        outbox::flush_all()
    }

    /// Declares the stream complete before the activity returns. A later failure cannot undo it.
    pub fn finish(&mut self) -> Result {
        outbox::flush_all()?;
        self.outbox.borrow_mut().finish()
    }

    /// Whether a write has found that nothing reads this output any more.
    pub fn is_closed(&self) -> bool {
        self.outbox.borrow().state == State::Closed
    }

    /// Keeps the markers that inputs pass on from coming here.
    pub(crate) fn refuse_markers(&mut self) {
        self.outbox.borrow_mut().takes_markers = false;
    }

    fn mark(&mut self, marker: Marker, label: Option<&str>) -> Result {
        self.outbox.borrow_mut().mark(Mark { after: 0, marker, label: label.map(str::to_owned) });
        outbox::attend(&self.outbox)
    }

    /// Writes the block that `fill` appends. If `fill` fails, nothing of the block is kept.
    #[inline]
    fn write_bytes(&mut self, fill: impl FnOnce(&mut Vec<u8>) -> Result) -> Result {
        let mut outbox = self.outbox.borrow_mut();
        let start = outbox.batch.data.len();
        fill(&mut outbox.batch.data).inspect_err(|_| outbox.batch.data.truncate(start))?;
        let end = outbox.batch.data.len();
        let attend = outbox.end_block(end);
        drop(outbox);
        if attend { outbox::attend(&self.outbox) } else { Ok(()) }
    }

    #[inline]
    fn write_slice(&mut self, block: &[u8]) -> Result {
        self.write_bytes(|data| {
            data.extend_from_slice(block);
            Ok(())
        })
    }

    #[inline]
    fn write_json(&mut self, value: &(impl Serialize + ?Sized)) -> Result {
        self.write_bytes(|data| serde_json::to_writer(data, value).or_processing("unserializable"))
    }
}

impl Output<str> {
    /// Writes one record.
    #[inline]
    pub fn write(&mut self, text: &str) -> Result {
        self.write_edited(text, |_| ())
    }

    /// Writes one record after `edit` has changed it in place, which needs no string of its own:
    /// `output.write_edited(line, str::make_ascii_uppercase)`.
    #[inline]
    pub fn write_edited(&mut self, text: &str, edit: impl FnOnce(&mut str)) -> Result {
        self.write_text(|buffer| {
            let start = buffer.len();
            buffer.push_str(text);
            edit(&mut buffer[start..]);
            Ok(())
        })
    }

    /// Writes a record or a list marker.
    #[inline]
    pub fn write_item(&mut self, item: &Item<&str>) -> Result {
        match item {
            Item::Block(text) => self.write(text),
            Item::ListBegin(label) => self.begin_list(label.as_deref()),
            Item::ListEnd => self.end_list(),
        }
    }

    /// Writes one record with `write!(output, "…")`.
    pub fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result {
        self.write_text(|buffer| buffer.write_fmt(text).map_err(Error::from))
    }

    #[inline]
    fn write_text(&mut self, fill: impl FnOnce(&mut String) -> Result) -> Result {
        let mut outbox = self.outbox.borrow_mut();
        let start = outbox.text.len();
        fill(&mut outbox.text).inspect_err(|_| outbox.text.truncate(start))?;
        let end = outbox.text.len();
        let attend = outbox.end_block(end);
        drop(outbox);
        if attend { outbox::attend(&self.outbox) } else { Ok(()) }
    }
}

impl Output<[u8]> {
    /// Writes bytes.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        if bytes.len() <= LARGEST_BYTES_BLOCK {
            return self.write_slice(bytes);
        }
        bytes.chunks(BATCH_BYTES).try_for_each(|chunk| self.write_slice(chunk))
    }
}

impl io::Write for Output<[u8]> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Self::write(self, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(Self::flush(self)?)
    }
}

impl Output<Any> {
    /// Writes one block, which must be valid for the content that the `Any` input receives.
    #[inline]
    pub fn write(&mut self, block: &[u8]) -> Result {
        self.write_slice(block)
    }
}

impl Output<Json> {
    /// Writes one value.
    #[inline]
    pub fn write(&mut self, value: &(impl Serialize + ?Sized)) -> Result {
        self.write_json(value)
    }

    /// Writes text that is one JSON value already, such as [`Record::as_str`](crate::Record::as_str).
    #[inline]
    pub fn write_raw(&mut self, json: &str) -> Result {
        self.write_slice(json.as_bytes())
    }
}

impl<T: Serialize> Output<Json<T>> {
    /// Writes one value.
    #[inline]
    pub fn write(&mut self, value: &T) -> Result {
        self.write_json(value)
    }
}
