//! Finding a file's delimiter and its header from its first rows.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io::{BufRead, Read};

use sluicegate_sdk::{Place, Result, context};

use crate::Config;
use crate::rows::{Rows, Separator};

const SAMPLE_LINES: usize = 200;
const SAMPLE_BYTES: u64 = 1 << 20;
const DELIMITERS: [u8; 4] = *b",;\t|";

pub(crate) struct Layout {
    pub(crate) separator: Separator,
    /// The line of the header or, in a file without one, of the first row.
    pub(crate) first_line: u64,
}

/// The start of a file, and whether that is all of it. Nothing is read if nothing is to be found.
pub(crate) fn sample(config: &Config, text: &mut impl BufRead) -> Result<(Vec<u8>, bool)> {
    let is_known = config.delimiter.is_some() && (config.header_line.is_some() || config.columns.is_some());
    let lines =
        if is_known { 0 } else { SAMPLE_LINES + config.header_line.map_or(0, |line| line.get() as usize) };
    let (mut sample, mut text) = (Vec::new(), text.take(SAMPLE_BYTES));
    for _ in 0..lines {
        if text.read_until(b'\n', &mut sample)? == 0 {
            return Ok((sample, text.limit() > 0));
        }
    }
    Ok((sample, false))
}

/// There is no layout if the file has no rows at all.
pub(crate) fn find<'a>(
    config: &Config,
    sample: &[u8],
    is_whole: bool,
    place: impl Fn(u64) -> Place<'a>,
) -> Result<Option<Layout>> {
    let refuse = |line, why: &str| Err(place(line).error("invalid-csv", why));
    match sample {
        [0x1F, 0x8B, ..] => return refuse(1, "it is compressed; put `gunzip` before this"),
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            return refuse(1, "it is a workbook or an archive; save it as CSV");
        }
        [0, ..] | [_, 0, ..] => {
            return refuse(
                1,
                "it looks like UTF-16 with no byte order mark; set `encoding` to `utf-16le` or `utf-16be`",
            );
        }
        _ => {}
    }
    // Excel's way of naming the delimiter in the file.
    let announced = match sample {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', delimiter, b'\r' | b'\n', ..] => Some(*delimiter),
        _ => None,
    };
    let from = config.header_line.map_or(if announced.is_some() { 2 } else { 1 }, |line| line.get());
    let given = config.delimiter.map(|delimiter| delimiter as u8).or(announced);
    let is_placed = config.header_line.is_some() || config.columns.is_some();
    if let Some(delimiter) = given.filter(|_| is_placed) {
        return Ok(Some(Layout { separator: plain(delimiter), first_line: from }));
    }

    let candidates = given.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let mut readings: Vec<Reading> = candidates
        .iter()
        .filter_map(|delimiter| Reading::new(sample, is_whole, plain(*delimiter), from, is_placed))
        .collect();
    readings.sort_by_key(|reading| Reverse(reading.merit()));
    let [best, others @ ..] = &readings[..] else {
        // No row is whole in the sample. Reading on finds out whether there is one, or what is wrong.
        return Ok((!is_whole || !sample.trim_ascii().is_empty())
            .then(|| Layout { separator: plain(given.unwrap_or(b',')), first_line: from }));
    };
    let header = &best.rows[best.header];
    if let Some(rival) =
        others.first().filter(|rival| rival.merit() == best.merit() && header.cells.len() > 1)
    {
        let [one, other] = [best, rival].map(|reading| char::from(reading.separator.delimiter));
        return refuse(
            header.line,
            &format!("both {one:?} and {other:?} would do as the delimiter; set `delimiter`"),
        );
    } else if best.is_doubtful {
        return refuse(best.rows[0].line, "this may be the header or a title above it; set `header_line`");
    } else if best.header > 0 {
        context::info(format_args!(
            "{} is taken for the header, and what is above it for a title",
            place(header.line)
        ));
    }
    Ok(Some(Layout { separator: best.separator, first_line: header.line }))
}

fn plain(delimiter: u8) -> Separator {
    Separator { delimiter, is_spaced: false }
}

/// A row of the sample that is not blank.
struct Sampled {
    line: u64,
    cells: Vec<String>,
}

impl Sampled {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_number(&self) -> bool {
        let is_number = |cell: &String| {
            cell.contains(|c: char| c.is_ascii_digit()) && !cell.contains(char::is_alphabetic)
        };
        self.cells.iter().any(is_number)
    }
}

/// The sample as one delimiter divides it.
struct Reading {
    separator: Separator,
    rows: Vec<Sampled>,
    header: usize,
    is_doubtful: bool,
}

impl Reading {
    fn new(sample: &[u8], is_whole: bool, separator: Separator, from: u64, is_placed: bool) -> Option<Self> {
        let (mut reader, mut rows) = (Rows::new(sample, separator, None), Vec::new());
        let (mut spaced, mut tight) = (0, 0);
        // An open quote is found again, and reported, when the file is read for good.
        while let Ok(Some(row)) = reader.next() {
            if row.line >= from && !row.is_blank() {
                match row.cells().nth(1) {
                    Some([b' ', ..]) => spaced += 1,
                    Some([_, ..]) => tight += 1,
                    _ => {}
                }
                rows.push(Sampled {
                    line: row.line,
                    cells: row.cells().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect(),
                });
            }
        }
        if spaced > 1 && spaced > 9 * tight && !separator.is_spaced {
            return Self::new(sample, is_whole, Separator { is_spaced: true, ..separator }, from, is_placed);
        } else if !is_whole && !sample.ends_with(b"\n") && rows.len() > 1 {
            rows.pop();
        }
        let mut reading = Self { separator, rows, header: 0, is_doubtful: false };
        let width = reading.usual_width()?;
        if !is_placed {
            reading.find_header(width);
        }
        Some(reading)
    }

    /// The commonest number of cells or, among equals, the largest.
    fn usual_width(&self) -> Option<usize> {
        let count = |width| self.rows.iter().filter(|row| row.cells.len() == width).count();
        self.rows.iter().map(|row| row.cells.len()).max_by_key(|width| (count(*width), *width))
    }

    /// Whether a row is all different names, above rows that have numbers.
    fn is_plainly_header(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let names: HashSet<_> = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
        names.len() == row.filled()
            && !row.has_number()
            && self.rows[index + 1..].iter().any(Sampled::has_number)
    }

    fn find_header(&mut self, width: usize) {
        let rows = &self.rows;
        let is_set_apart =
            |index: usize| rows.get(index + 1).is_some_and(|next| next.line > rows[index].line + 1);
        if width == 1 && rows.iter().all(|row| row.cells.len() == 1) {
            self.is_doubtful = is_set_apart(0) && rows.len() > 2 && !is_set_apart(1);
            return;
        }
        // A title is one cell at the left, which a spreadsheet pads to the width of the table.
        let is_title = |row: &Sampled| row.filled() == 1 && !row.cells[0].is_empty();
        let first = rows.iter().position(|row| !is_title(row)).unwrap_or(0);
        // A title may hold the delimiter, and a preamble may be pairs of a key and a value.
        let is_short = |row: &Sampled| row.cells.len() != width || 2 * row.filled() <= width;
        let later = (first..rows.len()).find(|index| !is_short(&rows[*index]));
        let follows_preamble = |index: &usize| {
            *index > first
                && (self.is_plainly_header(*index) || (is_set_apart(index - 1) && !is_set_apart(*index)))
        };
        let header = later
            .filter(|index| rows[first].filled() < rows[*index].filled())
            .filter(follows_preamble)
            .unwrap_or(first);
        // Above a row of values, one cell is as likely a header that lacks names.
        let could_be_names = |row: &Sampled| row.cells.len() == 2 || !row.cells[0].contains(' ');
        let is_bare = header > 0 && !is_set_apart(header - 1);
        self.is_doubtful = is_bare
            && (rows[header].has_number()
                || (could_be_names(&rows[header - 1]) && !self.is_plainly_header(header)));
        self.header = header;
    }

    /// More is better: rows that fit the header, no stray quotes, and little above the header.
    fn merit(&self) -> impl Ord + use<> {
        let width = self.rows[self.header].cells.len();
        let fitting = self.rows[self.header..].iter().filter(|row| row.cells.len() == width).count();
        let quoted = self.rows.iter().flat_map(|row| &row.cells).filter(|cell| cell.contains('"')).count();
        (
            width > 1 && 2 * fitting > self.rows.len().min(3),
            width > 1 || self.separator.delimiter == b',',
            fitting,
            Reverse(quoted),
            Reverse(self.header),
        )
    }
}
