//! One entry of a pipeline: a component, its configuration, its connections and its limits.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Grants, Size, Span};

/// The name by which `from` reads the run's input.
pub const RUN_INPUT: &str = "input";

/// One activity of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an activity, such as `use: read-file`")]
pub struct Activity {
    /// A standard activity, or the path of a `.wasm` file.
    #[serde(rename = "use")]
    pub component: String,
    /// Its name in `from` and in the report. Defaults to the component's own name.
    pub name: Option<String>,
    /// Its configuration. Strings may hold `${variable}`, or be `{ secret: NAME }`.
    pub with: Option<Map<String, Value>>,
    /// What its inputs read. Defaults to the first output of the activity before it.
    pub from: Option<Connections>,
    /// What it may reach.
    #[serde(default)]
    pub allow: Grants,
    /// The longest that it may take, waiting included. 0 or absent means no limit of its own.
    pub timeout: Option<Span>,
    /// The most processor time that it may use.
    pub cpu: Option<Span>,
    /// The most memory that it may use. Defaults to 256MiB.
    pub memory: Option<Size>,
    /// The most that it may write to disk.
    pub disk: Option<Size>,
    /// The largest line or JSON value that it may be sent. Defaults to 16MiB.
    pub max_block: Option<Size>,
    /// Outputs whose blocks come back in the report, such as `rejects`.
    #[serde(default)]
    pub report: Vec<String>,
    /// Whether `with` came from where all values are text, so that each takes the type that the schema asks for.
    #[serde(skip)]
    pub is_untyped: bool,
}

impl Activity {
    /// Each `{ values: [...] }` in its `from`.
    pub(crate) fn literal_values(&self) -> impl Iterator<Item = &[Value]> {
        let feeds = self.from.iter().flat_map(Connections::feeds);
        feeds.filter_map(|feed| match feed {
            Feed::Values(values) => Some(values.as_slice()),
            Feed::Output(_) => None,
        })
    }

    /// The values in which variables are substituted: its `with`, and each list of `values`.
    pub(crate) fn templates(&self) -> impl Iterator<Item = Value> {
        let with = self.with.clone().map(Value::from);
        with.into_iter().chain(self.literal_values().map(Value::from))
    }
}

/// The value of `from`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Connections {
    /// What the first input reads.
    First(Vec<Feed>),
    /// What each named input reads.
    ByPort(IndexMap<String, Vec<Feed>>),
}

/// Where one pipe comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum Feed {
    /// `NAME`, `NAME.PORT` or `input`.
    Output(String),
    /// Literal blocks.
    Values(Vec<Value>),
}

impl Connections {
    /// Every pipe that is named.
    pub fn feeds(&self) -> Box<dyn Iterator<Item = &Feed> + '_> {
        match self {
            Self::First(feeds) => Box::new(feeds.iter()),
            Self::ByPort(ports) => Box::new(ports.values().flatten()),
        }
    }
}

impl TryFrom<Value> for Connections {
    type Error = String;

    /// A map names ports, unless its only key is `values`.
    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(ports) if ports.len() != 1 || !ports.contains_key("values") => {
                let mut by_port = IndexMap::new();
                for (port, feeds) in ports {
                    by_port.insert(port, parse_feeds(feeds)?);
                }
                Ok(Self::ByPort(by_port))
            }
            feeds => Ok(Self::First(parse_feeds(feeds)?)),
        }
    }
}

fn parse_feeds(one_or_many: Value) -> Result<Vec<Feed>, String> {
    match one_or_many {
        Value::Array(many) => many.into_iter().map(parse_feed).collect(),
        one => Ok(vec![parse_feed(one)?]),
    }
}

fn parse_feed(value: Value) -> Result<Feed, String> {
    match value {
        Value::String(name) => Ok(Feed::Output(name)),
        Value::Object(mut literal) if literal.len() == 1 => match literal.remove("values") {
            Some(Value::Array(values)) => Ok(Feed::Values(values)),
            _ => Err("literals are written `{ values: [...] }`".to_owned()),
        },
        other => {
            Err(format!("`from` takes `NAME`, `NAME.PORT` or `{{ values: [...] }}`, but this is `{other}`"))
        }
    }
}

impl JsonSchema for Connections {
    fn schema_name() -> Cow<'static, str> {
        "Connections".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let one = json_schema!({ "anyOf": [
            { "type": "string" },
            {
                "type": "object",
                "properties": { "values": { "type": "array" } },
                "required": ["values"],
                "additionalProperties": false,
            },
        ]});
        let several = json_schema!({ "anyOf": [one, { "type": "array", "items": one }] });
        json_schema!({ "anyOf": [several, { "type": "object", "additionalProperties": several }] })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_map_in_from_names_ports_unless_it_is_a_literal() {
        let output = Feed::Output("a.b".into());
        let literal = Feed::Values(vec![json!(1)]);
        assert_eq!(json!({ "values": [1] }).try_into(), Ok(Connections::First(vec![literal.clone()])));
        assert_eq!(
            json!({ "left": ["a.b", { "values": [1] }] }).try_into(),
            Ok(Connections::ByPort([("left".to_owned(), vec![output, literal])].into()))
        );
        for wrong in [json!(7), json!({ "values": "a" }), json!([["a"]])] {
            Connections::try_from(wrong).unwrap_err();
        }
    }
}
