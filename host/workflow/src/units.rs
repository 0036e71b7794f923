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
        match spelled.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&spelled).ok(),
        }
        .filter(|duration| *duration <= Self::LONGEST)
        .map(Self)
        .ok_or_else(|| format!("`{text}` is not a duration; write it like `30s`, `250ms` or `2h`"))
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
        text.trim()
            .parse::<bytesize::ByteSize>()
            .map(|size| Self(size.as_u64()))
            .map_err(|_| format!("`{text}` is not a size; write it like `256MiB` or `1GiB`"))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&bytesize::ByteSize(self.0).display().iec().to_string().replace(".0 ", " "))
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
