//! Durations and sizes as people write them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::as_text;

/// A duration: `30s`, `250ms`, `2h`, `1h 30m` or a bare number of seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Span(pub Duration);

impl Span {
    /// Keeps sums of a span and a clock reading from overflowing.
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    /// The duration that a `timeout` or `cpu` key sets, where absent and 0 both mean none.
    pub fn limit(key: Option<Self>) -> Option<Duration> {
        key.map(|span| span.0).filter(|duration| !duration.is_zero())
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // humantime reads `5M` as five months, which nobody who writes a timeout means.
        let spelled = text.trim().to_lowercase();
        let duration = match spelled.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&spelled).ok(),
        };
        match duration {
            Some(duration) if duration <= Self::LONGEST => Ok(Self(duration)),
            _ => Err(format!("`{text}` is not a duration; write it like `30s`, `250ms` or `2h`")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes: `256MiB`, `1GB` or a bare number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "u64")]
pub struct Size(pub u64);

impl Size {
    /// That many mebibytes.
    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    /// The count, for comparing with lengths.
    pub fn bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<bytesize::ByteSize>() {
            Ok(size) => Ok(Self(size.as_u64())),
            Err(_) => Err(format!("`{text}` is not a size; write it like `256MiB` or `1GiB`")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with_one_decimal = bytesize::ByteSize(self.0).display().iec().to_string();
        f.pad(&with_one_decimal.replace(".0 ", " "))
    }
}

impl From<usize> for Size {
    fn from(bytes: usize) -> Self {
        Self(bytes as u64)
    }
}

impl From<Size> for u64 {
    fn from(size: Size) -> Self {
        size.0
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}

/// Lets a file give the unit as a string or as a number, and says so in the JSON Schema.
macro_rules! written_as_text_or_number {
    ($unit:ident, $example:literal) => {
        impl TryFrom<Value> for $unit {
            type Error = String;

            fn try_from(value: Value) -> Result<Self, String> {
                as_text(&value).parse()
            }
        }

        impl JsonSchema for $unit {
            fn schema_name() -> Cow<'static, str> {
                stringify!($unit).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": ["string", "number"], "examples": [$example] })
            }
        }
    };
}

written_as_text_or_number!(Span, "30s");
written_as_text_or_number!(Size, "256MiB");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_people_write_them() {
        for (text, milliseconds) in [
            ("250ms", 250),
            ("30", 30_000),
            ("0.5", 500),
            ("1.5h", 5_400_000),
            ("1h 30m", 5_400_000),
            ("5M", 300_000),
            ("2 Minutes", 120_000),
        ] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_millis(milliseconds))), "{text}");
        }
        for text in ["-1", "", "1e400", "soon", "NaN"] {
            text.parse::<Span>().unwrap_err();
        }
    }

    #[test]
    fn sizes_are_read_as_people_write_them() {
        for (text, bytes) in
            [("256MiB", 256 << 20), ("1 gib", 1 << 30), ("1.5KiB", 1536), ("2MB", 2_000_000), ("42", 42)]
        {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
    }
}
