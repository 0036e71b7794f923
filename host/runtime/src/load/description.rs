//! What a component says about itself, once it has been checked.

use std::fmt;

use serde::Serialize;
use serde_json::Value;
use sluicegate_workflow::{Grants, Size};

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
