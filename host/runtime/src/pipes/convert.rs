//! Turning what a writer sends into what a reader takes.
//!
//! | From | To | What happens |
//! |---|---|---|
//! | Bytes | Bytes | Nothing |
//! | Text or JSON | Bytes | Each block is followed by a line feed |
//! | Bytes | Text | The stream is split into lines |
//! | Bytes or text | JSON | The stream is split at its top-level values, which may span lines |
//! | Text or JSON | The same, or text | Each block is checked against `max_block` |
//!
//! Bytes may be cut anywhere, so a converter holds back an unfinished line or value until the rest
//! comes. The blocks and the errors that come out do not depend on where the cuts were.
//!
//! Each list counts as a file of its own. A marker ends the current line or value, line numbers start
//! again, and a byte order mark at the start is dropped.

use sluicegate_workflow::Failure;

use super::batch::Segment;
use super::json::JsonSplitter;
use super::lines::{LineSplitter, send_record};
use super::position::Position;
use super::{BatchView, Packer};
use crate::Content;

/// The byte order mark of UTF-8.
const BOM: &[u8] = b"\xEF\xBB\xBF";

/// The conversion for one kind of reader, with what it holds of an unfinished line or value.
pub(super) struct Converter {
    from: Content,
    to: Content,
    position: Position,
    /// How many bytes of a BOM have been seen, while the stream or list may still begin with one.
    bom_seen: Option<usize>,
    lines: LineSplitter,
    values: JsonSplitter,
}

impl Converter {
    pub(super) fn new(from: Content, to: Content, max_block: usize) -> Self {
        Self {
            from,
            to,
            position: Position::new(max_block),
            bom_seen: Some(0),
            lines: LineSplitter::default(),
            values: JsonSplitter::default(),
        }
    }

    /// Converts a batch. If it fails, what came before the error is in `out`.
    pub(super) fn feed(&mut self, batch: BatchView<'_>, out: &mut Packer) -> Result<(), Failure> {
        for (segment, mark) in batch.segments() {
            self.convert(segment, out)?;
            if let Some(mark) = mark {
                self.end(out)?;
                self.position.pass(mark);
                out.mark(mark);
            }
        }
        Ok(())
    }

    /// Ends the current line or value, at a marker or at the end of the stream.
    pub(super) fn end(&mut self, out: &mut Packer) -> Result<(), Failure> {
        // What looked like the start of a BOM was data after all.
        if let Some(seen @ 1..) = self.bom_seen.replace(0) {
            self.split(&BOM[..seen], out)?;
        }
        self.lines.end(&mut self.position, out)?;
        self.values.end(&mut self.position, out)?;
        self.position.lines = 0;
        Ok(())
    }

    /// The bytes that it holds back.
    pub(super) fn held(&self) -> usize {
        self.lines.held() + self.values.held()
    }

    fn convert(&mut self, segment: Segment<'_>, out: &mut Packer) -> Result<(), Failure> {
        match (self.from, self.to) {
            (Content::Bytes, Content::Bytes) => out.blocks(segment),
            (_, Content::Bytes) => out.lines(segment),
            (Content::Bytes, _) => self.split_after_bom(segment.bytes(), out)?,
            (Content::Text, Content::Json) => {
                for batch in &segment.to_lines() {
                    self.split_after_bom(&batch.data, out)?;
                }
            }
            // If all the blocks together are within the limit, none needs to be looked at.
            _ if segment.bytes().len() <= self.position.max_block => {
                out.blocks(segment);
                self.position.lines += segment.ends.len() as u64;
            }
            _ => {
                for block in segment.blocks() {
                    send_record(block, &mut self.position, out)?;
                }
            }
        }
        Ok(())
    }

    fn split_after_bom(&mut self, mut bytes: &[u8], out: &mut Packer) -> Result<(), Failure> {
        if let Some(seen) = self.bom_seen.take() {
            let rest_of_bom = &BOM[seen..];
            if let Some(after_bom) = bytes.strip_prefix(rest_of_bom) {
                bytes = after_bom;
            } else if rest_of_bom.starts_with(bytes) {
                self.bom_seen = Some(seen + bytes.len());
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
            _ => self.lines.feed(bytes, &mut self.position, out),
        }
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_workflow::Code;

    use super::*;
    use crate::pipes::{Mark, Marker};

    /// Feeds chunks of bytes to a reader whose `max_block` is 8.
    fn split(to: Content, chunks: &[&[u8]]) -> Result<Vec<String>, Failure> {
        let mut converter = Converter::new(Content::Bytes, to, 8);
        let mut out = Packer::default();
        for data in chunks {
            converter.feed(BatchView { data, ends: &[data.len() as u32], marks: &[] }, &mut out)?;
        }
        converter.end(&mut out)?;
        let batches = out.into_batches();
        let blocks =
            batches.iter().flat_map(|batch| batch.view().segments()).flat_map(|(all, _)| all.blocks());
        Ok(blocks.map(|block| String::from_utf8(block.to_vec()).unwrap()).collect())
    }

    #[test]
    fn a_line_ending_does_not_count_towards_max_block() {
        assert_eq!(split(Content::Text, &[b"12345678\r", b"\nlast"]).unwrap(), ["12345678", "last"]);
        assert_eq!(split(Content::Text, &[b"12345", b"6789\n"]).unwrap_err().code, Code::BlockTooLarge);
    }

    #[test]
    fn a_number_at_the_end_of_a_chunk_may_go_on_in_the_next() {
        assert_eq!(split(Content::Json, &[b"[1]12", b"3 {}"]).unwrap(), ["[1]", "123", "{}"]);
    }

    #[test]
    fn an_endless_value_is_reported_as_broken_json_if_it_is() {
        assert_eq!(split(Content::Json, &[b"[1\n[2]\n[3]\n"]).unwrap_err().code, Code::InvalidJson);
        assert_eq!(split(Content::Json, &[b"[1, 2, 3, 4"]).unwrap_err().code, Code::BlockTooLarge);
    }

    #[test]
    fn an_error_names_the_list_and_the_line_within_it() {
        let marks = [Mark { after: 1, marker: Marker::ListBegin, label: Some("b.txt".into()) }];
        let batch = BatchView { data: b"1\n2\n3\n\x1F\x8B\n", ends: &[4, 9], marks: &marks };
        let mut converter = Converter::new(Content::Bytes, Content::Text, 8);
        let failure = converter.feed(batch, &mut Packer::default()).unwrap_err();
        assert_eq!(failure.message, "line 2 of b.txt is not valid UTF-8");
        assert_eq!(failure.hints, ["it is compressed with gzip"]);
    }
}
