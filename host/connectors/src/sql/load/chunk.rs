//! Records on their way into a table, parsed once and gathered into chunks.
//!
//! A [`Chunk`] has the text of its records in one string. Parsing a record only matches its keys to
//! columns and notes where each value is in that string. So there is no allocation for each value, and a
//! number reaches the database with the digits that it was written with.
//!
//! One statement can insert only rows that name the same columns, so a chunk divides its rows into
//! [`RowGroup`]s. A missing key is treated as null wherever that does the same, which keeps the groups
//! long. The rows always stay in the order of the input.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::{Deserializer, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use sluicegate_runtime::native::{Error, Input, Item};

use crate::sql::table::Table;

/// A chunk ends with the batch that takes it past either of these.
const CHUNK_BYTES: usize = 4 << 20;
const CHUNK_ROWS: usize = 1 << 16;

#[derive(Default)]
pub(in crate::sql) struct Chunk {
    text: String,
    cells: Vec<Cell>,
    pub(super) rows: Vec<Row>,
    pub(super) groups: Vec<RowGroup>,
    /// The rows that could not be matched to the table. They are in no group.
    pub(super) bad_rows: Vec<BadRow>,
}

pub(super) struct Row {
    /// Where the record is in the chunk's text.
    record: Range<usize>,
    cells: Range<usize>,
    /// The label of the innermost labelled list that it came in, such as a file's path.
    pub(super) source: Option<Arc<str>>,
    /// Counts from 1, and starts again at each list marker.
    pub(super) number: u64,
}

struct Cell {
    column: usize,
    /// Where the value is in the chunk's text.
    json: Range<usize>,
}

/// Rows that follow each other, and the columns to insert for all of them.
pub(super) struct RowGroup {
    pub(super) rows: Range<usize>,
    pub(super) columns: Vec<usize>,
}

#[derive(Clone)]
pub(in crate::sql) struct BadRow {
    /// Among the rows of its chunk.
    pub(in crate::sql) index: usize,
    pub(in crate::sql) reason: String,
}

impl Chunk {
    pub(super) fn record(&self, row: usize) -> &str {
        &self.text[self.rows[row].record.clone()]
    }

    /// Puts the JSON of each of a row's values at the index of its column, and `null` at the others.
    pub(in crate::sql) fn read_values<'a>(&'a self, row: usize, values: &mut [&'a str]) {
        values.fill("null");
        for cell in &self.cells[self.rows[row].cells.clone()] {
            values[cell.column] = &self.text[cell.json.clone()];
        }
    }

    /// Adds a row to the last group if it continues that, and otherwise begins a group with it.
    fn group_row(&mut self, row: usize, columns: impl Iterator<Item = usize> + Clone) {
        if let Some(group) = self.groups.last_mut()
            && group.rows.end == row
            && columns.clone().eq(group.columns.iter().copied())
        {
            group.rows.end += 1;
        } else {
            self.groups.push(RowGroup { rows: row..row + 1, columns: columns.collect() });
        }
    }
}

/// The text of a JSON string, or any other value's JSON.
pub(in crate::sql) fn text_of(json: &str) -> Result<Cow<'_, str>, String> {
    if !json.starts_with('"') {
        return Ok(json.into());
    }
    let JsonString(text) = serde_json::from_str(json).map_err(|error| error.to_string())?;
    Ok(text)
}

/// A string that is borrowed from its JSON unless it has escapes.
#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// Turns a stream of records into chunks for one table.
pub(super) struct Chunker<'a> {
    table: &'a Table,
    /// The source of the records in each list that is open, outermost first.
    sources: Vec<Option<Arc<str>>>,
    last_number: u64,
    /// For each column, whether the record at hand has a key for it.
    has_column: Vec<bool>,
}

impl<'a> Chunker<'a> {
    pub(super) fn new(table: &'a Table) -> Self {
        Self { table, sources: Vec::new(), last_number: 0, has_column: vec![false; table.columns.len()] }
    }

    /// The next chunk, which has no rows once the input is complete.
    pub(super) async fn read_chunk(&mut self, input: &Input<'_>) -> Result<Chunk, Error> {
        let mut chunk = Chunk::default();
        while chunk.text.len() < CHUNK_BYTES
            && chunk.rows.len() < CHUNK_ROWS
            && let Some(batch) = input.read().await?
        {
            for item in batch.items() {
                self.add_item(item, &mut chunk);
            }
        }
        Ok(chunk)
    }

    fn add_item(&mut self, item: Item<'_>, chunk: &mut Chunk) {
        match item {
            Item::Block(block) => {
                // The pipe has checked that JSON is UTF-8.
                let record = simdutf8::basic::from_utf8(block).unwrap_or_default();
                self.add_record(record, chunk);
            }
            Item::ListBegin(label) => {
                let source = label.map(Arc::from).or_else(|| self.source());
                self.sources.push(source);
                self.last_number = 0;
            }
            Item::ListEnd => {
                self.sources.pop();
                self.last_number = 0;
            }
        }
    }

    fn source(&self) -> Option<Arc<str>> {
        self.sources.last()?.clone()
    }

    fn add_record(&mut self, record: &str, chunk: &mut Chunk) {
        let index = chunk.rows.len();
        let first_byte = chunk.text.len();
        let first_cell = chunk.cells.len();
        chunk.text.push_str(record);

        self.has_column.fill(false);
        let visitor = RecordVisitor {
            table: self.table,
            chunk_text: &chunk.text,
            cells: &mut chunk.cells,
            has_column: &mut self.has_column,
        };
        let parsed = serde_json::Deserializer::from_str(&chunk.text[first_byte..]).deserialize_map(visitor);

        self.last_number += 1;
        chunk.rows.push(Row {
            record: first_byte..chunk.text.len(),
            cells: first_cell..chunk.cells.len(),
            source: self.source(),
            number: self.last_number,
        });
        match parsed {
            Ok(()) => chunk.group_row(index, self.columns_to_insert()),
            Err(error) => chunk.bad_rows.push(BadRow { index, reason: without_position(&error) }),
        }
    }

    fn columns_to_insert(&self) -> impl Iterator<Item = usize> + Clone {
        let all = 0..self.has_column.len();
        all.filter(|column| self.has_column[*column] || self.table.missing_means_null(*column))
    }
}

/// The parser counts lines within the one record, which would be taken for lines of the input.
fn without_position(error: &serde_json::Error) -> String {
    let mut message = error.to_string();
    if let Some(position) = message.find(" at line ") {
        message.truncate(position);
    }
    message
}

/// Adds the cells of one record, which it must be given as a slice of `chunk_text`.
struct RecordVisitor<'a> {
    table: &'a Table,
    chunk_text: &'a str,
    cells: &'a mut Vec<Cell>,
    has_column: &'a mut [bool],
}

impl<'de> Visitor<'de> for RecordVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        // Keys mostly come in the order of the columns, which saves searching for them.
        let mut likely_column = 0;
        let mut has_keys = false;
        while let Some((JsonString(key), value)) = entries.next_entry::<JsonString<'_>, &RawValue>()? {
            let column = if self.table.columns.get(likely_column).is_some_and(|column| column.name == key) {
                likely_column
            } else if let Some(column) = self.table.find_column(&key) {
                column
            } else {
                return Err(A::Error::custom(format_args!("the table has no column `{key}` to write")));
            };
            if self.has_column[column] {
                return Err(A::Error::custom(format_args!("it has `{key}` twice")));
            }
            self.has_column[column] = true;
            has_keys = true;
            likely_column = column + 1;

            // A column without a cell is read as null.
            let json = value.get();
            let stands_for_null = self.table.columns[column].empty_means_null && json == "\"\"";
            if !stands_for_null {
                let start = json.as_ptr().addr() - self.chunk_text.as_ptr().addr();
                self.cells.push(Cell { column, json: start..start + json.len() });
            }
        }
        if has_keys { Ok(()) } else { Err(A::Error::custom("it has no keys")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunk_of<'a>(table: &Table, items: impl IntoIterator<Item = Item<'a>>) -> Chunk {
        let mut chunker = Chunker::new(table);
        let mut chunk = Chunk::default();
        for item in items {
            chunker.add_item(item, &mut chunk);
        }
        chunk
    }

    fn record(json: &str) -> Item<'_> {
        Item::Block(json.as_bytes())
    }

    #[test]
    fn values_are_found_by_column_exactly_as_they_were_written() {
        let mut table = Table::with_columns(&["price", "note", "day", "missing"]);
        table.columns[2].empty_means_null = true;
        let chunk =
            chunk_of(&table, [r#"{"note":1}"#, r#"{"NOTE": "", "day": "", "price": 1.10}"#].map(record));
        let mut values = [""; 4];
        chunk.read_values(1, &mut values);
        assert_eq!(values, ["1.10", r#""""#, "null", "null"]);
    }

    #[test]
    fn a_group_ends_only_where_a_missing_key_differs_from_null_or_a_row_is_bad() {
        let mut table = Table::with_columns(&["id", "plain", "defaulted"]);
        table.columns[2].has_default = true;
        let records =
            [r#"{"id":1}"#, r#"{"id":2,"plain":0}"#, r#"{"defaulted":0}"#, "7", r#"{"defaulted":0}"#];
        let chunk = chunk_of(&table, records.map(record));
        let groups: Vec<_> = chunk.groups.into_iter().map(|group| (group.rows, group.columns)).collect();
        assert_eq!(groups, [(0..2, vec![0, 1]), (2..3, vec![0, 1, 2]), (4..5, vec![0, 1, 2])]);
    }

    #[test]
    fn a_record_that_does_not_fit_the_table_is_bad() {
        let records = [r#"{"x":1}"#, r#"{"id":1,"ID":2}"#, "{}"];
        let chunk = chunk_of(&Table::with_columns(&["id"]), records.map(record));
        let reasons: Vec<_> = chunk.bad_rows.iter().map(|bad| &bad.reason).collect();
        assert_eq!(reasons, ["the table has no column `x` to write", "it has `ID` twice", "it has no keys"]);
    }

    #[test]
    fn records_are_numbered_within_their_source() {
        let row = record(r#"{"id":1}"#);
        let items = [
            Item::ListBegin(Some("a.csv")),
            Item::ListBegin(None),
            row,
            row,
            Item::ListEnd,
            Item::ListEnd,
            row,
        ];
        let chunk = chunk_of(&Table::with_columns(&["id"]), items);
        let places: Vec<_> = chunk.rows.iter().map(|row| (row.source.as_deref(), row.number)).collect();
        assert_eq!(places, [(Some("a.csv"), 1), (Some("a.csv"), 2), (None, 1)]);
    }
}
