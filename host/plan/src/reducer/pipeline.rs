//! A pipeline step: its attempts, and the waits between them.
//!
//! Each attempt is one [`Command::Run`], which the driver answers with one [`Outcome`]. After a failure
//! that `retry` covers, the step is `retrying` until its timer fires. The count of failures is in the
//! record, so a crash does not renew the attempts. `on_error` applies only after the last one.
//!
//! An attempt that is lost with its worker is no failure. It is made again at once, as after a crash.

use std::time::Duration;

use sluicegate_workflow::{Code, Failure};

use super::Reducer;
use crate::backoff::retry_delay;
use crate::{Command, Outcome, StepId, StepStatus};

/// A step that kills each worker that takes it must not go round them for ever.
const MOST_LOSSES: u32 = 5;

impl Reducer<'_, '_> {
    pub(super) fn start_attempt(&mut self, id: StepId) {
        let record = self.record_mut(id);
        record.status = StepStatus::Running;
        record.error = None;
        record.attempts += 1;
        self.progress_mut(id).has_pipeline = true;
        self.commands.push(Command::Run(id));
    }

    pub(super) fn pipeline_finished(&mut self, id: StepId, outcome: Outcome) {
        let progress = self.progress_mut(id);
        if !progress.has_pipeline {
            return;
        }
        progress.has_pipeline = false;
        if matches!(outcome, Outcome::Lost) {
            progress.losses_in_a_row += 1;
        } else {
            progress.losses_in_a_row = 0;
        }

        match outcome {
            Outcome::Done(output) => {
                self.record_mut(id).value = self.step(id).set.is_some().then_some([output]);
                self.end(id, StepStatus::Done);
            }
            Outcome::Failed(failure) => self.attempt_failed(id, failure),
            Outcome::Terminated => self.end_halted(id),
            Outcome::Lost => self.attempt_lost(id),
        }
    }

    fn attempt_lost(&mut self, id: StepId) {
        if self.is_halted(id) {
            self.end_halted(id);
        } else if self.progress(id).losses_in_a_row >= MOST_LOSSES {
            let message = format!("the worker was lost during {MOST_LOSSES} attempts in a row");
            self.attempt_failed(id, Failure::of(Code::WorkerLost, message));
        } else {
            self.start_attempt(id);
        }
    }

    fn attempt_failed(&mut self, id: StepId, mut failure: Failure) {
        failure.step = Some(self.step(id).name.clone());
        let record = self.record_mut(id);
        record.failures += 1;
        record.error = Some(failure);
        self.retry_or_handle_failure(id);
    }

    /// Waits for the next attempt if the failure in the step's record allows one, and otherwise applies
    /// `on_error`. Only a pipeline can have `retry`, so this suits a step of any kind.
    pub(super) fn retry_or_handle_failure(&mut self, id: StepId) {
        match self.delay_before_retry(id) {
            Some(delay) if !self.is_halted(id) => {
                self.record_mut(id).status = StepStatus::Retrying;
                self.set_timer(id, delay);
            }
            _ => self.handle_failure(id),
        }
    }

    fn delay_before_retry(&self, id: StepId) -> Option<Duration> {
        let retry = self.step(id).retry.as_ref()?;
        let record = self.record(id);
        let jitter_seed = format!("{}/{}", self.plan.start.id, self.node(id).name);
        retry_delay(retry, record.error.as_ref()?, record.failures, &jitter_seed)
    }

    /// Has the step's pipeline terminated, if one is running. The step ends when that has finished.
    pub(super) fn terminate_pipeline(&mut self, id: StepId, cause: &str) {
        if self.progress(id).has_pipeline {
            self.commands.push(Command::Terminate(id, cause.to_owned()));
        }
    }

    /// Ends a halted step, if it is waiting for its next attempt.
    pub(super) fn cancel_retry(&mut self, id: StepId) {
        if self.progress(id).has_timer && self.record(id).status == StepStatus::Retrying {
            self.end_halted(id);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestRun;
    use crate::{Event, StopMode};

    fn busy() -> Outcome {
        Outcome::Failed(Failure::temporary("busy", ""))
    }

    #[test]
    fn attempts_count_the_first_and_are_not_renewed_by_a_crash() {
        let mut run = TestRun::new("{ retry: { attempts: 2 }, PIPELINE }");
        run.begin();
        assert_eq!(run.finish("main", busy()), ["set timer of main"]);
        run.reload();
        assert_eq!(run.begin(), ["set timer of main"]);
        assert_eq!(run.fire_timer("main"), ["run main"]);
        assert_eq!(run.finish("main", busy()), ["failed with busy in main"]);
    }

    #[test]
    fn a_stop_ends_the_wait_for_a_retry() {
        let mut run = TestRun::new("{ retry: { attempts: 2 }, PIPELINE }");
        run.begin();
        run.finish("main", busy());
        assert_eq!(run.send(Event::Stop(StopMode::Graceful)), ["cancel timer of main", "stopped"]);
    }

    #[test]
    fn a_lost_attempt_is_made_again_but_not_for_ever() {
        let mut run = TestRun::new("{ PIPELINE }");
        run.begin();
        for _ in 1..MOST_LOSSES {
            assert_eq!(run.finish("main", Outcome::Lost), ["run main"]);
        }
        assert_eq!(run.finish("main", Outcome::Lost), ["failed with worker-lost in main"]);
    }
}
