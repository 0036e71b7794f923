//! What can be checked of a pipeline's activities without loading them.

use super::check_name;
use crate::source::invalid;
use crate::template::Misfit;
use crate::{Activity, Pointer, RUN_INPUT, Size, Step};

const LONGEST_PIPELINE: usize = 1000;
const MOST_MEMORY: Size = Size::mib(4096);
const LARGEST_BLOCK: Size = Size::mib(1024);

pub(super) fn check(step: &Step) -> Result<(), Misfit> {
    let Some(activities) = &step.pipeline else { return Ok(()) };
    let at = step.at.child("pipeline");
    if !(1..=LONGEST_PIPELINE).contains(&activities.len()) {
        return Err((at, invalid(format!("a pipeline has from 1 to {LONGEST_PIPELINE} activities"))));
    }
    activities.iter().enumerate().try_for_each(|(index, activity)| check_activity(activity, &at.child(index)))
}

pub(super) fn check_activity(activity: &Activity, at: &Pointer) -> Result<(), Misfit> {
    if let Some(name) = &activity.name {
        check_name("an activity", name).map_err(|failure| (at.child("name"), failure))?;
        if name == RUN_INPUT {
            return Err((at.child("name"), invalid("the name `input` is kept for the run's input")));
        }
    }
    let sizes = [("memory", activity.memory, MOST_MEMORY), ("max_block", activity.max_block, LARGEST_BLOCK)];
    for (key, size, most) in sizes {
        if size.is_some_and(|size| size.0 == 0 || size > most) {
            return Err((at.child(key), invalid(format!("`{key}` is more than 0 and at most {most}"))));
        }
    }
    let folders = activity.allow.read.iter().chain(&activity.allow.write);
    for (key, text) in folders.map(|folder| ("allow", folder)).chain([("use", &activity.component)]) {
        if text.contains("${") {
            let failure = invalid(format!("variables have no effect in `{key}`"))
                .hint("they work in `with` and `values`");
            return Err((at.child(key), failure));
        }
        if text.is_empty() {
            return Err((at.child(key), invalid(format!("`{key}` holds an empty path"))));
        }
    }
    Ok(())
}
