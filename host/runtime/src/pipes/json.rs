//! Splitting a stream of bytes at its top-level JSON values.
//!
//! serde_json finds and checks the values that lie whole in a chunk. It cannot resume, so the end
//! of a value that crosses chunks is found by counting brackets, and the value is checked then.

use std::mem;

use serde::de::IgnoredAny;
use sluicegate_workflow::{Code, Failure};

use super::Packer;
use super::convert::{Position, valid_prefix};

#[derive(Default)]
pub(super) struct JsonSplitter {
    /// The start of a value that is not complete.
    partial: Vec<u8>,
    scan: Scan,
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
            let Some(end) = self.scan.find_end(bytes) else { return self.hold(bytes, position) };
            self.partial.extend_from_slice(&bytes[..end]);
            self.end(position, out)?;
            bytes = &bytes[end..];
        }
        let rest = split(bytes, false, position, out)?;
        self.scan = Scan::default();
        self.scan.find_end(rest);
        self.hold(rest, position)
    }

    pub(super) fn end(&mut self, position: &mut Position, out: &mut Packer) -> Result<(), Failure> {
        if self.partial.is_empty() {
            return Ok(());
        }
        split(&mem::take(&mut self.partial), true, position, out).map(drop)
    }

    fn hold(&mut self, bytes: &[u8], position: &Position) -> Result<(), Failure> {
        self.partial.extend_from_slice(bytes);
        if self.partial.len() <= position.max_block {
            return Ok(());
        }
        // A missing bracket makes a value endless too, and is the more useful thing to be told.
        Err(match serde_json::from_slice::<IgnoredAny>(&self.partial) {
            Err(error) if !error.is_eof() => invalid(&error, position),
            _ => position.too_large(0),
        })
    }
}

/// Sends each whole value in `bytes`, and returns the start of one that the next chunk may go on.
fn split<'a>(
    bytes: &'a [u8],
    last: bool,
    position: &mut Position,
    out: &mut Packer,
) -> Result<&'a [u8], Failure> {
    let newlines = |end: usize| memchr::memchr_iter(b'\n', &bytes[..end]).count();
    let valid = valid_prefix(bytes);
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<IgnoredAny>();
    loop {
        let blank = bytes[values.byte_offset()..].iter().take_while(|byte| is_space(**byte)).count();
        let start = values.byte_offset() + blank;
        let (result, end) = (values.next(), values.byte_offset());
        let may_go_on = || !last && Scan::default().find_end(&bytes[start..]).is_none();
        let complete = match &result {
            None => false,
            Some(Ok(_)) => end < bytes.len() || !may_go_on(),
            Some(Err(_)) => !may_go_on(),
        };
        if !complete {
            position.lines += newlines(start) as u64;
            return Ok(&bytes[start..]);
        }
        match result {
            Some(Err(error)) if valid > start + 1 || valid == bytes.len() => {
                return Err(invalid(&error, position));
            }
            Some(Ok(_)) if end - start > position.max_block => {
                return Err(position.too_large(newlines(start)));
            }
            Some(Ok(_)) if end <= valid => out.block(&bytes[start..end]),
            _ => return Err(position.not_utf8(newlines(valid), &bytes[start..])),
        }
    }
}

fn invalid(error: &serde_json::Error, position: &Position) -> Failure {
    // serde_json's own line counts from the chunk, so it is cut from the message.
    let message = error.to_string();
    let why = message
        .strip_suffix(&format!(" at line {} column {}", error.line(), error.column()))
        .unwrap_or(&message);
    // Column 0 means that the offending byte was the line feed before.
    let ahead = error.line().saturating_sub(if error.column() == 0 { 2 } else { 1 });
    position.error(ahead, Code::InvalidJson, &format!("is not valid JSON: {why}"))
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

/// How far the search for the end of one value has got.
#[derive(Default)]
struct Scan {
    depth: usize,
    in_string: bool,
    escaped: bool,
    in_scalar: bool,
}

impl Scan {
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
