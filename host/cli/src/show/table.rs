//! Columns of text, and the figures that go in them.

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use sluicegate_runtime::printable;

/// Lines up the cells, which may be styled, in columns that are two spaces apart.
pub fn table(indent: &str, rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| measure_text_width(cell)).max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).filter(|(_, width)| **width > 0);
        let cells: Vec<_> = cells.map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        format!("{indent}{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// Text from a guest, made safe and fitted into one cell.
pub fn cell(text: &str, width: usize) -> String {
    let start: String = text.chars().take(4 * width).collect();
    truncate_str(&printable(&start).replace(['\n', '\t'], " "), width, "…").into_owned()
}

pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        ..60_000.0 => format!("{:.1} s", milliseconds / 1000.0),
        _ => sluicegate_runtime::Span(std::time::Duration::from_secs((milliseconds / 1000.0) as u64))
            .to_string(),
    }
}

/// The word that the report uses for a status.
pub fn word(status: impl serde::Serialize) -> String {
    serde_json::to_value(status).ok().and_then(|word| word.as_str().map(str::to_owned)).unwrap_or_default()
}

/// A status in its colour.
pub fn status(status: impl serde::Serialize) -> String {
    let word = word(status);
    let styled = console::style(&word).for_stderr();
    match word.as_str() {
        "done" => styled.green(),
        "failed" => styled.red().bold(),
        "running" | "retrying" => styled.cyan(),
        "pending" | "skipped" => styled.dim(),
        _ => styled.yellow(),
    }
    .to_string()
}
