//! Which keys a step may have where, and that the names of steps are unique.

use std::collections::HashSet;

use super::{activities, check_name};
use crate::source::invalid;
use crate::template::Misfit;
use crate::{Code, Failure, Pointer, Restart, Step, did_you_mean};

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Root,
    Child,
    When,
    Else,
}

struct Checker {
    names: HashSet<String>,
    exceptions: Vec<String>,
    in_exception: bool,
}

pub(super) fn check(root: &mut Step) -> Result<(), Misfit> {
    let exceptions = root.exceptions.keys().cloned().collect();
    let mut checker = Checker { names: HashSet::new(), exceptions, in_exception: false };
    let default_name = if holds_step_named(root, "main") { "main.0" } else { "main" };
    checker.step(root, Pointer::default(), default_name.to_owned(), Role::Root)?;
    checker.in_exception = true;
    for (name, step) in &mut root.exceptions {
        let at = Pointer::default().child("exceptions").child(name);
        if !step.name.is_empty() && step.name != *name {
            return Err((at.child("name"), invalid("an exception step is named by its key")));
        }
        step.name.clone_from(name);
        checker.step(step, at, String::new(), Role::Child)?;
    }
    Ok(())
}

impl Checker {
    fn step(&mut self, step: &mut Step, at: Pointer, default_name: String, role: Role) -> Result<(), Misfit> {
        step.at = at;
        if step.name.is_empty() {
            step.name = default_name;
        } else {
            check_name("a step", &step.name).map_err(|failure| (step.at.child("name"), failure))?;
        }
        if !self.names.insert(step.name.clone()) {
            let failure = Failure::of(Code::DuplicateName, format!("two steps are named `{}`", step.name));
            return Err((step.at.child("name"), failure));
        }
        self.keys(step, role)?;
        activities::check(step)?;

        let lists = [
            ("serial", &mut step.serial, Role::Child),
            ("parallel", &mut step.parallel, Role::Child),
            ("when", &mut step.when, Role::When),
        ];
        for (key, children, role) in lists {
            for (index, child) in children.iter_mut().flatten().enumerate() {
                self.step(
                    child,
                    step.at.child(key).child(index),
                    format!("{}.{}", step.name, index + 1),
                    role,
                )?;
            }
        }
        if let Some(otherwise) = &mut step.otherwise {
            self.step(otherwise, step.at.child("else"), format!("{}.else", step.name), Role::Else)?;
        }
        Ok(())
    }

    fn keys(&self, step: &Step, role: Role) -> Result<(), Misfit> {
        let (pipeline, serial, parallel, case) =
            (step.pipeline.is_some(), step.serial.is_some(), step.parallel.is_some(), step.case.is_some());
        let bodies = [("pipeline", pipeline), ("serial", serial), ("parallel", parallel), ("case", case)];
        let bodies: Vec<&str> = bodies.iter().filter(|(_, present)| *present).map(|(key, _)| *key).collect();
        if bodies.len() != 1 {
            let at = bodies.last().map_or_else(|| step.at.clone(), |key| step.at.child(key));
            return Err((
                at,
                invalid("a step has exactly one of `pipeline`, `serial`, `parallel` and `case`"),
            ));
        }

        let (branch, when, root) =
            (matches!(role, Role::When | Role::Else), role == Role::When, role == Role::Root);
        let (on_pipeline, on_parallel, on_when) =
            ("on a `pipeline` step", "on a `parallel` step", "in a `when`");
        let (on_case, on_root) = ("on a `case` step", "at the top of the file");
        let off_branch = "on the `case` step or on a step inside the branch, not on `when` or `else`";
        let placements = [
            ("output", step.output.is_some(), pipeline, on_pipeline),
            ("max_buffer", step.max_buffer.is_some(), pipeline, on_pipeline),
            ("retry", step.retry.is_some(), pipeline, on_pipeline),
            ("set", step.set.is_some(), pipeline, on_pipeline),
            ("concurrency", step.concurrency.is_some(), parallel, on_parallel),
            ("max_errors", step.max_errors.is_some(), parallel, on_parallel),
            ("restart", step.restart.is_some(), serial || parallel, "on a `serial` or `parallel` step"),
            ("when", step.when.is_some(), case, on_case),
            ("else", step.otherwise.is_some(), case, on_case),
            ("equals", step.equals.is_some(), when, on_when),
            ("not_equals", step.not_equals.is_some(), when, on_when),
            ("less_than", step.less_than.is_some(), when, on_when),
            ("greater_than", step.greater_than.is_some(), when, on_when),
            ("is_null", step.is_null.is_some(), when, on_when),
            ("exceptions", !step.exceptions.is_empty(), root, on_root),
            ("exclusive", step.exclusive.is_some(), root, on_root),
            ("timeout", step.timeout.is_some(), !branch, off_branch),
            ("on_error", step.on_error.is_some(), !branch, off_branch),
            ("on_error", step.on_error.is_some(), !self.in_exception, "outside `exceptions`"),
        ];
        if let Some((key, .., place)) =
            placements.iter().find(|(_, present, allowed, _)| *present && !allowed)
        {
            return Err((step.at.child(key), invalid(format!("`{key}` belongs {place}"))));
        }

        if when && step.conditions().count() != 1 {
            let message = "a `when` has exactly one of `equals`, `not_equals`, `less_than`, `greater_than` and `is_null`";
            return Err((step.at.clone(), invalid(message)));
        }
        let wrong_restart = match step.restart {
            Some(Restart::FromFailure) if parallel => Some("a parallel step restarts `failed-children`"),
            Some(Restart::FailedChildren) if serial => Some("a serial step restarts `from-failure`"),
            _ => None,
        };
        if let Some(message) = wrong_restart {
            return Err((step.at.child("restart"), invalid(format!("{message} or `all-children`"))));
        }
        match step.on_error.as_ref().and_then(|on_error| on_error.run.as_ref()) {
            Some(name) if !self.exceptions.contains(name) => {
                let failure = Failure::of(Code::UnknownStep, format!("`exceptions` has no step `{name}`"))
                    .hint(did_you_mean(name, self.exceptions.iter().map(String::as_str)));
                Err((step.at.child("on_error").child("run"), failure))
            }
            _ => Ok(()),
        }
    }
}

fn holds_step_named(step: &Step, name: &str) -> bool {
    let mut inside = step.children().chain(step.exceptions.values());
    step.exceptions.contains_key(name)
        || inside.any(|child| child.name == name || holds_step_named(child, name))
}
