//! Saying where a bad record came from.

use std::fmt;

use crate::Error;

/// Where a block came from, for messages about it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The label of the innermost labelled list that holds it, such as a file's path.
    pub source: Option<&'a str>,
    /// Counts blocks from 1, afresh after each list marker.
    pub line: u64,
    /// What a message calls the thing that `line` counts.
    unit: &'static str,
}

impl<'a> Place<'a> {
    /// A line of a file that the activity parses by itself.
    pub fn in_text(source: Option<&'a str>, line: u64) -> Self {
        Self { source, line, unit: "line" }
    }

    #[inline]
    pub(crate) fn of_block(source: Option<&'a str>, line: u64) -> Self {
        Self { source, line, unit: "record" }
    }

    /// A user error about the block, which names this place in its message and details.
    pub fn error(self, code: &str, message: impl fmt::Display) -> Error {
        Error::user(code, format_args!("{self}: {message}"))
            .with_details(serde_json::json!({ "source": self.source, "line": self.line }))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.unit, self.line)?;
        if let Some(source) = self.source {
            write!(f, " of {source}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_place_in_its_message_and_its_details() {
        let fault = Place::in_text(Some("a.csv"), 7).error("bad-row", "too short").into_fault();
        assert_eq!(fault.message, "line 7 of a.csv: too short");
        assert_eq!(fault.details.unwrap(), r#"{"source":"a.csv","line":7}"#);
    }
}
