//! The standard activity `json-items`.

use std::fmt;
use std::io::BufReader;

use encoding_rs_io::DecodeReaderBytesBuilder;
use sluicegate_sdk::serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use sluicegate_sdk::serde_json::{self, value::RawValue};
use sluicegate_sdk::{Error, Input, Json, Output, Result, activity, config};

#[config]
struct Config {
    /// The keys that lead to the array, such as `[data, orders]`. Without them, it is the whole document.
    #[serde(default)]
    path: Vec<String>,
}

/// Streams the items of a JSON array of any size.
#[activity]
fn json_items(
    config: Config,
    /// A JSON document, or one for each list.
    mut input: Input<[u8]>,
    /// The items.
    mut output: Output<Json>,
) -> Result {
    input.for_each_stretch(|mut stretch| {
        if stretch.is_no_file()? {
            return Ok(());
        }
        let name = stretch.source().unwrap_or("the input").to_owned();
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stretch);
        let mut document = serde_json::Deserializer::from_reader(BufReader::with_capacity(64 << 10, text));
        let mut written = Ok(());
        let items = Items { path: &config.path, output: &mut output, written: &mut written };
        let parsed = items.deserialize(&mut document).and_then(|()| document.end());
        written?;
        parsed.map_err(|error| match error.is_io() {
            true => std::io::Error::from(error).into(),
            false => Error::user("invalid-json", format_args!("{name}: {error}")),
        })
    })
}

struct Items<'a> {
    path: &'a [String],
    output: &'a mut Output<Json>,
    /// Where a pipe error waits while the parser unwinds.
    written: &'a mut Result,
}

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        if self.path.is_empty() { value.deserialize_seq(self) } else { value.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.first() {
            Some(key) => write!(f, "an object with the key `{key}`"),
            None => f.write_str("an array (see `path`)"),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            // A line break is never inside a string, and one record is one line.
            let line: String = item.get().split(['\r', '\n']).map(str::trim_ascii).collect();
            *self.written = self.output.write_raw(&line);
            self.written.as_ref().map_err(de::Error::custom)?;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut is_found = false;
        while let Some(key) = entries.next_key::<String>()? {
            if key == self.path[0] {
                entries.next_value_seed(Items {
                    path: &self.path[1..],
                    output: self.output,
                    written: self.written,
                })?;
                is_found = true;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        if is_found {
            Ok(())
        } else {
            Err(de::Error::custom(format_args!(
                "there is no key `{}` (`path` is a list, of one key each)",
                self.path[0]
            )))
        }
    }
}
