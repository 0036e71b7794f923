//! End-to-end tests: the real binary and the real library, running real components.

mod agent_feeds;
mod agents;
mod command_line;
mod csv;
mod docs;
mod drivers;
mod durability;
mod errors;
mod files;
mod hosting;
mod library;
mod loading;
mod mail;
mod network;
mod notification;
mod orders;
mod perform;
mod pipes;
mod plans;
mod records;
mod refusals;
mod registry;
mod released_store;
mod restarts;
mod sandbox;
mod secrets;
mod sql;
mod standard;
mod support;
mod temporal;

/// How long a test waits for one thing before it fails. It only turns a hang into a failure, and is
/// enough for a loaded machine with two cores. Building the test guests has no limit.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(120);
