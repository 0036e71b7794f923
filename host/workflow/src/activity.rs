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
    /// Its `with`, and each list of `values`.
    pub(crate) fn templates(&self) -> impl Iterator<Item = Value> {
        let feeds = self.from.iter().flat_map(Connections::feeds);
        let literals = feeds.filter_map(|feed| {
            if let Feed::Values(values) = feed { Some(values.clone().into()) } else { None }
        });
        self.with.clone().map(Value::from).into_iter().chain(literals)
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

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::Object(ports) if !(ports.len() == 1 && ports.contains_key("values")) => {
                let ports = ports.into_iter().map(|(port, value)| Ok((port, feeds(value)?)));
                ports.collect::<Result<_, String>>().map(Self::ByPort)
            }
            other => feeds(other).map(Self::First),
        }
    }
}

fn feeds(value: Value) -> Result<Vec<Feed>, String> {
    let feed = |value: Value| match value {
        Value::String(name) => Ok(Feed::Output(name)),
        Value::Object(mut literal) if literal.len() == 1 => match literal.remove("values") {
            Some(Value::Array(values)) => Ok(Feed::Values(values)),
            _ => Err("literals are written `{ values: [...] }`".to_owned()),
        },
        other => {
            Err(format!("`from` takes `NAME`, `NAME.PORT` or `{{ values: [...] }}`, but this is `{other}`"))
        }
    };
    match value {
        Value::Array(items) => items.into_iter().map(feed).collect(),
        one => feed(one).map(|feed| vec![feed]),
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
