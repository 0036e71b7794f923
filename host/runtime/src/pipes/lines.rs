//! Splitting a stream of bytes into lines of text.

use std::mem;

use sluicegate_workflow::Failure;

use super::Packer;
use super::position::Position;

/// Makes a block of each line, without its `\n` or `\r\n`.
#[derive(Default)]
pub(super) struct LineSplitter {
    /// The start of a line whose end has not come yet.
    partial: Vec<u8>,
}

impl LineSplitter {
    pub(super) fn held(&self) -> usize {
        self.partial.len()
    }

    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        position: &mut Position,
        out: &mut Packer,
    ) -> Result<(), Failure> {
        if !self.partial.is_empty()
            && let Some(end) = memchr::memchr(b'\n', bytes)
        {
            self.partial.extend_from_slice(&bytes[..end]);
            self.partial.pop_if(|last| *last == b'\r');
            self.send_partial(position, out)?;
            bytes = &bytes[end + 1..];
        }

        let after_last_line = memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
        let (whole_lines, rest) = bytes.split_at(after_last_line);
        // Checking all the lines in one call is much faster than checking each.
        let valid = valid_utf8_length(whole_lines);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', &whole_lines[..valid]) {
            let line = &whole_lines[start..end];
            start = end + 1;
            send_record(line.strip_suffix(b"\r").unwrap_or(line), position, out)?;
        }
        if valid < whole_lines.len() {
            return Err(position.not_utf8(0, &whole_lines[start..]));
        }

        // One more than the limit may still be the carriage return of a line that fits.
        if self.partial.len() + rest.len() > position.max_block + 1 {
            return Err(position.too_large(0));
        }
        self.partial.extend_from_slice(rest);
        Ok(())
    }

    /// Sends a last line that has no line feed.
    pub(super) fn end(&mut self, position: &mut Position, out: &mut Packer) -> Result<(), Failure> {
        if self.partial.is_empty() {
            return Ok(());
        }
        self.send_partial(position, out)
    }

    fn send_partial(&mut self, position: &mut Position, out: &mut Packer) -> Result<(), Failure> {
        let line = mem::take(&mut self.partial);
        if line.len() > position.max_block {
            return Err(position.too_large(0));
        }
        if valid_utf8_length(&line) < line.len() {
            return Err(position.not_utf8(0, &line));
        }
        out.owned_block(line);
        position.lines += 1;
        Ok(())
    }
}

/// Sends one block, unless it is larger than the reader takes.
#[inline]
pub(super) fn send_record(block: &[u8], position: &mut Position, out: &mut Packer) -> Result<(), Failure> {
    if block.len() > position.max_block {
        return Err(position.too_large(0));
    }
    out.block(block);
    position.lines += 1;
    Ok(())
}

/// How many of the first bytes are valid UTF-8.
pub(super) fn valid_utf8_length(bytes: &[u8]) -> usize {
    match simdutf8::compat::from_utf8(bytes) {
        Ok(text) => text.len(),
        Err(error) => error.valid_up_to(),
    }
}
