//! Text in columns.

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use sluicegate_runtime::printable;

/// Lines up the cells, which may be coloured, in columns that are two spaces apart.
/// A column whose cells are all empty takes no room.
pub fn table(indent: &str, rows: &[impl AsRef<[String]>]) -> String {
    let widths = column_widths(rows);
    let mut text = String::new();
    for row in rows {
        let mut cells = Vec::new();
        for (cell, &width) in row.as_ref().iter().zip(&widths) {
            if width > 0 {
                cells.push(pad_str(cell, width, Alignment::Left, None));
            }
        }
        text += &format!("{indent}{}\n", cells.join("  ").trim_end());
    }
    text
}

/// A [`table`] whose first line names the columns.
pub fn table_with_heading<const COLUMNS: usize>(
    indent: &str,
    heading: [impl ToString; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let mut lines = vec![heading.map(|title| title.to_string())];
    lines.extend(rows);
    table(indent, &lines)
}

fn column_widths(rows: &[impl AsRef<[String]>]) -> Vec<usize> {
    let columns = rows.iter().map(|row| row.as_ref().len()).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row.as_ref()) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    widths
}

/// Makes untrusted text safe to show, and fits it on one line of at most `width` columns.
pub fn cell(text: &str, width: usize) -> String {
    // The text may be huge, so only its start is looked at. The margin is for characters without width.
    let start: String = text.chars().take(4 * width).collect();
    let one_line = printable(&start).replace(['\n', '\t'], " ");
    truncate_str(&one_line, width, "…").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_what_is_seen() {
        let green = "\x1b[32mok\x1b[0m";
        let rows = [[green, "1"], ["日本語", "2"]].map(|row| row.map(String::from));
        assert_eq!(
            table_with_heading("> ", ["name", "n"], rows),
            format!("> name    n\n> {green}      1\n> 日本語  2\n")
        );
    }

    #[test]
    fn empty_columns_and_trailing_spaces_are_left_out() {
        let rows = [["a", "", "first"], ["bb", "", ""]].map(|row| row.map(String::from));
        assert_eq!(table("", &rows), "a   first\nbb\n");
    }

    #[test]
    fn a_cell_is_one_short_line_without_escape_sequences() {
        assert_eq!(cell("a\tb\nc\x1b[2J", 40), r"a b c\u{1b}[2J");
        assert_eq!(cell(&"x".repeat(1000), 5), "xxxx…");
    }
}
