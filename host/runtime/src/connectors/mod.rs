//! Standard activities that run in the host, because they speak protocols that a guest cannot.
//!
//! To the rest of the runtime each is a component, with the same pipes, grants and supervisor.

mod job;
mod smtp;
mod sql;
mod stash;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sluicegate_workflow::{Code, Failure, Grants};

pub(crate) use self::job::{Job, Stop};
pub use self::stash::{Data, Stash};
use crate::budget::Demand;
use crate::{Arity, Content, Description, Port, Wasm};

/// What stands for a connector wherever components are stored as bytes. Its name follows.
const MARKER: &str = "sluicegate connector ";

pub(crate) static ALL: [Connector; 5] = [smtp::CONNECTOR, sql::QUERY, sql::LOAD, stash::PUT, stash::GET];

/// A name, a summary, the content and the arity.
type PortSpec = (&'static str, &'static str, Content, Arity);

pub(crate) struct Connector {
    pub(crate) name: &'static str,
    summary: &'static str,
    inputs: &'static [PortSpec],
    outputs: &'static [PortSpec],
    schema: fn() -> schemars::Schema,
    /// Checks a configuration, and says what it must be granted.
    needs: fn(&str) -> Result<Grants, Failure>,
    pub(crate) run: for<'a> fn(&'a str, &'a Job) -> BoxFuture<'a, Result<(), Stop>>,
}

impl Connector {
    pub(crate) const DEMAND: Demand = Demand { instances: 0, memory: 16 << 20 };

    pub(crate) fn marker(&self) -> Vec<u8> {
        [MARKER, self.name].concat().into()
    }

    pub(crate) fn of(wasm: &Wasm) -> Option<&'static Self> {
        let name = wasm.bytes().strip_prefix(MARKER.as_bytes())?;
        ALL.iter().find(|connector| connector.name.as_bytes() == name)
    }

    pub(crate) fn describe(&self, config: Option<&str>) -> Result<Description, Failure> {
        let port = |&(name, summary, content, arity): &PortSpec| Port {
            name: name.to_owned(),
            summary: summary.to_owned(),
            content,
            arity,
        };
        Ok(Description {
            name: self.name.to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            summary: self.summary.to_owned(),
            config_schema: Some((self.schema)().to_value()),
            inputs: self.inputs.iter().map(port).collect(),
            outputs: self.outputs.iter().map(port).collect(),
            needs: crate::Needs {
                grants: config.map(self.needs).transpose()?.unwrap_or_default(),
                memory: None,
            },
        })
    }
}

fn invalid(message: impl Into<String>) -> Failure {
    Failure::of(Code::InvalidConfig, message)
}

fn parse<T: DeserializeOwned>(config: &str) -> Result<T, Failure> {
    serde_json::from_str(config).map_err(|error| invalid(error.to_string()))
}

/// One text, or a list of them.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Default for Texts {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl std::ops::Deref for Texts {
    type Target = [String];

    fn deref(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}
