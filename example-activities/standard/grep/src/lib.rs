//! The standard activity `grep`.

use regex::{Regex, RegexBuilder};
use sluicegate_sdk::{Blame, Description, Input, Output, Result, activity, config};

#[config]
struct Config {
    /// A regular expression, in the syntax of Rust's regex crate.
    pattern: String,
    /// Take the pattern as plain text.
    #[serde(default)]
    fixed: bool,
    /// Ignore the difference between upper and lower case.
    #[serde(default)]
    ignore_case: bool,
    /// Keep the records that do not match.
    #[serde(default)]
    invert: bool,
}

impl Config {
    fn regex(&self) -> Result<Regex> {
        let pattern = if self.fixed { regex::escape(&self.pattern) } else { self.pattern.clone() };
        RegexBuilder::new(&pattern).case_insensitive(self.ignore_case).build().or_user("invalid-config")
    }
}

fn fit(config: &Config, _: &mut Description) -> Result {
    config.regex().map(drop)
}

/// Keeps the records that match a pattern.
#[activity(describe = fit)]
fn grep(
    config: Config,
    /// The records.
    mut input: Input<str>,
    /// Those that are kept.
    mut output: Output<str>,
) -> Result {
    let regex = config.regex()?;
    while let Some(record) = input.read()? {
        if regex.is_match(record) != config.invert {
            output.write(record)?;
        }
    }
    Ok(())
}
