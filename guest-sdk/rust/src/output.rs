//! Writing blocks to a pipe.
//!
//! Each kind of content has its own `write`, and all of them build the block directly in the
//! output's [write buffer](crate::write_buffer), which decides when a batch is sent.

use std::fmt::{self, Write as _};
use std::io;
use std::marker::PhantomData;

use serde::Serialize;

use crate::bindings::pipes::{Mark, Marker};
use crate::write_buffer::{self, BATCH_BYTES, PipeState, SharedBuffer};
use crate::{Any, Batch, Blame, Error, Item, Json, Result};

/// Bytes may be cut anywhere, so a write that is larger than this is cut up to fit the host's limits.
const LARGEST_BYTES_BLOCK: usize = 4 << 20;

/// A stream of blocks to write. It is completed when the activity returns `Ok`.
///
/// Writes are dropped once nothing reads the output. When that is so of all outputs, they fail
/// with an error that `?` turns into a successful end.
pub struct Output<C: ?Sized> {
    buffer: SharedBuffer,
    content: PhantomData<C>,
}

impl<C: ?Sized> Output<C> {
    pub(crate) fn new(buffer: SharedBuffer) -> Self {
        Self { buffer, content: PhantomData }
    }

    /// Begins a list, which may have a label such as a file's path.
    pub fn begin_list(&mut self, label: Option<&str>) -> Result {
        self.write_marker(Marker::ListBegin, label)
    }

    /// Ends the innermost list.
    pub fn end_list(&mut self) -> Result {
        self.write_marker(Marker::ListEnd, None)
    }

    /// Passes on blocks and markers without unpacking them.
    pub fn write_batch(&mut self, batch: &Batch<C>) -> Result {
        write_buffer::flush_all()?;
        self.buffer.borrow_mut().send(&batch.packed)?;
        // Nothing is left to send, but this fails if that write found the last reader gone.
        write_buffer::flush_all()
    }

    /// Sends what has been written. That happens by itself before any wait on a pipe, so call it
    /// only before a long wait on something else.
    pub fn flush(&mut self) -> Result {
        write_buffer::flush_all()
    }

    /// Declares the stream complete before the activity returns. A later failure cannot undo it.
    pub fn finish(&mut self) -> Result {
        write_buffer::flush_all()?;
        self.buffer.borrow_mut().finish()
    }

    /// Whether a write has found that nothing reads this output any more.
    pub fn is_closed(&self) -> bool {
        self.buffer.borrow().state == PipeState::Closed
    }

    /// Keeps the markers that inputs pass on from coming here.
    pub(crate) fn refuse_markers(&mut self) {
        self.buffer.borrow_mut().takes_markers = false;
    }

    fn write_marker(&mut self, marker: Marker, label: Option<&str>) -> Result {
        self.buffer.borrow_mut().push_mark(Mark { after: 0, marker, label: label.map(str::to_owned) });
        write_buffer::flush_if_due(&self.buffer)
    }

    /// Writes the block that `append` adds to the bytes. If `append` fails, nothing of the block is kept.
    #[inline]
    fn write_bytes(&mut self, append: impl FnOnce(&mut Vec<u8>) -> Result) -> Result {
        let mut buffer = self.buffer.borrow_mut();
        let start = buffer.batch.data.len();
        if let Err(error) = append(&mut buffer.batch.data) {
            buffer.batch.data.truncate(start);
            return Err(error);
        }
        let end = buffer.batch.data.len();
        let must_check = buffer.end_block(end);
        drop(buffer);
        if must_check { write_buffer::flush_if_due(&self.buffer) } else { Ok(()) }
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

    /// As [`write_bytes`](Self::write_bytes), for the buffer's `text`.
    #[inline]
    fn write_text(&mut self, append: impl FnOnce(&mut String) -> Result) -> Result {
        let mut buffer = self.buffer.borrow_mut();
        let start = buffer.text.len();
        if let Err(error) = append(&mut buffer.text) {
            buffer.text.truncate(start);
            return Err(error);
        }
        let end = buffer.text.len();
        let must_check = buffer.end_block(end);
        drop(buffer);
        if must_check { write_buffer::flush_if_due(&self.buffer) } else { Ok(()) }
    }
}

impl Output<[u8]> {
    /// Writes bytes.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        if bytes.len() <= LARGEST_BYTES_BLOCK {
            return self.write_slice(bytes);
        }
        for chunk in bytes.chunks(BATCH_BYTES) {
            self.write_slice(chunk)?;
        }
        Ok(())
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

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::testing;

    #[test]
    fn a_value_that_fails_halfway_leaves_nothing_behind() {
        let (mut output, written) = testing::output::<Json>();
        let keyed_by_pairs = HashMap::from([((1, 2), 3)]);
        assert_eq!(output.write(&keyed_by_pairs).unwrap_err().code(), "unserializable");
        output.write(&[1]).unwrap();
        assert_eq!(written.blocks(), ["[1]"]);
    }

    #[test]
    fn an_edit_touches_only_its_own_record() {
        let (mut output, written) = testing::output::<str>();
        output.write("a").unwrap();
        write!(output, "b{}", 1).unwrap();
        output.write_edited("c", str::make_ascii_uppercase).unwrap();
        assert_eq!(written.blocks(), ["a", "b1", "C"]);
    }

    #[test]
    fn a_huge_write_is_cut_up_only_on_a_bytes_output() {
        let huge = vec![b'x'; LARGEST_BYTES_BLOCK + 1];
        let (mut bytes, bytes_written) = testing::output::<[u8]>();
        bytes.write(&huge).unwrap();
        assert!(bytes_written.blocks().iter().all(|block| block.len() <= BATCH_BYTES));
        assert!(bytes_written.bytes() == huge);

        let (mut any, any_written) = testing::output::<Any>();
        any.write(&huge).unwrap();
        assert_eq!(any_written.blocks().len(), 1);
    }
}
