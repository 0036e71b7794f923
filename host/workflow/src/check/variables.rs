//! That every variable and secret which a step uses is one that it can have.

use indexmap::IndexSet;
use serde_json::Value;

use super::check_name;
use crate::source::invalid;
use crate::template::{Lookup, Misfit, expand};
use crate::{Activity, Body, Code, Failure, Feed, Grants, Pointer, Step, did_you_mean};

const BUILT_IN: [&str; 2] = ["run.id", "run.date"];
const IN_EXCEPTIONS: [&str; 4] = ["error.kind", "error.code", "error.message", "error.step"];

/// The names that a step can see. Names are only ever added at the end, or cut from it.
type Scope<'a> = IndexSet<&'a str>;

pub(super) fn check(root: &Step, provided: &[&str]) -> Result<(), Misfit> {
    visit(root, &mut BUILT_IN.iter().chain(provided).copied().collect())?;
    // An exception step sees what the failed step saw, which differs from one failure to the next.
    let mut scope: Scope<'_> = BUILT_IN.into_iter().chain(IN_EXCEPTIONS).collect();
    every_name(root, &mut scope);
    root.exceptions.values().try_for_each(|step| visit(step, &mut scope).map(drop))
}

fn every_name<'a>(step: &'a Step, scope: &mut Scope<'a>) {
    scope.extend(step.variables.keys().chain(&step.set).map(String::as_str));
    step.children().for_each(|child| every_name(child, scope));
}

/// Checks a step, leaves `scope` as it was, and returns the names that the step sets.
fn visit<'a>(step: &'a Step, scope: &mut Scope<'a>) -> Result<Vec<&'a str>, Misfit> {
    let outer = scope.len();
    let declared = step.variables.keys().map(|name| (name, step.at.child("variables").child(name)));
    for (name, at) in declared.chain(step.set.iter().map(|name| (name, step.at.child("set")))) {
        check_name("a variable", name).map_err(|failure| (at, failure))?;
    }
    scope.extend(step.variables.keys().map(String::as_str));

    match step.body() {
        Body::Pipeline(activities) => {
            for (index, activity) in activities.iter().enumerate() {
                check_activity(activity, &step.at.child("pipeline").child(index), scope)?;
            }
        }
        Body::Case(name) => drop(look_up(name, scope).map_err(|failure| (step.at.child("case"), failure))?),
        Body::Serial | Body::Parallel => {}
    }
    let mut set: Vec<&str> = step.set.iter().map(String::as_str).collect();
    for child in step.children() {
        let names = visit(child, scope)?;
        if matches!(step.body(), Body::Serial) {
            scope.extend(&names);
        }
        set.extend(names);
    }
    scope.truncate(outer);
    Ok(set)
}

fn look_up(name: &str, scope: &Scope<'_>) -> Result<Lookup, Failure> {
    if scope.contains(name) {
        return Ok(Lookup::Later);
    }
    Err(Failure::of(
        Code::UnknownVariable,
        format!("no variable `{name}` is declared or set before this step"),
    )
    .hint(did_you_mean(name, scope.iter().copied())))
}

pub(super) fn check_activity(activity: &Activity, at: &Pointer, scope: &Scope<'_>) -> Result<(), Misfit> {
    let lookup = |name: &str| look_up(name, scope);
    if let Some(with) = &activity.with {
        let within = |place: &Pointer| at.child("with").join(place.as_str());
        let config =
            expand(with.clone().into(), &lookup).map_err(|(place, failure)| (within(&place), failure))?;
        if let Some((place, name)) =
            config.secrets.iter().find(|(_, name)| !activity.allow.secrets.contains(name))
        {
            let grant = Grants { secrets: vec![name.clone()], ..Grants::default() };
            let failure = Failure::of(Code::NotGranted, format!("the secret `{name}` is not granted"));
            return Err((within(place), failure.hint(format!("add `{grant}`"))));
        }
    }
    for feed in activity.from.iter().flat_map(|from| from.feeds()) {
        let Feed::Values(values) = feed else { continue };
        let values = expand(Value::from(values.clone()), &lookup)
            .map_err(|(_, failure)| (at.child("from"), failure))?;
        if !values.secrets.is_empty() {
            return Err((at.child("from"), invalid("a secret can stand in `with`, but not in `values`")));
        }
    }
    Ok(())
}
