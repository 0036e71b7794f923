//! JSON values as the text that PostgreSQL parses, for `COPY` and for parameters.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_workflow::Failure;
use sluicegate_workflow::template::as_text;
use tokio_postgres::Statement;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use crate::sql::load::text_of;
use crate::sql::too_few_params;

/// PostgreSQL's own limit, which also bounds the recursion here.
const MOST_DIMENSIONS: usize = 6;

/// Appends a JSON value in the text format of `COPY`, for a column of this type. It runs for every cell.
#[inline]
pub(super) fn write_copy_value(json: &str, type_name: &str, into: &mut Vec<u8>) -> Result<(), String> {
    let is_json_column = matches!(type_name, "json" | "jsonb");
    let text: Cow<'_, str> = match json.as_bytes() {
        b"null" => {
            into.extend_from_slice(b"\\N");
            return Ok(());
        }
        // JSON escapes all that `COPY` does, so a string without escapes goes as it is.
        [b'"', inner @ .., b'"'] if !is_json_column && memchr::memchr(b'\\', inner).is_none() => {
            into.extend_from_slice(inner);
            return Ok(());
        }
        _ if is_json_column => json.into(),
        [b'[', ..] if type_name.ends_with("[]") => array_literal(json)?.into(),
        _ => text_of(json)?,
    };
    for byte in text.bytes() {
        match byte {
            b'\\' => into.extend_from_slice(b"\\\\"),
            b'\t' => into.extend_from_slice(b"\\t"),
            b'\n' => into.extend_from_slice(b"\\n"),
            b'\r' => into.extend_from_slice(b"\\r"),
            other => into.push(other),
        }
    }
    Ok(())
}

/// A JSON array as PostgreSQL writes an array. Its first item decides whether it has another dimension.
fn array_literal(json: &str) -> Result<String, String> {
    let opening = json.bytes().take_while(|byte| *byte == b'[' || byte.is_ascii_whitespace());
    if opening.filter(|byte| *byte == b'[').count() > MOST_DIMENSIONS {
        return Err(format!("an array has at most {MOST_DIMENSIONS} dimensions"));
    }
    let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let is_nested = items.first().is_some_and(|first| first.get().starts_with('['));

    let mut elements = Vec::with_capacity(items.len());
    for item in items {
        elements.push(match item.get() {
            "null" => "NULL".to_owned(),
            inner if is_nested && inner.starts_with('[') => array_literal(inner)?,
            other => format!("\"{}\"", text_of(other)?.replace('\\', "\\\\").replace('"', "\\\"")),
        });
    }
    Ok(format!("{{{}}}", elements.join(",")))
}

/// A parameter that is sent as text, which the server parses as the type that it wants there.
#[derive(Debug)]
pub(super) struct TextParam<'a> {
    value: &'a Value,
}

/// As many of `params` as the statement takes.
pub(super) fn bind<'a>(statement: &Statement, params: &'a [Value]) -> Result<Vec<TextParam<'a>>, Failure> {
    let wanted = statement.params().len();
    let values = params.get(..wanted).ok_or_else(|| too_few_params(wanted, params.len()))?;
    Ok(values.iter().map(|value| TextParam { value }).collect())
}

impl ToSql for TextParam<'_> {
    fn to_sql(&self, wanted: &Type, into: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        // An array type is named after its elements' type, with an underscore in front.
        let wants_array = wanted.name().starts_with('_');
        let text: Cow<'_, str> = match self.value {
            Value::Null => return Ok(IsNull::Yes),
            Value::Array(_) if wants_array => array_literal(&self.value.to_string())?.into(),
            value => as_text(value),
        };
        into.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_break_out_of_its_cell_or_pass_for_null() {
        for (json, type_name, expected) in [
            ("null", "text", r"\N"),
            (r#""\\N""#, "text", r"\\N"),
            (r#""a\tb\r\n""#, "text", r"a\tb\r\n"),
            (r#""plain""#, "text", "plain"),
            (r#""plain""#, "jsonb", r#""plain""#),
            ("0.10000000000000000001", "numeric", "0.10000000000000000001"),
            ("[1,2]", "integer[]", r#"{"1","2"}"#),
            ("[1,2]", "text", "[1,2]"),
        ] {
            let mut written = Vec::new();
            write_copy_value(json, type_name, &mut written).unwrap();
            assert_eq!(String::from_utf8(written).unwrap(), expected);
        }
    }

    #[test]
    fn arrays_nest_up_to_the_limit_and_quote_their_elements() {
        assert_eq!(
            array_literal(r#"[["a\"b", null], ["NULL", ""]]"#).unwrap(),
            r#"{{"a\"b",NULL},{"NULL",""}}"#
        );
        assert_eq!(array_literal("[[[[[[]]]]]]").unwrap(), "{{{{{{}}}}}}");
        array_literal("[[[[[[[]]]]]]]").unwrap_err();
    }
}
