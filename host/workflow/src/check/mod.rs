//! The checks of a workflow that need no component. Each failure comes with its place.

mod activities;
mod shape;
mod variables;

use crate::source::invalid;
use crate::template::Misfit;
use crate::{Activity, Pointer, Step};

/// Checks the file, and gives each step its place and, if it has none, a name.
/// `provided` names the variables that exist besides the usual ones.
pub(crate) fn check(root: &mut Step, provided: &[&str]) -> Result<(), Misfit> {
    shape::check(root)?;
    variables::check(root, provided)
}

/// Checks an activity whose keys are at the top of a file, where there are no variables.
pub(crate) fn check_alone(activity: &Activity) -> Result<(), Misfit> {
    activities::check_activity(activity, &Pointer::default())?;
    variables::check_activity(activity, &Pointer::default(), &Default::default())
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
