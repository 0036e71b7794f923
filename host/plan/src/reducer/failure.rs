//! What follows a failure: timeouts, aborting what is inside, and `on_error`.
//!
//! A failure is first written to the step's record, while the step stays `running`. If `on_error` names
//! an exception step, a copy of that is then launched beneath the failed step. Only when the copy has
//! ended does the failed step end, as `ignored` or as `failed`. A crash in between finds a running step
//! with an error, and goes on with the exception step without repeating the body.
//!
//! Being beneath the failed step gives the exception step the same variables, and lets the timeouts of
//! the steps above abort it. The failed step's own timer is cancelled first.
//!
//! A failure that is raised becomes the parent's, and keeps naming the step where it began. A step that
//! is aborted or stopped runs no exception step, and its failure is never ignored.

use sluicegate_workflow::{Code, Failure, Then};

use super::Reducer;
use crate::{StepId, StepStatus};

impl Reducer<'_, '_> {
    /// Fails a step's body, in which nothing is running.
    pub(super) fn fail(&mut self, id: StepId, failure: Failure) {
        self.record_failure(id, failure);
        self.handle_failure(id);
    }

    fn record_failure(&mut self, id: StepId, mut failure: Failure) {
        if failure.step.is_none() {
            failure.step = Some(self.step(id).name.clone());
        }
        self.record_mut(id).error = Some(failure);
    }

    /// Records that a step with children has run out of time. That is handled once they have ended.
    pub(super) fn time_out(&mut self, id: StepId) {
        if self.progress(id).is_aborted {
            return;
        }
        let limit = self.step(id).timeout.unwrap_or_default();
        let message = format!("the step did not finish within its timeout of {limit}");
        self.record_failure(id, Failure::of(Code::Timeout, message));
        self.progress_mut(id).timed_out = true;
        self.abort_inside(id, "timeout");
    }

    /// Gives up on all that is running in a step. Each of those steps ends in its own time.
    pub(super) fn abort_inside(&mut self, id: StepId, cause: &str) {
        for inner in self.node(id).inner_steps() {
            let progress = self.progress_mut(inner);
            if progress.is_launched && !progress.is_aborted {
                progress.is_aborted = true;
                self.terminate_pipeline(inner, cause);
                self.cancel_retry(inner);
                self.abort_inside(inner, cause);
            }
        }
    }

    /// Applies `on_error` to the failure in the step's record.
    pub(super) fn handle_failure(&mut self, id: StepId) {
        self.cancel_timer(id);
        self.record_mut(id).status = StepStatus::Running;
        for child in self.children(id) {
            self.abandon(child);
        }
        if !self.is_halted(id)
            && let Some(exception_step) = self.exception_step_for(id)
        {
            for child in self.children(id) {
                self.plan.pass_variables_up(self.state, child, id);
            }
            self.launch(exception_step);
        } else {
            self.raise_or_ignore(id);
        }
    }

    /// The step's own copy of its exception step, whose records are saved if it is new.
    fn exception_step_for(&mut self, id: StepId) -> Option<StepId> {
        let first_new = self.state.nodes.len();
        let exception_step = self.plan.ensure_exception_step(self.state, id);
        self.to_save.extend(first_new..self.state.nodes.len());
        exception_step
    }

    /// Marks as aborted what a crash left running, in a step that will not go on with it.
    fn abandon(&mut self, id: StepId) {
        if self.record(id).status.is_active() {
            self.record_mut(id).status = StepStatus::Aborted;
            for inner in self.node(id).inner_steps() {
                self.abandon(inner);
            }
        }
    }

    pub(super) fn exception_step_ended(&mut self, id: StepId, exception_step: StepId) {
        let ended = self.record(exception_step);
        let is_complete = ended.status.is_complete();
        let error = if ended.status == StepStatus::Failed { ended.error.clone() } else { None };
        self.record_mut(id).exception_error = error;
        if is_complete {
            self.raise_or_ignore(id);
        } else {
            self.end(id, StepStatus::Failed);
        }
    }

    fn raise_or_ignore(&mut self, id: StepId) {
        let then = self.step(id).on_error.as_ref().map_or(Then::Raise, |on_error| on_error.then);
        if then == Then::Ignore && !self.is_halted(id) {
            self.end(id, StepStatus::Ignored);
        } else {
            self.end(id, StepStatus::Failed);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestRun;
    use crate::{Event, Outcome, StepStatus, StopMode};

    const IGNORING: &str = "exceptions: { alert: { PIPELINE } }
serial:
  - { name: a, on_error: { run: alert, then: ignore }, PIPELINE }
  - { name: b, PIPELINE }";

    #[test]
    fn an_ignored_failure_counts_as_success_after_its_exception_step_even_across_a_crash() {
        let mut run = TestRun::new(IGNORING);
        run.begin();
        assert_eq!(run.fail("a"), ["run alert@a"]);
        run.reload();
        assert_eq!(run.begin(), ["run alert@a"]);
        assert_eq!(run.succeed("alert@a"), ["run b"]);
        assert_eq!(run.record("a").status, StepStatus::Ignored);
    }

    #[test]
    fn if_the_exception_step_fails_the_step_fails_with_both_errors() {
        let mut run = TestRun::new(IGNORING);
        run.begin();
        run.fail("a");
        assert_eq!(run.fail("alert@a"), ["failed with bad in a"]);
        assert_eq!(run.record("a").exception_error.as_ref().unwrap().step.as_deref(), Some("alert"));
    }

    #[test]
    fn a_stop_overrides_on_error() {
        let mut run = TestRun::new(IGNORING);
        run.begin();
        run.send(Event::Stop(StopMode::Graceful));
        assert_eq!(run.fail("a"), ["stopped"]);
        assert_eq!(run.record("a").status, StepStatus::Failed);
    }

    #[test]
    fn a_timeout_aborts_what_is_inside_and_runs_only_its_own_exception_step() {
        let mut run = TestRun::new(&format!("timeout: 1s\non_error: {{ run: alert }}\n{IGNORING}"));
        assert_eq!(run.begin(), ["set timer of main", "run a"]);
        assert_eq!(run.fire_timer("main"), ["terminate a for timeout"]);
        assert_eq!(run.finish("a", Outcome::Terminated), ["run alert@main"]);
        assert_eq!(run.succeed("alert@main"), ["failed with timeout in main"]);
    }

    #[test]
    fn an_exception_step_is_not_bound_by_the_timeout_of_the_failed_step() {
        let mut run = TestRun::new(
            "{ timeout: 1s, on_error: { run: alert }, exceptions: { alert: { PIPELINE } }, serial: [{ PIPELINE }] }",
        );
        run.begin();
        assert_eq!(run.fail("main.1"), ["cancel timer of main", "run alert@main"]);
        assert!(run.fire_timer("main").is_empty());
    }
}
