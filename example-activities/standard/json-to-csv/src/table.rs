//! One table: finding its columns, and writing its rows.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};
use sluicegate_sdk::serde::Deserialize;
use sluicegate_sdk::serde_json::{self, value::RawValue};
use sluicegate_sdk::{Error, Output, Record, Result, context};

use crate::Config;

/// Rows are held until there are this many, or this many bytes, so that their keys are known.
const HELD_ROWS: usize = 1000;
const HELD_BYTES: usize = 8 << 20;

#[derive(Deserialize, PartialEq, Eq, Hash)]
#[serde(crate = "sluicegate_sdk::serde")]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Object<'a> = IndexMap<Text<'a>, &'a RawValue>;

pub(crate) struct Table<'a> {
    config: &'a Config,
    columns: IndexSet<String>,
    /// The rows that wait for the header, until it is written.
    held: Option<Vec<String>>,
    held_bytes: usize,
    /// For each column, whether a row has had it. It is empty until there is a row.
    seen: Vec<bool>,
    line: Vec<u8>,
    writer: csv_core::Writer,
}

impl<'a> Table<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        let writer = csv_core::WriterBuilder::new().delimiter(config.delimiter.unwrap_or(',') as u8).build();
        let columns = config.columns.iter().flatten().cloned().collect();
        Self {
            config,
            columns,
            held: Some(Vec::new()),
            held_bytes: 0,
            seen: Vec::new(),
            line: Vec::new(),
            writer,
        }
    }

    pub(crate) fn add(&mut self, record: Record<'_>, output: &mut Output<[u8]>) -> Result {
        if !record.as_str().trim_start().starts_with('{') {
            return Err(record
                .place()
                .error("bad-record", "it is not an object; `json-items` takes the items out of an array"));
        }
        let object: Object<'_> = record.parse()?;
        if self.config.columns.is_none() {
            if let Some(held) =
                self.held.as_mut().filter(|held| held.len() < HELD_ROWS && self.held_bytes < HELD_BYTES)
            {
                self.columns.extend(object.keys().map(|key| key.0.to_string()));
                self.held_bytes += record.as_str().len();
                held.push(record.as_str().to_owned());
                return Ok(());
            } else if let Some(Text(key)) = object.keys().find(|key| !self.columns.contains(&*key.0)) {
                return Err(record.place().error(
                    "late-key",
                    format_args!("the key {key:?} is new, and the header is written; list the `columns`"),
                ));
            }
        }
        self.release(output)?;
        self.row(&object, output)
    }

    /// `is_whole` says that a table is due even if it has no rows.
    pub(crate) fn finish(mut self, is_whole: bool, output: &mut Output<[u8]>) -> Result {
        let unseen = self.columns.iter().zip(&self.seen).filter(|(_, seen)| !**seen);
        let unseen: Vec<&str> = unseen.map(|(name, _)| name.as_str()).collect();
        if !unseen.is_empty() {
            let message = format!("`columns` lists keys that no record has: {unseen:?}");
            if unseen.len() == self.columns.len() {
                return Err(Error::user("unknown-column", message));
            }
            context::warn(message);
        }
        if is_whole || self.held_bytes > 0 { self.release(output) } else { Ok(()) }
    }

    fn release(&mut self, output: &mut Output<[u8]>) -> Result {
        let Some(held) = self.held.take() else { return Ok(()) };
        if self.config.header != Some(false) && !self.columns.is_empty() {
            let names: Vec<_> = self.columns.iter().map(|name| self.inert(name.clone().into())).collect();
            self.write(&names, output)?;
        }
        held.iter().try_for_each(|record| self.row(&serde_json::from_str(record)?, output))
    }

    fn row(&mut self, object: &Object<'_>, output: &mut Output<[u8]>) -> Result {
        let mut cells = vec![Cow::Borrowed(""); self.columns.len()];
        self.seen.resize(cells.len(), false);
        for (key, value) in object {
            let Some(index) = self.columns.get_index_of(&*key.0) else { continue };
            self.seen[index] = true;
            cells[index] = match value.get() {
                "null" => continue,
                json if json.starts_with('"') => self.inert(serde_json::from_str::<Text<'_>>(json)?.0),
                json => json.into(),
            };
        }
        self.write(&cells, output)
    }

    /// Text that a spreadsheet will show, and not work out. A plain number is harmless.
    fn inert<'t>(&self, text: Cow<'t, str>) -> Cow<'t, str> {
        let is_formula =
            text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
        let is_number = || text.parse::<f64>().is_ok_and(f64::is_finite);
        if is_formula && self.config.escape_formulas != Some(false) && !is_number() {
            format!("'{text}").into()
        } else {
            text
        }
    }

    fn write(&mut self, cells: &[Cow<'_, str>], output: &mut Output<[u8]>) -> Result {
        // Room for every byte to be a quote.
        self.line.resize(cells.iter().map(|cell| 2 * cell.len() + 3).sum::<usize>() + 4, 0);
        let mut size = 0;
        for (index, cell) in cells.iter().enumerate() {
            if index > 0 {
                size += self.writer.delimiter(&mut self.line[size..]).1;
            }
            size += self.writer.field(cell.as_bytes(), &mut self.line[size..]).2;
        }
        size += self.writer.terminator(&mut self.line[size..]).1;
        output.write(&self.line[..size])
    }
}
