//! The standard activity `json-to-csv`.

mod table;

use sluicegate_sdk::{Input, Item, Json, Output, Result, activity, config};

use crate::table::Table;

#[config]
struct Config {
    /// The keys to write, in order. Without them, all keys of the first 1,000 records, and a later new key is an error.
    columns: Option<Vec<String>>,
    /// One character. The default is a comma. A tab is `"\t"` in YAML.
    #[schemars(regex(pattern = "^[\t -!#-~]$"))]
    delimiter: Option<char>,
    /// Whether to begin with the names of the columns. The default is true.
    header: Option<bool>,
    /// Whether to put `'` before text that a spreadsheet would take for a formula. The default is true.
    escape_formulas: Option<bool>,
}

/// Writes JSON objects as CSV. Null and a missing key are an empty cell, and a nested value is its JSON.
#[activity]
fn json_to_csv(
    config: Config,
    /// One object a row.
    mut input: Input<Json>,
    /// One table, or one for each list.
    mut output: Output<[u8]>,
) -> Result {
    let (mut table, mut at_opening) = (Table::new(&config), true);
    loop {
        let item = input.read_item()?;
        if let Some(Item::Block(record)) = item {
            table.add(record, &mut output)?;
            continue;
        }
        let opens = matches!(item, Some(Item::ListBegin(_)));
        std::mem::replace(&mut table, Table::new(&config)).finish(at_opening && !opens, &mut output)?;
        at_opening = opens;
        match item {
            Some(Item::ListBegin(label)) => output.begin_list(label.as_deref())?,
            Some(_) => output.end_list()?,
            None => return Ok(()),
        }
    }
}
