//! What an activity can learn from the host and tell it.
//!
//! Under `cargo test` there is no host: logs go to standard error, and secrets are those that
//! [`testing::set_secret`] was given.

use std::fmt::Display;

use crate::bindings::context as host;
use crate::{Error, Result, testing};

const SANDBOXED: bool = cfg!(target_family = "wasm");

fn log(level: host::Level, message: impl Display) {
    if SANDBOXED { host::log(level, &message.to_string()) } else { eprintln!("{message}") }
}

/// Logs a detail that is hidden unless it is asked for.
pub fn debug(message: impl Display) {
    log(host::Level::Debug, message);
}

/// Logs a message.
pub fn info(message: impl Display) {
    log(host::Level::Info, message);
}

/// Logs a warning.
pub fn warn(message: impl Display) {
    log(host::Level::Warn, message);
}

/// Logs an error. It does not fail the activity.
pub fn error(message: impl Display) {
    log(host::Level::Error, message);
}

/// Reports how far the work is, in any unit.
pub fn progress(done: u64, total: Option<u64>) {
    if SANDBOXED {
        host::progress(done, total);
    }
}

/// The value of a secret. One that was not granted is a user error.
pub fn secret(name: &str) -> Result<String> {
    let value = if SANDBOXED { host::secret(name) } else { testing::secret(name) };
    value.ok_or_else(|| Error::user("not-granted", format_args!("the secret `{name}` is not granted")))
}

/// Counts from 1, across retries and restarts.
pub fn attempt() -> u32 {
    if SANDBOXED { host::attempt() } else { 1 }
}

/// The same for every attempt at one piece of work, and different for any other.
pub fn idempotency_key() -> String {
    if SANDBOXED { host::idempotency_key() } else { "test".to_owned() }
}
