//! The standard activity `csv-to-json`.

mod columns;
mod layout;
mod rows;

use std::io::{BufReader, Read};
use std::num::NonZeroU64;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use indexmap::IndexMap;
use sluicegate_sdk::{
    Description, Error, Input, Json, Output, Place, Rejects, Result, Stretch, activity, config,
};

use crate::columns::{Columns, Type};
use crate::rows::Rows;

#[config]
struct Config {
    /// By default it is detected among comma, semicolon, tab and `|`. A tab is `"\t"` in YAML.
    #[schemars(regex(pattern = "^[\t -!#-~]$"))]
    delimiter: Option<char>,
    /// The number of the header's line or, with `columns`, of the first row. By default it is detected.
    header_line: Option<NonZeroU64>,
    /// The names of the columns, for a file that has no header.
    columns: Option<Vec<String>>,
    /// The file's encoding, such as `windows-1252`. The default is UTF-8, or what a byte order mark says.
    encoding: Option<String>,
    /// For each column that is not to stay a string: `integer`, `number`, `boolean` or `json`. An empty cell is then null.
    #[serde(default)]
    types: IndexMap<String, Type>,
    /// How many bad rows `rejects` takes before the activity fails.
    #[serde(default = "Rejects::usual_limit")]
    max_rejects: u64,
}

impl Config {
    fn encoding(&self) -> Result<Option<&'static Encoding>> {
        let unknown =
            |label| Error::user("invalid-config", format_args!("`{label}` is not a known encoding"));
        let find =
            |label| Encoding::for_label_no_replacement(String::as_bytes(label)).ok_or_else(|| unknown(label));
        // Decoding UTF-8 would replace what is not valid, and that is to be reported.
        Ok(self.encoding.as_ref().map(find).transpose()?.filter(|encoding| *encoding != encoding_rs::UTF_8))
    }
}

fn fit(config: &Config, _: &mut Description) -> Result {
    config.encoding().map(drop)
}

/// Reads CSV as JSON objects. It finds the delimiter and the header, and skips blank rows.
#[activity(describe = fit)]
fn csv_to_json(
    config: Config,
    /// A CSV file, or one for each list.
    mut input: Input<[u8]>,
    /// One object a row.
    mut output: Output<Json>,
    /// Bad rows, each as its list of cells.
    mut rejects: Rejects,
) -> Result {
    rejects.limit = config.max_rejects;
    input.for_each_stretch(|stretch| convert(&config, stretch, &mut output, &mut rejects))
}

fn convert(
    config: &Config,
    stretch: Stretch<'_>,
    output: &mut Output<Json>,
    rejects: &mut Rejects,
) -> Result {
    let label = stretch.source().map(str::to_owned);
    let place = |line| Place::in_text(label.as_deref(), line);
    let decoded = DecodeReaderBytesBuilder::new()
        .encoding(config.encoding()?)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stretch);
    let mut text = BufReader::with_capacity(64 << 10, decoded);
    let (sample, is_whole) = layout::sample(config, &mut text)?;
    let Some(layout) = layout::find(config, &sample, is_whole, place)? else { return Ok(()) };

    let columns_of = |names: Result<Vec<String>, String>, header_line: Option<u64>| {
        let columns = names.and_then(|names| Columns::new(names, &config.types, header_line));
        columns.map_err(|why| place(header_line.unwrap_or(1)).error("invalid-csv", why))
    };
    let mut columns = config.columns.clone().map(|names| columns_of(Ok(names), None)).transpose()?;
    let (mut rows, mut json) =
        (Rows::new(sample.chain(text), layout.separator, label.as_deref()), Vec::new());
    while let Some(row) = rows.next()? {
        if row.line < layout.first_line || row.is_blank() {
            continue;
        }
        match columns.as_ref().map(|columns| columns.object(&row, &mut json)) {
            Some(Ok(object)) => output.write_raw(object)?,
            Some(Err(why)) => rejects.add(
                &row.cells().map(String::from_utf8_lossy).collect::<Vec<_>>(),
                why,
                place(row.line),
            )?,
            None => columns = Some(columns_of(row.names(), Some(row.line))?),
        }
    }
    Ok(())
}
