//! A file's columns, and making a JSON object of a row.

use std::collections::HashSet;

use indexmap::IndexMap;
use sluicegate_sdk::config;
use sluicegate_sdk::serde_json::{self, Value, value::RawValue};

use crate::rows::{NOT_UTF8, Row};

#[config]
#[derive(Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Type {
    String,
    Integer,
    Number,
    Boolean,
    Json,
}

struct Column {
    name: String,
    /// `,"name":`
    key: Vec<u8>,
    kind: Type,
}

pub(crate) struct Columns {
    columns: Vec<Column>,
    /// How many there are up to the last that has a name. The rest are a spreadsheet's padding.
    named: usize,
    header_line: Option<u64>,
}

impl Columns {
    pub(crate) fn new(
        names: Vec<String>,
        types: &IndexMap<String, Type>,
        header_line: Option<u64>,
    ) -> Result<Self, String> {
        let (written, mut taken) = (names.iter().cloned().collect::<HashSet<_>>(), HashSet::new());
        let column = |(name, number): (&String, usize)| {
            let plain = if name.is_empty() { format!("column_{number}") } else { name.clone() };
            let mut choices =
                [plain.clone()].into_iter().chain((2..).map(|count| format!("{plain}_{count}")));
            let name = choices
                .find(|choice| (choice == name || !written.contains(choice)) && taken.insert(choice.clone()))
                .unwrap_or(plain);
            let key = format!(",{}:", Value::from(name.as_str())).into_bytes();
            Column { kind: types.get(&name).copied().unwrap_or(Type::String), name, key }
        };
        let columns: Vec<Column> = names.iter().zip(1..).map(column).collect();
        match types.keys().find(|name| !taken.contains(*name)) {
            Some(name) => {
                Err(format!("`types` names `{name}`, and the columns are `{}`", names.join("`, `")))
            }
            None => Ok(Self {
                columns,
                named: names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
                header_line,
            }),
        }
    }

    /// The row as an object, built in `json`, or what is wrong with the row.
    pub(crate) fn object<'a>(&self, row: &Row<'_>, json: &'a mut Vec<u8>) -> Result<&'a str, String> {
        let has_surplus = row.ends.len() > self.columns.len()
            && row.cells().skip(self.columns.len()).any(|cell| !cell.trim_ascii().is_empty());
        if row.ends.len() < self.named || has_surplus {
            let (cells, named) = (row.ends.len(), self.named);
            return Err(match self.header_line {
                Some(line) => format!(
                    "it has {cells} cells, and the header on line {line} has {named} (see `header_line` and `delimiter`)"
                ),
                None => format!("it has {cells} cells, and there are {named} `columns`"),
            });
        }
        // No early exit, so that the loop becomes vector code.
        let is_plain = !row
            .bytes
            .iter()
            .fold(false, |found, byte| found | (*byte < b' ') | (*byte == b'"') | (*byte == b'\\'));
        json.clear();
        for (index, (column, cell)) in self.columns.iter().zip(row.cells()).enumerate() {
            if index >= self.named && cell.is_empty() {
                continue;
            }
            json.extend_from_slice(&column.key);
            if is_plain && column.kind == Type::String {
                json.push(b'"');
                json.extend_from_slice(cell);
                json.push(b'"');
            } else {
                column.write(str::from_utf8(cell).map_err(|_| NOT_UTF8)?, json)?;
            }
        }
        match json.first_mut() {
            Some(comma) => *comma = b'{',
            None => json.push(b'{'),
        }
        json.push(b'}');
        simdutf8::basic::from_utf8(json).map_err(|_| NOT_UTF8.to_owned())
    }
}

impl Column {
    fn write(&self, cell: &str, json: &mut Vec<u8>) -> Result<(), String> {
        let value = cell.trim();
        let (written, what) = match self.kind {
            Type::String => return serde_json::to_writer(json, cell).map_err(|error| error.to_string()),
            _ if value.is_empty() => (Some("null".to_owned()), ""),
            Type::Integer => (number(value).filter(|number| !number.contains(['.', 'e', 'E'])), "an integer"),
            Type::Number => (number(value), "a number like 1234.5"),
            Type::Boolean => (boolean(value).map(|truth| truth.to_string()), "true or false"),
            Type::Json => (
                serde_json::from_str::<&RawValue>(value).ok().map(|raw| raw.get().replace(['\r', '\n'], " ")),
                "JSON",
            ),
        };
        json.extend_from_slice(
            written.ok_or_else(|| format!("{value:.100?} in `{}` is not {what}", self.name))?.as_bytes(),
        );
        Ok(())
    }
}

/// The number as JSON spells it, with every digit kept.
fn number(text: &str) -> Option<String> {
    let (sign, digits) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |digits| ("-", digits));
    let rest = digits.trim_start_matches('0');
    let zero = if rest.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "0" };
    let spelled = format!("{sign}{zero}{rest}");
    let is_number = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && serde_json::from_str::<&RawValue>(&spelled).is_ok();
    is_number.then_some(spelled)
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "y" | "t" | "1" => Some(true),
        "false" | "no" | "n" | "f" | "0" => Some(false),
        _ => None,
    }
}
