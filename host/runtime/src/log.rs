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
    if !text.contains(is_unsafe_to_show) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if is_unsafe_to_show(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

fn is_unsafe_to_show(character: char) -> bool {
    match character {
        '\n' | '\t' => false,
        // These change the direction in which text is laid out.
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => true,
        _ => character.is_control(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_terminal_would_act_on_is_escaped() {
        assert!(matches!(printable("é\tb\n"), Cow::Borrowed(_)));
        assert_eq!(printable("\x1b[2J\r\n\r\u{202e}"), "\\u{1b}[2J\n\\r\\u{202e}");
    }
}
