//! The walk that gives each step its pointer and a unique name, and checks it on the way.
//!
//! A step without a name is named after its position: `main`, `main.2`, `main.2.else`. A written
//! name cannot hold a dot, so it never clashes with a child's. Records are stored under these names.

use std::collections::HashSet;

use super::keys::{self, Position, Role};
use super::{activities, check_name};
use crate::mistake::Mistake;
use crate::{Code, Failure, Pointer, Step, did_you_mean};

pub(super) fn name_and_check(root: &mut Step) -> Result<(), Mistake> {
    let mut walk = Walk {
        names_taken: HashSet::new(),
        exception_names: root.exceptions.keys().cloned().collect(),
        in_exception: false,
    };
    let default_name = if has_step_named(root, "main") { "main.0" } else { "main" };
    walk.visit(root, Pointer::default(), default_name.to_owned(), Role::Root)?;

    walk.in_exception = true;
    for (key, step) in &mut root.exceptions {
        let at = Pointer::default().child("exceptions").child(key);
        if !step.name.is_empty() && step.name != *key {
            return Err(Mistake::invalid(at.child("name"), "an exception step is named by its key"));
        }
        step.name.clone_from(key);
        walk.visit(step, at, String::new(), Role::Child)?;
    }
    Ok(())
}

struct Walk {
    names_taken: HashSet<String>,
    exception_names: Vec<String>,
    in_exception: bool,
}

impl Walk {
    fn visit(
        &mut self,
        step: &mut Step,
        at: Pointer,
        default_name: String,
        role: Role,
    ) -> Result<(), Mistake> {
        step.at = at;
        self.take_name(step, default_name)?;
        keys::check(step, Position { role, in_exception: self.in_exception })?;
        self.check_on_error(step)?;
        activities::check_pipeline(step)?;
        self.visit_children(step)
    }

    /// Visits the same steps as [`Step::children`], each with the key that it is written under.
    fn visit_children(&mut self, step: &mut Step) -> Result<(), Mistake> {
        let lists = [
            ("serial", &mut step.serial, Role::Child),
            ("parallel", &mut step.parallel, Role::Child),
            ("when", &mut step.when, Role::When),
        ];
        for (key, children, role) in lists {
            for (index, child) in children.iter_mut().flatten().enumerate() {
                let default_name = format!("{}.{}", step.name, index + 1);
                self.visit(child, step.at.child(key).child(index), default_name, role)?;
            }
        }
        if let Some(otherwise) = &mut step.otherwise {
            self.visit(otherwise, step.at.child("else"), format!("{}.else", step.name), Role::Else)?;
        }
        Ok(())
    }

    fn take_name(&mut self, step: &mut Step, default_name: String) -> Result<(), Mistake> {
        if step.name.is_empty() {
            step.name = default_name;
        } else {
            check_name("a step", &step.name)
                .map_err(|failure| Mistake::new(step.at.child("name"), failure))?;
        }
        if !self.names_taken.insert(step.name.clone()) {
            let failure = Failure::of(Code::DuplicateName, format!("two steps are named `{}`", step.name));
            return Err(Mistake::new(step.at.child("name"), failure));
        }
        Ok(())
    }

    fn check_on_error(&self, step: &Step) -> Result<(), Mistake> {
        if let Some(on_error) = &step.on_error
            && let Some(name) = &on_error.run
            && !self.exception_names.contains(name)
        {
            let failure = Failure::of(Code::UnknownStep, format!("`exceptions` has no step `{name}`"))
                .hint(did_you_mean(name, self.exception_names.iter().map(String::as_str)));
            return Err(Mistake::new(step.at.child("on_error").child("run"), failure));
        }
        Ok(())
    }
}

/// Whether any step inside `step`, at any depth, has this name.
fn has_step_named(step: &Step, name: &str) -> bool {
    let mut inside = step.children().chain(step.exceptions.values());
    step.exceptions.contains_key(name)
        || inside.any(|inner| inner.name == name || has_step_named(inner, name))
}

#[cfg(test)]
mod tests {
    use crate::check::tests::{check, mistake_in};

    #[test]
    fn a_step_without_a_name_is_named_after_its_position() {
        let root = check("serial: [{ serial: [] }, { case: run.id, else: { serial: [] } }]").unwrap();
        let branch = root.children().last().unwrap().children().next().unwrap();
        assert_eq!(branch.name, "main.2.else");
        assert_eq!(branch.at.as_str(), "/serial/1/else");

        assert_eq!(check("serial: [{ name: main, serial: [] }]").unwrap().name, "main.0");
    }

    #[test]
    fn exception_steps_share_the_names_of_the_file_and_must_exist() {
        assert_eq!(
            mistake_in("{ serial: [{ name: a, serial: [] }], exceptions: { a: { serial: [] } } }"),
            "/exceptions/a/name: two steps are named `a`"
        );
        assert_eq!(
            mistake_in("{ serial: [], on_error: { run: alert } }"),
            "/on_error/run: `exceptions` has no step `alert`"
        );
    }
}
