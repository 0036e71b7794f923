//! Steps with children: which children start when, and what their ends add up to.
//!
//! One loop serves every such step. It launches children in order while there is room, and runs again
//! each time that one ends. A serial step is one with room for a single child and no failures to spare.
//!
//! A parallel step has failed once more than `max_errors` of its children have. It still lets the rest
//! run, since a restart will keep what they achieve. With `restart: all-children` it would not, so the
//! step aborts those that are running and starts no more. Either way it fails with the error of the first
//! failed child in the file's order.

use sluicegate_workflow::{Body, Restart};

use super::Reducer;
use crate::{StepId, StepStatus};

impl Reducer<'_, '_> {
    pub(super) fn start_children(&mut self, id: StepId) {
        // Only a run that is resumed can have failed children already.
        self.progress_mut(id).failed_children = self.failed_children(id).count();
        self.advance(id);
    }

    pub(super) fn child_ended(&mut self, id: StepId, child: StepId) {
        let had_too_many_failures = self.has_too_many_failures(id);
        self.progress_mut(id).running_children -= 1;
        if self.has_failed(child) {
            self.progress_mut(id).failed_children += 1;
        }
        let step = self.step(id);
        if step.body().passes_variables_between_children() {
            self.plan.pass_variables_up(self.state, child, id);
        }

        let is_one_too_many = !had_too_many_failures && self.has_too_many_failures(id);
        if is_one_too_many && step.restart == Some(Restart::AllChildren) && !self.is_halted(id) {
            self.abort_inside(id, &self.step(child).name);
        }
        self.advance(id);
    }

    /// Launches the children whose turn it is or, if none is left running, ends the step's body.
    fn advance(&mut self, id: StepId) {
        if self.may_launch_more(id) {
            let concurrency = self.concurrency(id);
            while self.progress(id).running_children < concurrency
                && let Some(child) = self.children(id).nth(self.progress(id).next_child)
            {
                self.progress_mut(id).next_child += 1;
                // One that failed before a crash has been counted already.
                if !self.has_failed(child) {
                    self.progress_mut(id).running_children += 1;
                    self.launch(child);
                }
            }
        }
        if self.progress(id).running_children == 0 {
            self.all_children_ended(id);
        }
    }

    /// The most children of the step that may run at once.
    fn concurrency(&self, id: StepId) -> usize {
        let step = self.step(id);
        match step.body() {
            Body::Parallel => step.concurrency.map_or(usize::MAX, |most| most.get() as usize),
            Body::Serial | Body::Case(_) | Body::Pipeline(_) => 1,
        }
    }

    fn may_launch_more(&self, id: StepId) -> bool {
        let step = self.step(id);
        let gives_up_on_failure = match step.body() {
            Body::Parallel => step.restart == Some(Restart::AllChildren),
            Body::Serial | Body::Case(_) | Body::Pipeline(_) => true,
        };
        let has_given_up = gives_up_on_failure && self.has_too_many_failures(id);
        !has_given_up && !self.progress(id).timed_out && !self.is_halted(id)
    }

    fn all_children_ended(&mut self, id: StepId) {
        if self.progress(id).timed_out {
            self.handle_failure(id);
        } else if self.children(id).all(|child| self.record(child).status.is_complete()) {
            self.end(id, StepStatus::Done);
        } else if self.is_halted(id) {
            self.end_halted(id);
        } else {
            let first_error = self.failed_children(id).find_map(|child| self.record(child).error.clone());
            match first_error {
                Some(error) if self.has_too_many_failures(id) => self.fail(id, error),
                _ => self.end(id, StepStatus::Done),
            }
        }
    }

    fn has_failed(&self, id: StepId) -> bool {
        self.record(id).status == StepStatus::Failed
    }

    fn failed_children(&self, id: StepId) -> impl Iterator<Item = StepId> {
        self.children(id).filter(|child| self.has_failed(*child))
    }

    fn has_too_many_failures(&self, id: StepId) -> bool {
        let max_errors = self.step(id).max_errors.unwrap_or(0);
        self.progress(id).failed_children > max_errors as usize
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestRun;
    use crate::{Outcome, StepStatus};

    const CHILDREN: &str = "[{ name: a, PIPELINE }, { name: b, PIPELINE }, { name: c, PIPELINE }]";

    #[test]
    fn a_serial_step_stops_at_its_first_failure() {
        let mut run = TestRun::new(&format!("serial: {CHILDREN}"));
        assert_eq!(run.begin(), ["run a"]);
        assert_eq!(run.succeed("a"), ["run b"]);
        assert_eq!(run.fail("b"), ["failed with bad in b"]);
    }

    #[test]
    fn a_parallel_step_lets_its_other_children_finish_and_fails_only_past_max_errors() {
        for (max_errors, end) in [(0, "failed with bad in a"), (1, "failed with bad in a"), (2, "done")] {
            let mut run = TestRun::new(&format!(
                "{{ concurrency: 2, max_errors: {max_errors}, parallel: {CHILDREN} }}"
            ));
            assert_eq!(run.begin(), ["run a", "run b"]);
            assert_eq!(run.fail("b"), ["run c"]);
            assert!(run.fail("a").is_empty());
            assert_eq!(run.succeed("c"), [end]);
        }
    }

    #[test]
    fn with_all_children_a_failure_terminates_its_siblings() {
        let mut run =
            TestRun::new(&format!("{{ concurrency: 2, restart: all-children, parallel: {CHILDREN} }}"));
        run.begin();
        assert_eq!(run.fail("b"), ["terminate a for b"]);
        assert_eq!(run.finish("a", Outcome::Terminated), ["failed with bad in b"]);
        assert_eq!(run.record("a").status, StepStatus::Aborted);
        assert_eq!(run.record("c").status, StepStatus::Pending);
    }
}
