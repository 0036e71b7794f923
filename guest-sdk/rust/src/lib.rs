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

// Where to look:
//
// - The host's calls arrive in `activity` and `agent`. `ports`, `config` and `description` make the
//   author's arguments and the description.
// - Reading is in `input`, on which `lists`, `in_step` and `select` build. `content` decodes a block.
// - Writing is in `output`, and `write_buffer` decides when a batch is sent.
// - `error` says what each failure becomes in the contract.
// - `transport` is the seam between the host's pipes and those that `testing` keeps in memory.

mod activity;
mod agent;
mod batch;
mod bindings;
mod config;
mod content;
pub mod context;
mod description;
mod error;
#[cfg(feature = "http")]
pub mod http;
mod in_step;
mod input;
mod lists;
mod output;
mod place;
mod ports;
mod rejects;
mod select;
pub mod testing;
mod transport;
mod write_buffer;

pub use agent::{Agent, Entry};
pub use batch::Batch;
pub use content::{Any, Content, Json, Raw, Record};
pub use description::{Description, Needs};
pub use error::{Blame, Error, ErrorKind, Result};
pub use in_step::{InStep, in_step};
pub use input::{Input, Stretch};
pub use lists::{Item, List, Value};
pub use output::Output;
pub use place::Place;
pub use rejects::Rejects;
pub use select::{Selectable, select};
pub use sluicegate_sdk_macros::{activity, agent, config};
pub use {schemars, serde, serde_json};

/// What the attributes expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::activity::Activity;
    pub use crate::agent::ExportedAgent;
    pub use crate::bindings::activity::{self as activity_bindings, export_activity};
    pub use crate::bindings::agent::{self as agent_bindings, export_agent};
    pub use crate::config::{expect_no_config, parse_config};
    pub use crate::ports::{Port, Ports};

    /// Outside the sandbox nothing is exported, and naming this keeps the agent from being dead code.
    pub fn mark_as_used<T: ExportedAgent>() {}
}
