//! JSON values as SQLite stores them.
//!
//! SQLite takes any value in any column, and quietly converts it by the column's affinity, which it
//! guesses from parts of the declared type's name. That could round a long decimal or leave a word among
//! numbers. So values are converted here, and one that would not arrive as it was makes its row bad.

use std::borrow::Cow;

use rusqlite::types::Value as SqlValue;

use crate::sql::load::text_of;

const NUMBER_TYPES: [&str; 14] = [
    "INT",
    "INTEGER",
    "TINYINT",
    "SMALLINT",
    "MEDIUMINT",
    "BIGINT",
    "INT2",
    "INT4",
    "INT8",
    "REAL",
    "FLOAT",
    "DOUBLE",
    "NUMERIC",
    "DECIMAL",
];

/// What a column's declared type says about the values that it takes.
pub(super) struct DeclaredType<'a> {
    name: &'a str,
    /// SQLite keeps everything there as text.
    is_text: bool,
    /// SQLite converts nothing there.
    is_untyped: bool,
    is_blob: bool,
    /// It is declared as floating point, so rounding is expected.
    is_float: bool,
    /// It is meant for numbers. A `DATE` has the same affinity, but is not.
    is_number: bool,
}

impl<'a> DeclaredType<'a> {
    /// `name` is in upper case, and is empty for a column without a type and for a parameter.
    pub(super) fn parse(name: &'a str) -> Self {
        let has_any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let first_word = name.split(['(', ' ']).next().unwrap_or_default();
        let is_blob = name.contains("BLOB");
        Self {
            name,
            is_text: !name.contains("INT") && has_any(&["CHAR", "CLOB", "TEXT"]),
            is_untyped: name.is_empty() || is_blob,
            is_blob,
            is_float: has_any(&["REAL", "FLOA", "DOUB"]),
            is_number: NUMBER_TYPES.contains(&first_word),
        }
    }

    pub(super) fn empty_means_null(&self) -> bool {
        self.is_number || ["BOOL", "DATE", "TIME"].iter().any(|start| self.name.starts_with(start))
    }
}

/// A JSON value for a column of this type, or the reason why it cannot go there.
pub(super) fn to_sqlite(json: &str, column: &DeclaredType<'_>) -> Result<SqlValue, String> {
    match json {
        "null" => return Ok(SqlValue::Null),
        "true" if !column.is_text => return Ok(SqlValue::Integer(1)),
        "false" if !column.is_text => return Ok(SqlValue::Integer(0)),
        _ => {}
    }

    let text = text_of(json)?;
    let stays_text = column.is_text || (column.is_untyped && json.starts_with('"'));
    if !stays_text
        && let Ok(number) = text.trim().parse::<f64>()
        && number.is_finite()
    {
        return number_to_sqlite(text, number, column);
    }
    if column.is_number && !text.ends_with("Infinity") {
        return Err(format!("{json:.100} is not a number"));
    }
    if column.is_blob
        && let Some(digits) = text.strip_prefix("\\x")
        && let Ok(bytes) = hex::decode(digits)
    {
        return Ok(SqlValue::Blob(bytes));
    }
    Ok(SqlValue::Text(text.into_owned()))
}

/// `nearest` is the float that `text` is closest to.
fn number_to_sqlite(text: Cow<'_, str>, nearest: f64, column: &DeclaredType<'_>) -> Result<SqlValue, String> {
    if let Ok(integer) = text.trim().parse() {
        Ok(SqlValue::Integer(integer))
    } else if column.is_float || significant_digits(&text) == significant_digits(&format!("{nearest:e}")) {
        Ok(SqlValue::Real(nearest))
    } else if column.is_untyped {
        Ok(SqlValue::Text(text.into_owned()))
    } else {
        Err(format!("SQLite would round {text} in a column of type {}; declare it TEXT", column.name))
    }
}

fn significant_digits(number: &str) -> String {
    let mantissa = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
    let digits: String = mantissa.filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(json: &str, type_name: &str) -> Result<SqlValue, String> {
        to_sqlite(json, &DeclaredType::parse(type_name))
    }

    #[test]
    fn a_value_takes_the_type_of_its_column() {
        for (json, type_name, expected) in [
            (r#"" 42 ""#, "INTEGER", SqlValue::Integer(42)),
            (r#""007""#, "VARCHAR(9)", SqlValue::Text("007".into())),
            (r#""007""#, "", SqlValue::Text("007".into())),
            ("true", "BOOLEAN", SqlValue::Integer(1)),
            ("true", "TEXT", SqlValue::Text("true".into())),
            (r#""2027-01-31""#, "DATE", SqlValue::Text("2027-01-31".into())),
            (r#""\\x00ff""#, "BLOB", SqlValue::Blob(vec![0, 255])),
        ] {
            assert_eq!(convert(json, type_name), Ok(expected), "{json} as {type_name}");
        }
        assert_eq!(convert(r#""n/a""#, "DECIMAL(9,2)").unwrap_err(), r#""n/a" is not a number"#);
    }

    #[test]
    fn a_number_is_rounded_only_in_a_floating_point_column() {
        let long = "0.10000000000000000001";
        assert_eq!(convert("19.90", "NUMERIC"), Ok(SqlValue::Real(19.9)));
        assert_eq!(convert(long, "DOUBLE PRECISION"), Ok(SqlValue::Real(0.1)));
        assert_eq!(convert(long, ""), Ok(SqlValue::Text(long.into())));
        assert!(convert(long, "NUMERIC").unwrap_err().starts_with("SQLite would round"));
    }
}
