//! The rules of a plan, as a pure reducer: a [`State`] and an [`Event`] give [`Command`]s.
//!
//! There is no I/O and no clock here. A driver carries the commands out and feeds back what
//! happens, so every driver follows the same rules. `reducer/mod.rs` describes a step's life, and is
//! the place to start reading.
//!
//! ```
//! use sluicegate_plan::{Command, Event, Plan, Start};
//! use sluicegate_workflow::Workflow;
//!
//! let workflow = Workflow::parse("serial: [{ name: only, pipeline: [{ use: x }] }]")?;
//! let plan = Plan::new(&workflow, Start::default());
//! let mut state = plan.state(Default::default());
//! let commands = plan.reduce(&mut state, Event::Begin);
//! assert!(matches!(commands.last(), Some(Command::Run(_))));
//! # Ok::<(), sluicegate_workflow::Failure>(())
//! ```

mod backoff;
mod condition;
mod messages;
mod plan;
mod record;
mod reducer;
mod restart;
mod state;
#[cfg(test)]
mod testing;
mod variables;

pub use backoff::backoff;
pub use messages::{Command, End, Event, Outcome, StopMode};
pub use plan::{Plan, Start};
pub use record::{Record, StepStatus};
pub use state::{State, StepId};
