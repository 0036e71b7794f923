//! A step: a pipeline, or a serial, parallel or case arrangement of other steps.
//!
//! [`Step`] is the step as it is written, with a field for every key of every kind. That lets the parser
//! suggest a key that was mistyped, and lets the checks say where a misplaced key belongs. Once a step
//! has been checked, [`Step::body`] says which kind it is. The doc comments of the fields are what an
//! editor shows, through the JSON Schema.
//!
//! # Adding a kind of step
//!
//! 1. Parse it here. Give [`Step`] its keys and [`Body`] a variant, and return that from [`Step::body`].
//!    If it holds other steps, add them to [`Step::children`].
//! 2. Check it in `check/`. `keys.rs` lists the kinds and where each key is allowed, `steps.rs` names the
//!    children, and `variables.rs` knows which variables a kind reads and declares.
//! 3. Run it in the crate `sluicegate-plan`, starting from `reducer/mod.rs`.
//!
//! Code that treats each kind differently matches on [`Body`] without a wildcard, so that the compiler
//! points it out.

use std::cell::RefCell;
use std::num::NonZeroU32;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::template::{Lookup, expand};
use crate::{Activity, Pointer, Size, Span};

/// Variables by name.
pub type Variables = IndexMap<String, Value>;

/// A step. It has exactly one of `pipeline`, `serial`, `parallel` and `case`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a step, with `pipeline`, `serial`, `parallel` or `case`")]
pub struct Step {
    /// Unique in the file. An unnamed step is named after its place.
    pub name: String,
    /// `false` skips the step and all that is in it.
    pub enabled: Option<bool>,
    /// Variables for this step and all that is in it. A `null` default means required.
    pub variables: Variables,
    /// The longest that the step may take. 0 means no limit of its own.
    pub timeout: Option<Span>,
    /// What to do when the step fails.
    pub on_error: Option<OnError>,

    /// Activities that run together, joined by pipes.
    pub pipeline: Option<Vec<Activity>>,
    /// The pipeline's output, as `NAME` or `NAME.PORT`. Defaults to the last activity's first.
    pub output: Option<String>,
    /// How far the pipeline's pipes may grow in all, to get out of a stall. Defaults to 64MiB.
    pub max_buffer: Option<Size>,
    /// Tries the pipeline again after a temporary error.
    pub retry: Option<Retry>,
    /// The variable that takes the pipeline's output, for later steps.
    pub set: Option<String>,

    /// Steps that run in order.
    pub serial: Option<Vec<Step>>,
    /// Steps that run together.
    pub parallel: Option<Vec<Step>>,
    /// The most children of a parallel step that run at once.
    pub concurrency: Option<NonZeroU32>,
    /// How many children of a parallel step may fail before it does. Defaults to 0.
    pub max_errors: Option<u32>,
    /// Which children a restart runs again.
    pub restart: Option<Restart>,

    /// The variable that chooses a branch.
    pub case: Option<String>,
    /// The branches of a `case`. The first that matches runs.
    pub when: Option<Vec<Step>>,
    /// The branch of a `case` that runs when no other matches.
    #[serde(rename = "else")]
    pub otherwise: Option<Box<Step>>,
    /// In `when`: matches if the variable is equal to this.
    pub equals: Option<Value>,
    /// In `when`: matches if the variable is not equal to this.
    pub not_equals: Option<Value>,
    /// In `when`: matches if the variable is less than this.
    pub less_than: Option<Value>,
    /// In `when`: matches if the variable is greater than this.
    pub greater_than: Option<Value>,
    /// In `when`: matches if the variable is null (`true`), or is not (`false`).
    pub is_null: Option<bool>,

    /// At the top of the file: the steps that `on_error` can run.
    pub exceptions: IndexMap<String, Step>,
    /// At the top of the file: allows one run of it at a time.
    pub exclusive: Option<Exclusive>,

    /// Where the step is in its file.
    #[serde(skip)]
    pub at: Pointer,
}

/// What a step does.
#[derive(Clone, Copy, Debug)]
pub enum Body<'a> {
    /// Runs activities.
    Pipeline(&'a [Activity]),
    /// Runs its children in order.
    Serial,
    /// Runs its children together.
    Parallel,
    /// Runs one child, chosen by this variable.
    Case(&'a str),
}

impl Body<'_> {
    /// Whether a child sees the variables that the children before it have `set`.
    pub fn passes_variables_between_children(self) -> bool {
        match self {
            Self::Serial => true,
            Self::Pipeline(_) | Self::Parallel | Self::Case(_) => false,
        }
    }
}

impl Step {
    /// What the step does, once its workflow has been checked.
    pub fn body(&self) -> Body<'_> {
        if let Some(activities) = &self.pipeline {
            Body::Pipeline(activities)
        } else if self.parallel.is_some() {
            Body::Parallel
        } else if let Some(variable) = &self.case {
            Body::Case(variable)
        } else {
            Body::Serial
        }
    }

    /// The steps directly inside, in order. Exception steps are not among them.
    pub fn children(&self) -> impl Iterator<Item = &Step> {
        let serial = self.serial.iter().flatten();
        let parallel = self.parallel.iter().flatten();
        let branches = self.when.iter().flatten().chain(self.otherwise.as_deref());
        serial.chain(parallel).chain(branches)
    }

    /// The activities of its own pipeline. Other kinds of step have none.
    pub(crate) fn activities(&self) -> &[Activity] {
        self.pipeline.as_deref().unwrap_or_default()
    }

    /// Whether the step runs when its turn comes.
    pub fn is_enabled(&self) -> bool {
        self.enabled.unwrap_or(true)
    }

    /// The names of the variables in its pipeline's `with` and `values`.
    pub fn variables_used(&self) -> Vec<String> {
        let names = RefCell::new(Vec::new());
        let note_name = |name: &str| {
            names.borrow_mut().push(name.to_owned());
            Ok(Lookup::Later)
        };
        for template in self.activities().iter().flat_map(Activity::templates) {
            // A step that has been checked expands without error.
            let _ = expand(template, &note_name);
        }
        names.into_inner()
    }

    /// The conditions that are written on the step. A `when` has exactly one, and an `else` has none.
    pub fn conditions(&self) -> impl Iterator<Item = Condition> {
        let conditions = [
            self.equals.clone().map(Condition::Equals),
            self.not_equals.clone().map(Condition::NotEquals),
            self.less_than.clone().map(Condition::LessThan),
            self.greater_than.clone().map(Condition::GreaterThan),
            self.is_null.map(Condition::IsNull),
        ];
        conditions.into_iter().flatten()
    }
}

/// The test of a `when`.
#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// `equals`
    Equals(Value),
    /// `not_equals`
    NotEquals(Value),
    /// `less_than`
    LessThan(Value),
    /// `greater_than`
    GreaterThan(Value),
    /// `is_null`
    IsNull(bool),
}

/// What to do when a step fails.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a map, such as `{ run: alert, then: raise }`")]
pub struct OnError {
    /// The entry of `exceptions` to run.
    pub run: Option<String>,
    /// What happens after that.
    pub then: Then,
}

/// What happens after a failure has been handled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Then {
    /// The failure goes on to the parent step.
    #[default]
    Raise,
    /// The step counts as a success.
    Ignore,
}

/// How a pipeline is tried again.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map, such as `{ attempts: 3, backoff: 1s }`")]
pub struct Retry {
    /// How many tries there are, the first included.
    pub attempts: NonZeroU32,
    /// The delay before the second try. It doubles each time. Defaults to 1s.
    pub backoff: Option<Span>,
    /// The longest that the delay gets. Defaults to 5m.
    pub max_backoff: Option<Span>,
    /// Whether timeouts are retried too.
    #[serde(default)]
    pub timeouts: bool,
}

/// Which children of a failed step a restart runs again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Restart {
    /// For a serial step, and its default: the child that failed and those after it.
    FromFailure,
    /// For a parallel step, and its default: the children that did not succeed.
    FailedChildren,
    /// Every child.
    AllChildren,
}

/// What a run does while another run of the same file is going.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Exclusive {
    /// Waits for it to end.
    Wait,
    /// Fails with a temporary error.
    Fail,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_variables_used_are_those_in_with_and_values_that_are_not_escaped() {
        let activity = json!({ "use": "x", "with": { "k": "${a}/$${b}" }, "from": { "values": ["${ c }"] } });
        let step: Step = serde_json::from_value(json!({ "pipeline": [activity] })).unwrap();
        assert_eq!(step.variables_used(), ["a", "c"]);
    }
}
