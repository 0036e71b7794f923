//! The checks of a workflow that need no component. Each failure comes with its place.

mod activities;
mod shape;
mod variables;

use crate::Step;
use crate::source::invalid;
use crate::template::Misfit;

/// Checks the file, and gives each step its place and, if it has none, a name.
pub(crate) fn check(root: &mut Step) -> Result<(), Misfit> {
    shape::check(root)?;
    variables::check(root)
}

/// Checks a name for `what`. Names stand in `from`, in `${…}` and in paths, so they hold no punctuation.
pub fn check_name(what: &str, name: &str) -> Result<(), crate::Failure> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
    if plain && name.trim() == name && (1..=128).contains(&name.len()) {
        return Ok(());
    }
    Err(invalid(format!("`{name}` cannot name {what}"))
        .hint("use up to 128 letters, digits, `-`, `_` and spaces"))
}
