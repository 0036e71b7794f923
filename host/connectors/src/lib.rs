//! The standard activities that run in the host, because they speak protocols that a guest cannot:
//! `sql-query`, `sql-load` and `deliver-to-smtp`.
//!
//! ```
//! let runtime = sluicegate_runtime::Runtime::builder().with(sluicegate_connectors::add).build()?;
//! # Ok::<(), sluicegate_runtime::Failure>(())
//! ```
//!
//! Each is a [`NativeActivity`](sluicegate_runtime::native::NativeActivity), and uses nothing of the
//! runtime that an embedder's own could not. To add one, implement that trait in a module here and list
//! it in [`add`]. The doc comments on its configuration become its schema, and so its page in the manual.

mod smtp;
mod sql;

use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_runtime::{Builder, Code, Description, Failure};

pub use self::smtp::DeliverToSmtp;
pub use self::sql::{SqlLoad, SqlQuery};

/// Adds every connector to a runtime's settings.
pub fn add(builder: Builder) -> Builder {
    builder.native(DeliverToSmtp).native(SqlQuery).native(SqlLoad)
}

/// The description of a connector whose configuration is a `Config`, without its ports.
fn describe<Config: JsonSchema>(name: &str, summary: &str) -> Description {
    Description::new(name, env!("CARGO_PKG_VERSION"), summary)
        .with_config_schema(schemars::schema_for!(Config))
}

fn invalid_config(message: impl Into<String>) -> Failure {
    Failure::of(Code::InvalidConfig, message)
}

/// One text, or a list of them.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "Texts")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl OneOrMany {
    fn as_slice(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}

impl Default for OneOrMany {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

/// The manual's page on embedding. Its samples are tested here, where all the crates that they name are at hand.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct LibraryPage;
