//! Rows of cells, each with the line that it begins on.
//!
//! This drives csv-core itself, because the csv crate takes a quote that is never closed for a
//! last cell which holds the rest of the file.

use std::io::BufRead;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};
use sluicegate_sdk::{Place, Result};

const LARGEST_ROW: usize = 16 << 20;

pub(crate) const NOT_UTF8: &str = "it is not UTF-8; set `encoding`, for example to `windows-1252`";

/// What stands between two cells.
#[derive(Clone, Copy)]
pub(crate) struct Separator {
    pub(crate) delimiter: u8,
    /// Whether spaces follow it, as when a table is typed by hand.
    pub(crate) is_spaced: bool,
}

pub(crate) struct Rows<'a, R> {
    text: R,
    separator: Separator,
    reader: Reader,
    source: Option<&'a str>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// Whether the line feed that ends a last line without one has been fed.
    has_ended: bool,
}

pub(crate) struct Row<'a> {
    /// The cells, end to end.
    pub(crate) bytes: &'a [u8],
    pub(crate) ends: &'a [usize],
    pub(crate) line: u64,
}

impl<'a> Row<'a> {
    #[inline]
    pub(crate) fn cells(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (bytes, mut start) = (self.bytes, 0);
        self.ends.iter().map(move |end| &bytes[std::mem::replace(&mut start, *end)..*end])
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.bytes.trim_ascii_start().is_empty()
    }

    /// The cells as a header.
    pub(crate) fn names(&self) -> Result<Vec<String>, String> {
        self.cells()
            .map(|cell| {
                str::from_utf8(cell).map(|name| name.trim().to_owned()).map_err(|_| NOT_UTF8.to_owned())
            })
            .collect()
    }
}

impl<'a, R: BufRead> Rows<'a, R> {
    pub(crate) fn new(text: R, separator: Separator, source: Option<&'a str>) -> Self {
        Self {
            text,
            separator,
            reader: ReaderBuilder::new().delimiter(separator.delimiter).build(),
            source,
            bytes: vec![0; 4096],
            ends: vec![0; 64],
            has_ended: false,
        }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Row<'_>>> {
        let (mut size, mut count, first_line) = (0, 0, self.reader.line());
        let mut follows_delimiter = false;
        loop {
            let buffered = self.text.fill_buf()?;
            let is_last_feed = buffered.is_empty() && !self.has_ended;
            let mut input = if is_last_feed { b"\n" } else { buffered };
            if self.separator.is_spaced {
                if std::mem::take(&mut follows_delimiter) && input.starts_with(b" ") {
                    self.text.consume(1);
                    follows_delimiter = true;
                    continue;
                }
                // One cell at a time, so that the spaces can be dropped before a quote is looked for.
                let end = input.iter().position(|byte| [self.separator.delimiter, b'\n'].contains(byte));
                input = end.map_or(input, |end| &input[..=end]);
            }
            let (result, read, written, ended) =
                self.reader.read_record(input, &mut self.bytes[size..], &mut self.ends[count..]);
            let (is_exhausted, took_feed) = (input.is_empty(), input[..read].ends_with(b"\n"));
            if is_last_feed {
                self.has_ended = read > 0
            } else {
                self.text.consume(read)
            }
            (size, count, follows_delimiter) = (size + written, count + ended, ended > 0);
            let line = |bytes: &[u8]| {
                let last = self.reader.line() - u64::from(took_feed && result == ReadRecordResult::Record);
                if last == first_line {
                    last
                } else {
                    last - bytes.iter().filter(|byte| **byte == b'\n').count() as u64
                }
            };
            let refuse = |why: &str| {
                Err(Place::in_text(self.source, line(&self.bytes[..size])).error("invalid-csv", why))
            };
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::End => return Ok(None),
                ReadRecordResult::Record if is_exhausted => return refuse("a quote is never closed"),
                ReadRecordResult::Record => {
                    return Ok(Some(Row {
                        line: line(&self.bytes[..size]),
                        bytes: &self.bytes[..size],
                        ends: &self.ends[..count],
                    }));
                }
                _ if size + count >= LARGEST_ROW => {
                    return refuse("the row is longer than 16 MiB; perhaps a quote is never closed");
                }
                ReadRecordResult::OutputFull => self.bytes.resize(2 * size, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * count, 0),
            }
        }
    }
}
