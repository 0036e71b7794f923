//! A pipeline step: its attempts, and the waits between them.

use sluicegate_workflow::{Code, Failure};

use super::Turn;
use crate::backoff::retry_delay;
use crate::{Command, Outcome, StepId, StepStatus};

/// A step that kills each worker that takes it must not go round them for ever.
const MOST_LOSSES: u32 = 5;

impl Turn<'_, '_> {
    pub(super) fn attempt(&mut self, id: StepId) {
        let record = self.record(id);
        (record.status, record.error) = (StepStatus::Running, None);
        record.attempts += 1;
        self.live(id).has_pipeline = true;
        self.commands.push(Command::Run(id));
    }

    pub(super) fn pipeline_finished(&mut self, id: StepId, outcome: Outcome) {
        if !std::mem::take(&mut self.live(id).has_pipeline) {
            return;
        }
        self.live(id).lost = if let Outcome::Lost = outcome { self.node(id).live.lost + 1 } else { 0 };
        let outcome = match outcome {
            Outcome::Lost if self.halted(id).is_some() => Outcome::Terminated,
            Outcome::Lost if self.node(id).live.lost >= MOST_LOSSES => Outcome::Failed(Failure::of(
                Code::WorkerLost,
                format!("the worker was lost during {MOST_LOSSES} attempts in a row"),
            )),
            outcome => outcome,
        };
        match outcome {
            Outcome::Lost => self.attempt(id),
            Outcome::Done(value) => {
                self.record(id).value = self.step(id).set.is_some().then_some([value]);
                self.end(id, StepStatus::Done);
            }
            Outcome::Terminated => self.end(id, self.halted(id).unwrap_or(StepStatus::Stopped)),
            Outcome::Failed(mut failure) => {
                failure.step = Some(self.step(id).name.clone());
                let record = self.record(id);
                record.failures += 1;
                record.error = Some(failure);
                if !self.wait_to_retry(id) {
                    self.body_failed(id);
                }
            }
        }
    }

    /// Waits for the next attempt, if the failure in the step's record allows one.
    pub(super) fn wait_to_retry(&mut self, id: StepId) -> bool {
        let node = self.node(id);
        let delay = self.step(id).retry.zip(node.record.error.as_ref()).and_then(|(retry, failure)| {
            retry_delay(
                &retry,
                failure,
                node.record.failures,
                &format!("{}/{}", self.plan.start.id, node.name),
            )
        });
        let Some(delay) = delay.filter(|_| self.halted(id).is_none()) else { return false };
        self.record(id).status = StepStatus::Retrying;
        self.set_timer(id, delay);
        true
    }

    /// Ends a step's wait for its next attempt and, given a cause, terminates its pipeline.
    pub(super) fn cut_short(&mut self, id: StepId, cause: Option<&str>) {
        let node = self.node(id);
        if node.live.has_pipeline {
            self.commands.extend(cause.map(|cause| Command::Terminate(id, cause.to_owned())));
        } else if node.live.has_timer && node.record.status == StepStatus::Retrying {
            self.end(id, self.halted(id).unwrap_or(StepStatus::Stopped));
        }
    }
}
