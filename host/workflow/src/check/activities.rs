//! What can be checked of a pipeline's activities without loading them.

use super::check_name;
use crate::mistake::{Mistake, invalid};
use crate::{Activity, Pointer, RUN_INPUT, Size, Step};

const LONGEST_PIPELINE: usize = 1000;
const MOST_MEMORY: Size = Size::mib(4096);
const LARGEST_BLOCK: Size = Size::mib(1024);

/// Checks the step's pipeline, if it has one.
pub(super) fn check_pipeline(step: &Step) -> Result<(), Mistake> {
    let Some(activities) = &step.pipeline else { return Ok(()) };
    let at = step.at.child("pipeline");
    if !(1..=LONGEST_PIPELINE).contains(&activities.len()) {
        return Err(Mistake::invalid(at, format!("a pipeline has from 1 to {LONGEST_PIPELINE} activities")));
    }
    for (index, activity) in activities.iter().enumerate() {
        check_activity(activity, &at.child(index))?;
    }
    Ok(())
}

pub(super) fn check_activity(activity: &Activity, at: &Pointer) -> Result<(), Mistake> {
    if let Some(name) = &activity.name {
        check_name("an activity", name).map_err(|failure| Mistake::new(at.child("name"), failure))?;
        if name == RUN_INPUT {
            return Err(Mistake::invalid(at.child("name"), "the name `input` is kept for the run's input"));
        }
    }
    check_size(at, "memory", activity.memory, MOST_MEMORY)?;
    check_size(at, "max_block", activity.max_block, LARGEST_BLOCK)?;
    for folder in activity.allow.read.iter().chain(&activity.allow.write) {
        check_path(at, "allow", folder)?;
    }
    check_path(at, "use", &activity.component)
}

fn check_size(activity: &Pointer, key: &str, size: Option<Size>, most: Size) -> Result<(), Mistake> {
    if size.is_some_and(|size| size == Size(0) || size > most) {
        let message = format!("`{key}` is more than 0 and at most {most}");
        return Err(Mistake::invalid(activity.child(key), message));
    }
    Ok(())
}

/// What runs and what it may reach are fixed by the file, so these paths take no variables.
fn check_path(activity: &Pointer, key: &str, path: &str) -> Result<(), Mistake> {
    if path.contains("${") {
        let failure =
            invalid(format!("variables have no effect in `{key}`")).hint("they work in `with` and `values`");
        return Err(Mistake::new(activity.child(key), failure));
    }
    if path.is_empty() {
        return Err(Mistake::invalid(activity.child(key), format!("`{key}` holds an empty path")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::check::tests::mistake_in;

    #[test]
    fn names_limits_and_paths_are_checked_without_the_component() {
        for (keys, expected) in [
            ("name: input", "name: the name `input` is kept for the run's input"),
            ("memory: 5GiB", "memory: `memory` is more than 0 and at most 4 GiB"),
            ("max_block: 0", "max_block: `max_block` is more than 0 and at most 1 GiB"),
            ("allow: { read: '${folder}' }", "allow: variables have no effect in `allow`"),
            ("allow: { write: [''] }", "allow: `allow` holds an empty path"),
        ] {
            assert_eq!(
                mistake_in(&format!("pipeline: [{{ use: x, {keys} }}]")),
                format!("/pipeline/0/{expected}")
            );
        }
    }
}
