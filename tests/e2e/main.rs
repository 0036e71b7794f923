//! End-to-end tests: the real binary and the real library, running real components.

mod command_line;
mod errors;
mod files;
mod library;
mod loading;
mod network;
mod notification;
mod pipes;
mod refusals;
mod sandbox;
mod secrets;
mod support;
