//! End-to-end tests: the real binary and the real library, running real components.

mod agent_feeds;
mod agents;
mod command_line;
mod csv;
mod durability;
mod errors;
mod files;
mod library;
mod loading;
mod mail;
mod network;
mod notification;
mod orders;
mod perform;
mod pipes;
mod plans;
mod refusals;
mod registry;
mod restarts;
mod sandbox;
mod secrets;
mod sql;
mod standard;
mod support;
