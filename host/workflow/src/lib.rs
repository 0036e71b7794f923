//! The workflow file: its types, its parser and every check that needs no component.
//!
//! ```
//! use sluicegate_workflow::Workflow;
//!
//! let workflow = Workflow::parse("pipeline: [{ use: ./upper.wasm, timeout: 30s }]")?;
//! assert!(!workflow.is_plan());
//! # Ok::<(), sluicegate_workflow::Failure>(())
//! ```
//!
//! A [`Source`] is the text of a file. It is parsed into a tree of [`Step`]s, from YAML or JSON by
//! serde and from XML by `perform.rs`. The checks in `check/` then make that tree a [`Workflow`], so
//! whoever holds one can rely on its shape, its names and its variables. An [`Agent`] is made from its
//! file in the same way. `step.rs` says where a new kind of step goes.
//!
//! [`Failure`], the one error type of the host, is here too, since every other crate depends on this one.

mod activity;
mod agent;
mod check;
mod code;
mod failure;
mod given;
mod grants;
mod mistake;
mod perform;
mod source;
mod step;
mod suggest;
pub mod template;
mod units;
mod workflow;

pub use activity::{Activity, Connections, Feed, RUN_INPUT};
pub use agent::{Agent, AgentConsumer, AgentFile, Auth, Beginning, Credential};
pub use check::check_name;
pub use code::{Code, CodeInfo, Topic};
pub use failure::{ErrorKind, Facts, Failure, Location};
pub use grants::{Destination, Grants, Origin};
pub use mistake::Mistake;
pub use source::{Pointer, Source};
pub use step::{Body, Condition, Exclusive, OnError, Restart, Retry, Step, Then, Variables};
pub use suggest::did_you_mean;
pub use units::{Size, Span};
pub use workflow::Workflow;
