//! What guests log or print, and making their text safe to show.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Hidden unless asked for.
    Debug,
    /// Also what a guest prints to standard output or standard error.
    Info,
    /// Also each access that the sandbox denied.
    Warn,
    /// It does not by itself fail the activity.
    Error,
}

/// One line from a guest. Its secrets are hidden, and it is [`printable`].
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LogLine {
    /// The activity or agent that it came from.
    pub activity: String,
    /// How much it matters.
    pub level: Level,
    /// The text.
    pub message: String,
}

/// Receives log lines. It is called on the guest's thread, so it should not block.
pub type Logger = Arc<dyn Fn(LogLine) + Send + Sync>;

pub(crate) fn to_tracing(LogLine { activity, level, message }: LogLine) {
    match level {
        Level::Debug => tracing::debug!(activity, "{message}"),
        Level::Info => tracing::info!(activity, "{message}"),
        Level::Warn => tracing::warn!(activity, "{message}"),
        Level::Error => tracing::error!(activity, "{message}"),
    }
}

/// The text with every character that a terminal would act on written as an escape, except line
/// feeds and tabs. Pass any text of a report through this before showing it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let acts = |c: char| (c.is_control() && c != '\n' && c != '\t') || reorders(c);
    if !text.contains(acts) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if acts(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown.into()
}
