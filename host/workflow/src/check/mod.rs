//! The checks of a workflow that need no component.
//!
//! The parser accepts any key of a step on any step. What is allowed where is decided here, in two
//! walks over the file. The first, in `steps.rs`, gives each step its pointer and its name, and
//! checks its keys (`keys.rs`) and its activities (`activities.rs`). The second, in `variables.rs`,
//! relies on that, and checks that each variable and secret is one that the step can have.
//!
//! Checking stops at the first [`Mistake`]. Disabled steps are checked like any other. Ports and
//! configurations depend on the components, so the runtime checks those.

mod activities;
mod keys;
mod steps;
mod variables;

use crate::mistake::{Mistake, invalid};
use crate::{Activity, Failure, Pointer, Step};

const LONGEST_NAME: usize = 128;

/// Checks the file, and gives each step its pointer and, if it has none, a name.
/// `extra_variables` names the variables that exist besides the usual ones.
pub(crate) fn check_workflow(root: &mut Step, extra_variables: &[&str]) -> Result<(), Mistake> {
    steps::name_and_check(root)?;
    variables::check_workflow(root, extra_variables)
}

/// Checks an activity whose keys are at the top of a file, where there are no variables.
pub(crate) fn check_lone_activity(activity: &Activity) -> Result<(), Mistake> {
    let top = Pointer::default();
    activities::check_activity(activity, &top)?;
    variables::check_activity(activity, &top, &variables::Scope::new())
}

/// Checks a name for `what`, such as "a step". Names stand in `from`, in `${…}` and in paths, so they
/// hold no punctuation.
pub fn check_name(what: &str, name: &str) -> Result<(), Failure> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || "-_ ".contains(c));
    if is_plain && name.trim() == name && (1..=LONGEST_NAME).contains(&name.len()) {
        return Ok(());
    }
    Err(invalid(format!("`{name}` cannot name {what}"))
        .hint(format!("use up to {LONGEST_NAME} letters, digits, `-`, `_` and spaces")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    pub(super) fn check(yaml: &str) -> Result<Step, Mistake> {
        let mut root = Source::inline(yaml).parse().unwrap();
        check_workflow(&mut root, &[])?;
        Ok(root)
    }

    /// The first mistake in a file, as `POINTER: MESSAGE`.
    pub(super) fn mistake_in(yaml: &str) -> String {
        let mistake = check(yaml).unwrap_err();
        format!("{}: {}", mistake.at.as_str(), mistake.failure.message)
    }

    #[test]
    fn a_name_has_no_punctuation_and_no_space_at_its_ends() {
        check_name("a step", "Load März_2-b").unwrap();
        for name in ["", " a", "a.b", "a/b", "a@b", &"x".repeat(129)] {
            check_name("a step", name).unwrap_err();
        }
    }
}
