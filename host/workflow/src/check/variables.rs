//! Checks that every variable and secret which a step uses is one that it can have.
//!
//! The walk keeps the names that are in scope. A step sees what is declared on it and above it, and
//! what an earlier child of a serial step around it may have `set`. The plan's reducer follows the
//! same rule with values. A name that passes here can still turn out to have no value, for instance
//! if the step that sets it is in a branch that is not chosen, and that fails the step at run time.

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::check_name;
use crate::mistake::Mistake;
use crate::template::{Lookup, expand};
use crate::{Activity, Body, Code, Failure, Grants, Pointer, Step, did_you_mean};

const BUILT_IN: [&str; 2] = ["run.id", "run.date"];
const IN_EXCEPTIONS: [&str; 4] = ["error.kind", "error.code", "error.message", "error.step"];

/// The names that a step can see. Names are only ever added at the end, or cut from it.
pub(super) type Scope<'a> = IndexSet<&'a str>;

pub(super) fn check_workflow(root: &Step, extra_variables: &[&str]) -> Result<(), Mistake> {
    let mut scope: Scope<'_> = BUILT_IN.iter().chain(extra_variables).copied().collect();
    check_step(root, &mut scope)?;

    // An exception step sees what the failed step saw, which differs from one failure to the next.
    let mut scope: Scope<'_> = BUILT_IN.into_iter().chain(IN_EXCEPTIONS).collect();
    add_every_name(root, &mut scope);
    for exception in root.exceptions.values() {
        check_step(exception, &mut scope)?;
    }
    Ok(())
}

fn add_every_name<'a>(step: &'a Step, scope: &mut Scope<'a>) {
    scope.extend(step.variables.keys().map(String::as_str));
    scope.extend(step.set.as_deref());
    for child in step.children() {
        add_every_name(child, scope);
    }
}

/// Checks a step, leaves `scope` as it was, and returns the names that the step sets.
fn check_step<'a>(step: &'a Step, scope: &mut Scope<'a>) -> Result<Vec<&'a str>, Mistake> {
    check_variable_names(step)?;
    let outer_len = scope.len();
    scope.extend(step.variables.keys().map(String::as_str));

    match step.body() {
        Body::Pipeline(activities) => {
            for (index, activity) in activities.iter().enumerate() {
                check_activity(activity, &step.at.child("pipeline").child(index), scope)?;
            }
        }
        Body::Case(name) => {
            look_up(name, scope).map_err(|failure| Mistake::new(step.at.child("case"), failure))?;
        }
        Body::Serial | Body::Parallel => {}
    }

    let mut set_by_step: Vec<&str> = step.set.as_deref().into_iter().collect();
    for child in step.children() {
        let set_by_child = check_step(child, scope)?;
        if step.body().passes_variables_between_children() {
            scope.extend(&set_by_child);
        }
        set_by_step.extend(set_by_child);
    }
    scope.truncate(outer_len);
    Ok(set_by_step)
}

fn check_variable_names(step: &Step) -> Result<(), Mistake> {
    for name in step.variables.keys() {
        check_name("a variable", name)
            .map_err(|failure| Mistake::new(step.at.child("variables").child(name), failure))?;
    }
    if let Some(name) = &step.set {
        check_name("a variable", name).map_err(|failure| Mistake::new(step.at.child("set"), failure))?;
    }
    Ok(())
}

fn look_up(name: &str, scope: &Scope<'_>) -> Result<Lookup, Failure> {
    if scope.contains(name) {
        return Ok(Lookup::Later);
    }
    let message = format!("no variable `{name}` is declared or set before this step");
    Err(Failure::of(Code::UnknownVariable, message).hint(did_you_mean(name, scope.iter().copied())))
}

pub(super) fn check_activity(activity: &Activity, at: &Pointer, scope: &Scope<'_>) -> Result<(), Mistake> {
    if let Some(with) = &activity.with {
        check_with(with, &activity.allow, &at.child("with"), scope)?;
    }
    for values in activity.literal_values() {
        check_values(values, at.child("from"), scope)?;
    }
    Ok(())
}

fn check_with(
    with: &Map<String, Value>,
    allow: &Grants,
    at: &Pointer,
    scope: &Scope<'_>,
) -> Result<(), Mistake> {
    let expansion =
        expand(with.clone().into(), &|name| look_up(name, scope)).map_err(|mistake| mistake.within(at))?;
    for (inner, name) in &expansion.secrets {
        if !allow.secrets.contains(name) {
            let grant = Grants { secrets: vec![name.clone()], ..Grants::default() };
            let failure = Failure::of(Code::NotGranted, format!("the secret `{name}` is not granted"))
                .hint(format!("add `{grant}`"));
            return Err(Mistake::new(at.join(inner.as_str()), failure));
        }
    }
    Ok(())
}

fn check_values(values: &[Value], at: Pointer, scope: &Scope<'_>) -> Result<(), Mistake> {
    match expand(values.into(), &|name| look_up(name, scope)) {
        Ok(expansion) if expansion.secrets.is_empty() => Ok(()),
        Ok(_) => Err(Mistake::invalid(at, "a secret can stand in `with`, but not in `values`")),
        Err(mistake) => Err(Mistake::new(at, mistake.failure)),
    }
}

#[cfg(test)]
mod tests {
    use crate::check::tests::{check, mistake_in};

    const SETS: &str = "{ pipeline: [{ use: x }], set: count }";
    const USES: &str = "{ pipeline: [{ use: x, with: { n: '${count}' } }] }";

    #[test]
    fn what_is_set_is_seen_by_later_steps_but_not_by_parallel_siblings() {
        check(&format!("serial: [{{ parallel: [{SETS}] }}, {USES}]")).unwrap();
        assert!(mistake_in(&format!("serial: [{USES}, {SETS}]")).starts_with("/serial/0/pipeline/0/with/n"));
        assert_eq!(
            mistake_in(&format!("parallel: [{SETS}, {USES}]")),
            "/parallel/1/pipeline/0/with/n: no variable `count` is declared or set before this step"
        );
    }

    #[test]
    fn only_an_exception_step_sees_the_error_and_it_may_see_any_variable() {
        let reports = "{ pipeline: [{ use: x, with: { text: '${error.code} ${count}' } }] }";
        check(&format!("{{ parallel: [{SETS}], exceptions: {{ alert: {reports} }} }}")).unwrap();
        assert!(mistake_in(&format!("serial: [{SETS}, {reports}]")).contains("no variable `error.code`"));
    }

    #[test]
    fn a_secret_must_be_granted_and_stand_in_with() {
        check("pipeline: [{ use: x, with: { a: { secret: S } }, allow: { secrets: S } }]").unwrap();
        assert_eq!(
            mistake_in("pipeline: [{ use: x, with: { a: { secret: S } } }]"),
            "/pipeline/0/with/a: the secret `S` is not granted"
        );
        assert_eq!(
            mistake_in("pipeline: [{ use: x, from: { values: [{ secret: S }] }, allow: { secrets: S } }]"),
            "/pipeline/0/from: a secret can stand in `with`, but not in `values`"
        );
    }
}
