//! The workflow file: its types, its parser and every check that needs no component.
//!
//! ```
//! use sluicegate_workflow::Workflow;
//!
//! let workflow = Workflow::parse("pipeline: [{ use: ./upper.wasm, timeout: 30s }]")?;
//! assert!(!workflow.is_plan());
//! # Ok::<(), sluicegate_workflow::Failure>(())
//! ```

mod activity;
mod agent;
mod check;
mod code;
mod failure;
mod grants;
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
pub use source::{Pointer, Source};
pub use step::{Body, Condition, Exclusive, OnError, Restart, Retry, Step, Then, Variables};
pub use suggest::did_you_mean;
pub use units::{Size, Span};
pub use workflow::Workflow;
