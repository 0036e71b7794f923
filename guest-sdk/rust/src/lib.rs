//! Write Sluicegate activities and [agents](Agent) in Rust.
//!
//! ```
//! use sluicegate_sdk::{Input, Output, Result, activity};
//!
//! /// Upper-cases each line.
//! #[activity]
//! fn upper(mut input: Input<str>, mut output: Output<str>) -> Result {
//!     while let Some(line) = input.read()? {
//!         output.write(&line.to_uppercase())?;
//!     }
//!     Ok(())
//! }
//! ```
//!
//! The parameters are the activity's ports: [`Input`] and [`Output`] of `str`, `[u8]`, [`Json`]
//! or [`Any`]. A port in an `Option` is optional, and one in a `Vec` takes many pipes. A parameter
//! named `config` is the [configuration](macro@config). The function stays an ordinary one, which
//! [`testing`] lets `cargo test` call.
//!
//! Blocks are batched for you, and `?` does the right thing with every pipe error.

mod agent;
mod bindings;
mod content;
pub mod context;
mod describe;
mod error;
mod export;
#[cfg(feature = "http")]
pub mod http;
mod input;
mod lists;
mod outbox;
mod output;
mod rejects;
mod select;
pub mod testing;
mod transport;

pub use agent::{Agent, Entry};
pub use content::{Any, Content, Json, Place, Raw, Record};
pub use describe::{Description, Needs};
pub use error::{Blame, Error, ErrorKind, Result};
pub use input::{Batch, Input, Item, Stretch};
pub use lists::{InStep, List, Value, in_step};
pub use output::Output;
pub use rejects::Rejects;
pub use select::{Selectable, select};
pub use sluicegate_sdk_macros::{activity, agent, config};
pub use {schemars, serde, serde_json};

/// What the attributes expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::agent::ExportedAgent;
    pub use crate::bindings::activity::{self as activity_bindings, export_activity};
    pub use crate::bindings::agent::{self as agent_bindings, export_agent};

    /// Outside the sandbox nothing is exported, and this keeps the agent from being dead code.
    pub fn keep<T: ExportedAgent>() {}

    pub use crate::export::{Activity, Port, Ports, no_config, parse_config};
}
