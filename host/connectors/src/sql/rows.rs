//! Records on their way into a table, parsed once and gathered into chunks.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::quoted;
use sluicegate_runtime::native::{self, Input, Item};

const CHUNK_BYTES: usize = 4 << 20;
const CHUNK_ROWS: usize = 1 << 16;

pub(super) struct Column {
    pub(super) name: String,
    /// Its type, as the database spells it.
    pub(super) kind: String,
    pub(super) has_default: bool,
    /// Whether it holds numbers, times or the like, of which an empty cell means none.
    pub(super) is_empty_null: bool,
}

pub(super) struct Table {
    /// As SQL takes it.
    pub(super) name: String,
    pub(super) columns: Vec<Column>,
    /// The columns of the key to upsert by, if any.
    pub(super) key: Vec<usize>,
}

impl Table {
    /// The column that a key names, in its own letter case if there is such a one.
    pub(super) fn find(&self, key: &str) -> Option<usize> {
        let columns = || self.columns.iter().map(|column| &column.name);
        columns()
            .position(|name| name == key)
            .or_else(|| columns().position(|name| name.eq_ignore_ascii_case(key)))
    }

    pub(super) fn list(&self, columns: &[usize]) -> String {
        columns.iter().map(|column| quoted(&self.columns[*column].name)).collect::<Vec<_>>().join(", ")
    }

    /// The end of an `INSERT` of these columns.
    pub(super) fn on_conflict(&self, columns: &[usize]) -> String {
        let set = |column: &usize| format!("{0} = excluded.{0}", self.list(&[*column]));
        let sets: Vec<String> = columns.iter().filter(|column| !self.key.contains(column)).map(set).collect();
        match (self.list(&self.key), sets.join(", ")) {
            (key, _) if key.is_empty() => key,
            (key, sets) if sets.is_empty() => format!("ON CONFLICT ({key}) DO NOTHING"),
            (key, sets) => format!("ON CONFLICT ({key}) DO UPDATE SET {sets}"),
        }
    }

    /// Whether a missing key differs from a null. Rows that agree in these can go in together.
    fn tells_missing(&self, column: usize) -> bool {
        self.columns[column].has_default || !self.key.is_empty()
    }
}

pub(super) struct Row {
    record: Range<usize>,
    cells: Range<usize>,
    pub(super) source: Option<Arc<str>>,
    pub(super) line: u64,
}

/// Rows that follow each other, and the columns to insert for them.
pub(super) struct Run {
    pub(super) rows: Range<usize>,
    pub(super) columns: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Chunk {
    text: String,
    /// A column, and where its JSON is.
    cells: Vec<(usize, Range<usize>)>,
    pub(super) rows: Vec<Row>,
    pub(super) runs: Vec<Run>,
    /// The rows that are in no run, and why.
    pub(super) bad: Vec<(usize, String)>,
}

impl Chunk {
    pub(super) fn record(&self, row: usize) -> &str {
        &self.text[self.rows[row].record.clone()]
    }

    /// Puts the JSON of each of a row's values at the index of its column.
    pub(super) fn spread<'a>(&'a self, row: usize, values: &mut [&'a str]) {
        values.fill("null");
        for (column, json) in &self.cells[self.rows[row].cells.clone()] {
            values[*column] = &self.text[json.clone()];
        }
    }
}

/// The text of a JSON string, or any other value's JSON.
pub(super) fn text_of(json: &str) -> Result<Cow<'_, str>, String> {
    if json.starts_with('"') {
        serde_json::from_str(json).map(|Text(text)| text).map_err(|error| error.to_string())
    } else {
        Ok(json.into())
    }
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

pub(super) struct Gatherer<'a> {
    reader: Input<'a>,
    table: &'a Table,
    labels: Vec<Option<Arc<str>>>,
    line: u64,
    /// For each column, whether this row has it.
    present: Vec<bool>,
}

impl<'a> Gatherer<'a> {
    pub(super) fn new(reader: Input<'a>, table: &'a Table) -> Self {
        Self { reader, table, labels: Vec::new(), line: 0, present: vec![false; table.columns.len()] }
    }

    /// The next chunk, which has no rows once the input is complete.
    pub(super) async fn next(&mut self) -> Result<Chunk, native::Error> {
        let mut chunk = Chunk::default();
        while chunk.text.len() < CHUNK_BYTES
            && chunk.rows.len() < CHUNK_ROWS
            && let Some(batch) = self.reader.read().await?
        {
            for item in batch.items() {
                match item {
                    // The pipe has checked that JSON is UTF-8.
                    Item::Block(block) => {
                        self.add(simdutf8::basic::from_utf8(block).unwrap_or_default(), &mut chunk)
                    }
                    Item::ListBegin(label) => {
                        self.labels.push(label.map(Arc::from).or_else(|| self.source()));
                        self.line = 0;
                    }
                    Item::ListEnd => {
                        self.labels.pop();
                        self.line = 0;
                    }
                }
            }
        }
        Ok(chunk)
    }

    fn source(&self) -> Option<Arc<str>> {
        self.labels.last().cloned().flatten()
    }

    fn add(&mut self, record: &str, chunk: &mut Chunk) {
        let (start, first_cell, row) = (chunk.text.len(), chunk.cells.len(), chunk.rows.len());
        chunk.text.push_str(record);
        self.line += 1;
        self.present.fill(false);
        let cells = Cells {
            table: self.table,
            base: chunk.text.as_ptr().addr(),
            cells: &mut chunk.cells,
            present: &mut self.present,
        };
        let parsed = serde_json::Deserializer::from_str(&chunk.text[start..]).deserialize_map(cells);
        chunk.rows.push(Row {
            record: start..chunk.text.len(),
            cells: first_cell..chunk.cells.len(),
            source: self.source(),
            line: self.line,
        });

        let columns = || {
            (0..self.present.len())
                .filter(|column| self.present[*column] || !self.table.tells_missing(*column))
        };
        match (parsed, chunk.runs.last_mut()) {
            (Err(error), _) => chunk
                .bad
                .push((row, error.to_string().split(" at line ").next().unwrap_or_default().to_owned())),
            (Ok(()), Some(run)) if run.rows.end == row && columns().eq(run.columns.iter().copied()) => {
                run.rows.end += 1
            }
            (Ok(()), _) => chunk.runs.push(Run { rows: row..row + 1, columns: columns().collect() }),
        }
    }
}

struct Cells<'a> {
    table: &'a Table,
    /// The address of the chunk's text.
    base: usize,
    cells: &'a mut Vec<(usize, Range<usize>)>,
    present: &'a mut [bool],
}

impl<'de> Visitor<'de> for Cells<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut next = 0;
        while let Some((Text(key), value)) = entries.next_entry::<Text<'_>, &RawValue>()? {
            // Keys mostly come in the order of the columns.
            let guess = self.table.columns.get(next).filter(|column| column.name == key).map(|_| next);
            let column = guess.or_else(|| self.table.find(&key));
            let column = column
                .ok_or_else(|| de::Error::custom(format_args!("the table has no column `{key}` to write")))?;
            if std::mem::replace(&mut self.present[column], true) {
                return Err(de::Error::custom(format_args!("it has `{key}` twice")));
            }
            let start = value.get().as_ptr().addr() - self.base;
            if !(self.table.columns[column].is_empty_null && value.get() == "\"\"") {
                self.cells.push((column, start..start + value.get().len()));
            }
            next = column + 1;
        }
        if next == 0 { Err(de::Error::custom("it has no keys")) } else { Ok(()) }
    }
}
