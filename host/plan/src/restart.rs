//! Deciding what a restart keeps, before the run begins again.
//!
//! The reducer passes over any step whose record says that it has ended. So a restart only has to edit
//! records: it makes each step that is to run again `pending`, and the run then begins as usual.
//!
//! The walk goes down from the root, and stops at a step that is complete, which keeps all that is in it.
//! That gives both `from-failure` and `failed-children`. Below a step with `restart: all-children` that had
//! begun, it stops at nothing. An exception step always starts afresh for the next failure.
//!
//! A step that is reset has its `retry` attempts again. It keeps its counts of attempts and successes,
//! from which its history and its idempotency keys come, and a `case` keeps its branch unless everything
//! in it runs again.

use sluicegate_workflow::{Code, Failure, Restart, did_you_mean};

use crate::state::ROOT;
use crate::{Plan, Record, State, StepId, StepStatus};

/// How much of a step, and of what is in it, is to run again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rerun {
    Unfinished,
    Everything,
}

impl Plan<'_> {
    /// Turns the state of a run that failed or was stopped into the state to begin again from.
    ///
    /// A run whose process died needs no such thing: it goes on exactly where it was.
    pub fn restart(&self, state: &mut State) {
        self.reset(state, ROOT, Rerun::Unfinished);
    }

    /// Marks a step as complete, so that the run goes past it.
    pub fn skip(&self, state: &mut State, name: &str) -> Result<(), Failure> {
        let Some(id) = state.find(name) else {
            return Err(Failure::of(Code::UnknownStep, format!("the plan has no step `{name}`"))
                .hint(did_you_mean(name, state.steps().map(|id| state.name(id)))));
        };
        state.mark_skipped(id, &mut Vec::new());
        Ok(())
    }

    pub(crate) fn reset(&self, state: &mut State, id: StepId, rerun: Rerun) {
        let status = state.record(id).status;
        if status.is_complete() && rerun == Rerun::Unfinished {
            return;
        }

        let record = &mut state.nodes[id].record;
        let branch = match rerun {
            Rerun::Unfinished => record.branch.take(),
            Rerun::Everything => None,
        };
        *record =
            Record { attempts: record.attempts, successes: record.successes, branch, ..Record::default() };

        let has_begun = status != StepStatus::Pending;
        let reruns_all_children = has_begun && self.step(state, id).restart == Some(Restart::AllChildren);
        let rerun_of_children = if reruns_all_children { Rerun::Everything } else { rerun };
        for child in state.nodes[id].children.clone() {
            self.reset(state, child, rerun_of_children);
        }
        if let Some(exception_step) = state.nodes[id].exception_step {
            self.reset(state, exception_step, Rerun::Everything);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestRun;

    /// A run of three steps in a row, of which the second has failed.
    fn failed_at_b(restart: &str) -> TestRun {
        let children = "[{ name: a, PIPELINE }, { name: b, PIPELINE }, { name: c, PIPELINE }]";
        let mut run = TestRun::new(&format!("{{ restart: {restart}, serial: {children} }}"));
        run.begin();
        run.succeed("a");
        run.fail("b");
        run
    }

    #[test]
    fn a_restart_goes_on_from_the_failure_with_fresh_attempts() {
        let mut run = failed_at_b("from-failure");
        assert_eq!(run.restart(), ["run b"]);
        assert_eq!(run.record("b").attempts, 2);
        assert_eq!(run.record("b").failures, 0);
    }

    #[test]
    fn all_children_runs_again_what_had_succeeded_and_remembers_that_it_did() {
        let mut run = failed_at_b("all-children");
        assert_eq!(run.restart(), ["run a"]);
        assert_eq!(run.record("a").successes, 1);
    }

    #[test]
    fn a_skipped_step_is_passed_over() {
        let mut run = failed_at_b("from-failure");
        assert_eq!(run.plan.skip(&mut run.state, "bb").unwrap_err().hints, ["did you mean `b`?"]);
        run.plan.skip(&mut run.state, "b").unwrap();
        assert_eq!(run.restart(), ["run c"]);
    }

    #[test]
    fn a_case_keeps_its_branch_though_the_variable_has_changed() {
        let mut run = TestRun::new(
            "{ variables: { n: 1 }, case: n, when: [{ name: one, equals: 1, PIPELINE }], else: { PIPELINE } }",
        );
        run.begin();
        run.fail("one");
        run.plan.start.variables.insert("n".into(), 2.into());
        assert_eq!(run.restart(), ["run one"]);
    }
}
