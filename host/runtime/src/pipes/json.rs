//! Splitting a stream of bytes at its top-level JSON values.
//!
//! serde_json finds and checks the values that lie whole in a chunk. It cannot resume, so the end
//! of a value that crosses chunks is found by counting brackets, and the value is checked then.

use std::mem;

use serde::de::IgnoredAny;
use sluicegate_workflow::{Code, Failure};

use super::Packer;
use super::lines::valid_utf8_length;
use super::position::Position;

/// Makes a block of each top-level value, with its text exactly as it came.
#[derive(Default)]
pub(super) struct JsonSplitter {
    /// The start of a value that is not complete.
    partial: Vec<u8>,
    /// Where the search for its end stands.
    scanner: EndScanner,
}

/// What follows the bytes that are being split.
#[derive(Clone, Copy, PartialEq)]
enum Following {
    MoreBytes,
    Nothing,
}

impl JsonSplitter {
    pub(super) fn held(&self) -> usize {
        self.partial.len()
    }

    pub(super) fn feed(
        &mut self,
        mut bytes: &[u8],
        position: &mut Position,
        out: &mut Packer,
    ) -> Result<(), Failure> {
        if !self.partial.is_empty() {
            let Some(end) = self.scanner.find_end(bytes) else { return self.hold(bytes, position) };
            self.partial.extend_from_slice(&bytes[..end]);
            self.end(position, out)?;
            bytes = &bytes[end..];
        }
        let unfinished = send_values(bytes, Following::MoreBytes, position, out)?;
        // The scanner finds no end in this, but learns which brackets and quotes are open.
        self.scanner = EndScanner::default();
        self.scanner.find_end(unfinished);
        self.hold(unfinished, position)
    }

    /// Sends the value that it holds, which has to be complete.
    pub(super) fn end(&mut self, position: &mut Position, out: &mut Packer) -> Result<(), Failure> {
        if !self.partial.is_empty() {
            send_values(&mem::take(&mut self.partial), Following::Nothing, position, out)?;
        }
        Ok(())
    }

    fn hold(&mut self, bytes: &[u8], position: &Position) -> Result<(), Failure> {
        self.partial.extend_from_slice(bytes);
        if self.partial.len() <= position.max_block {
            return Ok(());
        }
        // A missing bracket makes a value endless too, and is the more useful thing to be told.
        match serde_json::from_slice::<IgnoredAny>(&self.partial) {
            Err(error) if !error.is_eof() => Err(invalid_json(&error, position)),
            _ => Err(position.too_large(0)),
        }
    }
}

/// Sends each whole value in `bytes`, and returns the start of one that the next chunk may continue.
fn send_values<'a>(
    bytes: &'a [u8],
    following: Following,
    position: &mut Position,
    out: &mut Packer,
) -> Result<&'a [u8], Failure> {
    let lines_before = |offset: usize| memchr::memchr_iter(b'\n', &bytes[..offset]).count();
    let valid = valid_utf8_length(bytes);
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    loop {
        let spaces = bytes[values.byte_offset()..].iter().take_while(|byte| is_space(**byte)).count();
        let start = values.byte_offset() + spaces;
        let parsed = values.next();
        let end = values.byte_offset();

        let may_continue =
            || following == Following::MoreBytes && EndScanner::default().find_end(&bytes[start..]).is_none();
        let is_complete = match &parsed {
            None => false,
            // `12` parses, but the next chunk may make it `123`.
            Some(Ok(_)) => end < bytes.len() || !may_continue(),
            Some(Err(_)) => !may_continue(),
        };
        if !is_complete {
            position.lines += lines_before(start) as u64;
            return Ok(&bytes[start..]);
        }

        match parsed {
            // If the UTF-8 goes wrong in a value's first two bytes, the encoding is the likelier fault.
            Some(Err(error)) if valid > start + 1 || valid == bytes.len() => {
                return Err(invalid_json(&error, position));
            }
            Some(Ok(_)) if end - start > position.max_block => {
                return Err(position.too_large(lines_before(start)));
            }
            Some(Ok(_)) if end <= valid => out.block(&bytes[start..end]),
            _ => return Err(position.not_utf8(lines_before(valid), &bytes[start..])),
        }
    }
}

fn invalid_json(error: &serde_json::Error, position: &Position) -> Failure {
    // serde_json's own line counts from the chunk, so it is cut from the message.
    let message = error.to_string();
    let location = format!(" at line {} column {}", error.line(), error.column());
    let why = message.strip_suffix(&location).unwrap_or(&message);
    // Column 0 means that the offending byte was the line feed before.
    let lines_ahead = error.line().saturating_sub(if error.column() == 0 { 2 } else { 1 });
    position.error(lines_ahead, Code::InvalidJson, &format!("is not valid JSON: {why}"))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// How far the search for the end of one value has got.
#[derive(Default)]
struct EndScanner {
    depth: usize,
    in_string: bool,
    /// The last byte was a backslash in a string.
    escaped: bool,
    /// The value is a number or a word such as `true`, which only the byte after it ends.
    in_scalar: bool,
}

impl EndScanner {
    /// The length of the part of `bytes` that completes the value, if they do.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while at < bytes.len() {
            if self.in_string && !self.escaped {
                at += memchr::memchr2(b'"', b'\\', &bytes[at..])?;
            }
            let byte = bytes[at];
            if self.in_scalar && (is_space(byte) || b"\"[]{},:".contains(&byte)) {
                return Some(at);
            }
            at += 1;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'[' | b'{' => self.depth += 1,
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                _ => self.in_scalar = self.depth == 0,
            }
            if self.depth == 0 && !self.in_string && !self.in_scalar {
                return Some(at);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_and_escaped_quotes_in_a_string_do_not_end_a_value() {
        let mut scanner = EndScanner::default();
        assert_eq!(scanner.find_end(br#"{"a": "}\"#), None);
        assert_eq!(scanner.find_end(br#""}"} {}"#), Some(4));
    }
}
