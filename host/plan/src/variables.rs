//! What a step sees of variables: what is declared above it, and what earlier steps have set.
//!
//! No step has a table of its variables. A lookup climbs from the step to the root, and the nearest
//! value wins. At each step on the way, what its children have set comes before what it declares.
//!
//! A pipeline's `set` is stored in its own record. When a child of a serial step ends, all that was set
//! inside that child is passed up to the serial step, where later children find it. A parallel step is
//! passed nothing while it runs, which is why siblings do not see each other's values. A resumed run
//! passes over its finished steps in the same way, and so gets the same values back from the records.
//!
//! An exception step sees all that was set inside the step that failed, and that step's `${error.…}`.

use std::collections::BTreeMap;

use serde_json::Value;
use sluicegate_workflow::{Code, Failure, Workflow};

use crate::{Plan, State, StepId};

impl Plan<'_> {
    /// The value of a variable, as the step sees it now.
    pub fn variable(&self, state: &State, id: StepId, name: &str) -> Result<Value, Failure> {
        let mut came_from = None;
        let mut next = Some(id);
        while let Some(current) = next {
            if let Some(value) = self.variable_of(state, current, came_from, name) {
                return Ok(value);
            }
            came_from = Some(current);
            next = state.parent(current);
        }
        match name {
            "run.id" => Ok(self.start.id.as_str().into()),
            "run.date" => Ok(self.start.date.as_str().into()),
            _ => Err(Failure::of(Code::UnsetVariable, format!("the variable `{name}` was never set"))
                .hint("the step that sets it did not succeed; give it a default in `variables`")),
        }
    }

    /// The value that one step has for a variable, for a lookup that climbed to it from `came_from`.
    fn variable_of(&self, state: &State, id: StepId, came_from: Option<StepId>, name: &str) -> Option<Value> {
        let node = &state.nodes[id];
        let step = self.step(state, id);
        let is_for_exception_step = came_from.is_some() && came_from == node.exception_step;

        if is_for_exception_step
            && let Some(error) = &node.record.error
            && let Some(value) = error_variable(error, &step.name, name)
        {
            return Some(value);
        }
        let sees_what_was_set = is_for_exception_step || step.body().passes_variables_between_children();
        if sees_what_was_set && let Some(value) = node.progress.variables.get(name) {
            return Some(value.clone());
        }
        Workflow::declared(step, name, &self.start.variables).cloned()
    }

    /// Lets what is still to run in `parent` see the variables that were set in `child`, which has ended.
    pub(crate) fn pass_variables_up(&self, state: &mut State, child: StepId, parent: StepId) {
        let mut set_in_child = BTreeMap::new();
        self.collect_variables(state, child, &mut set_in_child);
        state.nodes[parent].progress.variables.extend(set_in_child);
    }

    /// Where two steps set one variable, the later in the file wins.
    fn collect_variables(&self, state: &State, id: StepId, variables: &mut BTreeMap<String, Value>) {
        let node = &state.nodes[id];
        if let Some(name) = &self.step(state, id).set
            && let Some([value]) = &node.record.value
        {
            variables.insert(name.clone(), value.clone());
        }
        for inner in node.inner_steps() {
            self.collect_variables(state, inner, variables);
        }
    }
}

fn error_variable(error: &Failure, failed_step: &str, name: &str) -> Option<Value> {
    match name {
        "error.kind" => Some(error.kind.to_string().into()),
        "error.code" => Some(error.code.as_str().into()),
        "error.message" => Some(error.message.as_str().into()),
        "error.step" => Some(error.step.as_deref().unwrap_or(failed_step).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Outcome;
    use crate::testing::TestRun;

    /// A run in which `setter` has set `n`, and `sibling` is still running.
    fn run_with_n_set() -> TestRun {
        let mut run = TestRun::new(
            "variables: { n: default }
exceptions: { alert: { PIPELINE } }
serial:
  - on_error: { run: alert }
    parallel: [{ name: setter, set: n, PIPELINE }, { name: sibling, PIPELINE }]
  - { name: later, PIPELINE }
  - { name: overriding, variables: { n: own }, PIPELINE }",
        );
        run.begin();
        run.finish("setter", Outcome::Done("set".into()));
        run
    }

    fn seen_by(run: &TestRun, step: &str, name: &str) -> Value {
        run.plan.variable(&run.state, run.id(step), name).unwrap()
    }

    #[test]
    fn what_is_set_reaches_later_steps_but_not_siblings_and_outlives_a_restart() {
        let mut run = run_with_n_set();
        assert_eq!(seen_by(&run, "sibling", "n"), "default");
        run.succeed("sibling");
        assert_eq!(seen_by(&run, "later", "n"), "set");
        assert_eq!(seen_by(&run, "overriding", "n"), "own");

        run.fail("later");
        assert_eq!(run.restart(), ["run later"]);
        assert_eq!(seen_by(&run, "later", "n"), "set");
    }

    #[test]
    fn an_exception_step_sees_the_root_cause_and_what_the_failed_step_had_set() {
        let mut run = run_with_n_set();
        run.fail("sibling");
        for (name, expected) in [
            ("error.kind", "user"),
            ("error.code", "bad"),
            ("error.message", "no good"),
            ("error.step", "sibling"),
            ("n", "set"),
        ] {
            assert_eq!(seen_by(&run, "alert@main.1", name), expected);
        }
    }
}
