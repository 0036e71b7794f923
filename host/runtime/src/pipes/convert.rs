//! Turning what a writer sends into what a reader takes: lines, JSON values, or bytes again.

use std::mem;

use serde_json::json;
use sluicegate_workflow::{Code, Failure, Size};

use super::batch::Segment;
use super::json::JsonSplitter;
use super::{BatchView, Marker, Packer};
use crate::Content;

const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The conversion on one pipe, with what it holds of an unfinished line or value.
pub(super) struct Converter {
    from: Content,
    to: Content,
    position: Position,
    /// How many bytes of a BOM have been seen, while the stream or list may still begin with one.
    bom: Option<usize>,
    line: Vec<u8>,
    values: JsonSplitter,
}

/// How far a stream has got, for errors.
pub(super) struct Position {
    /// For each open list, the innermost label at that depth.
    labels: Vec<Option<String>>,
    /// The lines or blocks that are complete, since the last marker.
    pub(super) lines: u64,
    pub(super) max_block: usize,
}

impl Position {
    /// An error on the line that is `ahead` lines past the current one.
    pub(super) fn error(&self, ahead: usize, code: Code, what: &str) -> Failure {
        let (line, source) = (self.lines + 1 + ahead as u64, self.labels.last().and_then(Option::as_deref));
        Failure::of(code, format!("line {line} of {} {what}", source.unwrap_or("the input")))
            .with_details(json!({ "source": source, "line": line }))
    }

    pub(super) fn too_large(&self, ahead: usize) -> Failure {
        let what = format!("is a block of more than {}", Size::from(self.max_block));
        self.error(ahead, Code::BlockTooLarge, &what).hint("raise `max_block` on the activity that reads it")
    }

    pub(super) fn not_utf8(&self, ahead: usize, text: &[u8]) -> Failure {
        let failure = self.error(ahead, Code::InvalidUtf8, "is not valid UTF-8");
        match text {
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => failure.hint("it is UTF-16: save it as UTF-8"),
            [0x1F, 0x8B, ..] => failure.hint("it is compressed with gzip"),
            _ => failure.hint("if it is text in another encoding, save it as UTF-8"),
        }
    }
}

impl Converter {
    pub(super) fn new(from: Content, to: Content, max_block: usize) -> Self {
        let position = Position { labels: Vec::new(), lines: 0, max_block };
        Self { from, to, position, bom: Some(0), line: Vec::new(), values: JsonSplitter::default() }
    }

    /// Converts a batch. What came before an error is in `out`.
    pub(super) fn feed(&mut self, batch: BatchView<'_>, out: &mut Packer) -> Result<(), Failure> {
        for (segment, mark) in batch.segments() {
            self.segment(segment, out)?;
            let Some(mark) = mark else { continue };
            self.end(out)?;
            let labels = &mut self.position.labels;
            match mark.marker {
                Marker::ListBegin => labels.push(mark.label.clone().or_else(|| labels.last()?.clone())),
                Marker::ListEnd => drop(labels.pop()),
            }
            out.mark(mark);
        }
        Ok(())
    }

    /// GuestPipes the current line or value, at a marker or at the end of the stream.
    pub(super) fn end(&mut self, out: &mut Packer) -> Result<(), Failure> {
        if let Some(seen @ 1..) = self.bom.replace(0) {
            self.split(&BOM[..seen], out)?;
        }
        if !self.line.is_empty() {
            self.take_line(out)?;
        }
        self.values.end(&mut self.position, out)?;
        self.position.lines = 0;
        Ok(())
    }

    /// The bytes that it holds back.
    pub(super) fn held(&self) -> usize {
        self.line.len() + self.values.held()
    }

    fn segment(&mut self, segment: Segment<'_>, out: &mut Packer) -> Result<(), Failure> {
        match (self.from, self.to) {
            (Content::Bytes, Content::Bytes) => out.blocks(segment),
            (_, Content::Bytes) => out.lines(segment),
            (Content::Bytes, _) => self.split_after_bom(segment.bytes(), out)?,
            (Content::Text, Content::Json) => {
                segment.joined().iter().try_for_each(|batch| self.split_after_bom(&batch.data, out))?;
            }
            _ if segment.bytes().len() <= self.position.max_block => {
                out.blocks(segment);
                self.position.lines += segment.ends.len() as u64;
            }
            _ => segment.blocks().try_for_each(|block| self.record(block, out))?,
        }
        Ok(())
    }

    fn split_after_bom(&mut self, mut bytes: &[u8], out: &mut Packer) -> Result<(), Failure> {
        if let Some(seen) = self.bom.take() {
            let wanted = &BOM[seen..];
            if let Some(rest) = bytes.strip_prefix(wanted) {
                bytes = rest;
            } else if wanted.starts_with(bytes) {
                self.bom = Some(seen + bytes.len());
                return Ok(());
            } else {
                self.split(&BOM[..seen], out)?;
            }
        }
        self.split(bytes, out)
    }

    fn split(&mut self, bytes: &[u8], out: &mut Packer) -> Result<(), Failure> {
        match self.to {
            Content::Json => self.values.feed(bytes, &mut self.position, out),
            _ => self.lines(bytes, out),
        }
    }

    fn lines(&mut self, mut bytes: &[u8], out: &mut Packer) -> Result<(), Failure> {
        if !self.line.is_empty()
            && let Some(end) = memchr::memchr(b'\n', bytes)
        {
            self.line.extend_from_slice(&bytes[..end]);
            self.line.pop_if(|last| *last == b'\r');
            self.take_line(out)?;
            bytes = &bytes[end + 1..];
        }
        let (whole, rest) = bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1));
        let (valid, mut start) = (valid_prefix(whole), 0);
        for end in memchr::memchr_iter(b'\n', &whole[..valid]) {
            let line = &whole[mem::replace(&mut start, end + 1)..end];
            self.record(line.strip_suffix(b"\r").unwrap_or(line), out)?;
        }
        if valid < whole.len() {
            return Err(self.position.not_utf8(0, &whole[start..]));
        }
        // One more than the limit may still be the carriage return of a line that fits.
        if self.line.len() + rest.len() > self.position.max_block + 1 {
            return Err(self.position.too_large(0));
        }
        self.line.extend_from_slice(rest);
        Ok(())
    }

    #[inline]
    fn record(&mut self, block: &[u8], out: &mut Packer) -> Result<(), Failure> {
        if block.len() > self.position.max_block {
            return Err(self.position.too_large(0));
        }
        out.block(block);
        self.position.lines += 1;
        Ok(())
    }

    /// Sends the line that was gathered from several batches.
    fn take_line(&mut self, out: &mut Packer) -> Result<(), Failure> {
        let line = mem::take(&mut self.line);
        if line.len() > self.position.max_block {
            return Err(self.position.too_large(0));
        }
        if valid_prefix(&line) < line.len() {
            return Err(self.position.not_utf8(0, &line));
        }
        out.owned_block(line);
        self.position.lines += 1;
        Ok(())
    }
}

/// How many of the first bytes are valid UTF-8.
pub(super) fn valid_prefix(bytes: &[u8]) -> usize {
    simdutf8::compat::from_utf8(bytes).map_or_else(|error| error.valid_up_to(), str::len)
}
