//! What a component says about itself, once it has been checked.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_workflow::{Code, Failure, Grants, Size, check_name};

use crate::limits;
use crate::sandbox::bindings::manifest;

/// A component's account of itself. Its texts are the guest's: see [`printable`](crate::printable).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Description {
    /// Its name in a pipeline, unless it is given another.
    pub name: String,
    /// Its own version.
    pub version: String,
    /// What it does.
    pub summary: String,
    /// The JSON Schema of its configuration.
    pub config_schema: Option<Value>,
    /// Its inputs, in order.
    pub inputs: Vec<Port>,
    /// Its outputs, in order.
    pub outputs: Vec<Port>,
    /// What it asks for.
    pub needs: Needs,
}

/// An input or an output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Port {
    /// Its name in `from`.
    pub name: String,
    /// What it carries.
    pub summary: String,
    /// What its blocks hold.
    pub content: Content,
    /// How many pipes it takes.
    pub arity: Arity,
}

/// What a port's blocks hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// Bytes, cut anywhere.
    Bytes,
    /// One UTF-8 record a block.
    Text,
    /// One JSON value a block.
    Json,
    /// On an input, anything. On an output, whatever the first `any` input receives.
    Any,
}

/// How many pipes a port takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Arity {
    /// Exactly one.
    One,
    /// One or none.
    Optional,
    /// Any number.
    Many,
}

/// What a component asks for. It grants nothing.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Needs {
    /// Folders, origins and secrets.
    #[serde(flatten)]
    pub grants: Grants,
    /// The memory limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory: Option<Size>,
}

impl Description {
    /// The description of a native activity that has no ports and no configuration yet.
    pub fn new(name: &str, version: &str, summary: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            summary: summary.to_owned(),
            ..Self::default()
        }
    }

    /// Adds an input. The first is the one that reads from the activity before, unless `from` says otherwise.
    #[must_use]
    pub fn with_input(mut self, port: Port) -> Self {
        self.inputs.push(port);
        self
    }

    /// Adds an output. The first is the one that the next activity reads, unless its `from` says otherwise.
    #[must_use]
    pub fn with_output(mut self, port: Port) -> Self {
        self.outputs.push(port);
        self
    }

    /// Sets the JSON Schema that each `with` is checked against.
    #[must_use]
    pub fn with_config_schema(self, schema: impl Into<Value>) -> Self {
        Self { config_schema: Some(schema.into()), ..self }
    }
}

impl Port {
    /// A port that takes exactly one pipe.
    pub fn new(name: &str, content: Content, summary: &str) -> Self {
        Self { name: name.to_owned(), summary: summary.to_owned(), content, arity: Arity::One }
    }

    /// Sets how many pipes it takes.
    #[must_use]
    pub fn with_arity(self, arity: Arity) -> Self {
        Self { arity, ..self }
    }
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Arity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl TryFrom<manifest::Description> for Description {
    type Error = Failure;

    fn try_from(given: manifest::Description) -> Result<Self, Failure> {
        let invalid = |why: String| Failure::of(Code::InvalidDescription, format!("its description {why}"));
        let ports = || given.inputs.iter().chain(&given.outputs);
        let texts = [&given.name, &given.version, &given.summary]
            .into_iter()
            .chain(&given.config_schema)
            .chain(&given.extra);
        let size: usize =
            texts.chain(ports().flat_map(|port| [&port.name, &port.summary])).map(String::len).sum();
        if size > limits::DESCRIPTION.bytes() || ports().count() > limits::PORTS {
            return Err(invalid(format!(
                "has more than {} of text or {} ports",
                limits::DESCRIPTION,
                limits::PORTS
            )));
        }
        for name in [&given.name].into_iter().chain(ports().map(|port| &port.name)) {
            check_name("an activity or a port", name)
                .map_err(|wrong| invalid(format!("is wrong: {}", wrong.message)))?;
        }
        for ports in [&given.inputs, &given.outputs] {
            let mut seen = HashSet::new();
            if let Some(twice) = ports.iter().find(|port| !seen.insert(&port.name)) {
                return Err(invalid(format!("has two ports named `{}`", twice.name)));
            }
        }
        let config_schema = given.config_schema.as_deref().map(serde_json::from_str).transpose();
        let needs = given.extra.as_deref().map(Needs::parse).transpose();
        Ok(Self {
            config_schema: config_schema
                .map_err(|error| invalid("has a schema that is not JSON".into()).because(&error))?,
            needs: needs
                .map_err(|error| invalid("has an `extra` that is wrong".into()).because(&error))?
                .unwrap_or_default(),
            name: given.name,
            version: given.version,
            summary: given.summary,
            inputs: given.inputs.into_iter().map(Port::from).collect(),
            outputs: given.outputs.into_iter().map(Port::from).collect(),
        })
    }
}

impl Needs {
    /// Reads `extra`, whose unknown keys are ignored at both levels.
    fn parse(extra: &str) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Extra {
            needs: Option<serde_json::Map<String, Value>>,
        }
        let mut needs = serde_json::from_str::<Extra>(extra)?.needs.unwrap_or_default();
        let memory = serde_json::from_value(needs.remove("memory").unwrap_or_default())?;
        needs.retain(|key, _| ["read", "write", "net", "secrets"].contains(&key.as_str()));
        Ok(Self { grants: serde_json::from_value(needs.into())?, memory })
    }
}

impl From<manifest::Port> for Port {
    fn from(port: manifest::Port) -> Self {
        let content = match port.content {
            manifest::Content::Bytes => Content::Bytes,
            manifest::Content::Text => Content::Text,
            manifest::Content::Json => Content::Json,
            manifest::Content::Any => Content::Any,
        };
        let arity = match port.arity {
            manifest::Arity::One => Arity::One,
            manifest::Arity::Optional => Arity::Optional,
            manifest::Arity::Many => Arity::Many,
        };
        Self { name: port.name, summary: port.summary, content, arity }
    }
}
