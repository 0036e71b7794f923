//! Change-log agents.
//!
//! An agent's daemon *walks* its feed from the newest page back to what it knows, and queues what
//! is new on disk. It then delivers the queue, oldest first, before it walks again.

mod atom;
mod consumer;
mod daemon;
mod deliver;
mod fetch;
mod standing;
mod walk;

pub use daemon::AgentOptions;
