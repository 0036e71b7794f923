//! Change-log agents.
//!
//! An agent's daemon *walks* its feed from the newest page back to what it knows, and queues what
//! is new on disk. It then delivers the queue, oldest first, before it walks again.

mod atom;
mod change;
mod consumer;
mod daemon;
mod deliver;
mod fetch;
mod ledger;
mod position;
mod status;
mod walk;

pub use daemon::AgentOptions;
pub use status::{AgentStatus, FailedEntry};
