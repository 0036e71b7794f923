//! Comparing what an activity is granted with what it says that it needs.

use sluicegate_workflow::{Activity, Code, Failure};

use crate::{Component, Description, limits};

/// What an activity asks for and is not given.
pub(crate) fn unmet_need(activity: &Activity, description: &Description) -> Option<Failure> {
    let mut unmet = Vec::new();
    let grants = activity.allow.lacking(&description.needs.grants);
    if !grants.is_empty() {
        unmet.push(format!("`{grants}`"));
    }
    if let Some(needed) = description.needs.memory
        && needed > activity.memory.unwrap_or(limits::MEMORY)
    {
        unmet.push(format!("`memory: {needed}`"));
    }
    if unmet.is_empty() {
        return None;
    }
    Some(Failure::of(Code::UnmetNeed, format!("it needs {}", unmet.join(" and "))))
}

/// What to tell the user when the activity fails. A guest's own C library refuses a path that is
/// in no granted folder, so the host never sees that denial and can only list what was granted.
pub(crate) fn failure_hints(
    activity: &Activity,
    component: &Component,
    unmet: Option<&Failure>,
) -> Vec<String> {
    let imports = |prefix: &str| component.imports().iter().any(|name| name.starts_with(prefix));
    match unmet {
        Some(unmet) => vec![unmet.message.clone()],
        // The standard activities say by themselves when a path is not granted.
        None if component.digest().is_standard() => Vec::new(),
        None if !imports("wasi:filesystem/") && !imports("wasi:sockets/") => Vec::new(),
        None if activity.allow.is_empty() => vec!["it was granted no folders, origins or secrets".to_owned()],
        None => vec![format!("it was granted only `{}`", activity.allow)],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn a_need_is_unmet_until_the_workflow_gives_it() {
        let mut description = Description::default();
        description.needs.memory = Some(Size::mib(512));
        description.needs.grants.read.push("data".into());
        let mut activity = Activity::default();
        let message = unmet_need(&activity, &description).unwrap().message.clone();
        assert!(message.contains("data") && message.contains(" and `memory: "), "{message}");

        activity.memory = Some(Size::mib(512));
        activity.allow.write.push("data".into());
        assert!(unmet_need(&activity, &description).is_none());
    }
}
