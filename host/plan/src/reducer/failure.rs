//! What follows a failure: timeouts, aborting what is inside, and `on_error`.

use sluicegate_workflow::{Code, Failure, Then};

use super::Turn;
use crate::{StepId, StepStatus};

impl Turn<'_, '_> {
    /// Fails a step's body, in which nothing is running.
    pub(super) fn fail(&mut self, id: StepId, failure: Failure) {
        self.note_failure(id, failure);
        self.body_failed(id);
    }

    fn note_failure(&mut self, id: StepId, mut failure: Failure) {
        failure.step.get_or_insert_with(|| self.step(id).name.clone());
        self.record(id).error = Some(failure);
    }

    pub(super) fn time_out(&mut self, id: StepId) {
        if self.node(id).live.aborted {
            return;
        }
        let limit = self.step(id).timeout.unwrap_or_default();
        self.note_failure(
            id,
            Failure::of(Code::Timeout, format!("the step did not finish within its timeout of {limit}")),
        );
        self.live(id).timed_out = true;
        self.abort_inside(id, "timeout");
    }

    /// Gives up on all that is running in a step. Each ends in its own time, and is then reported.
    pub(super) fn abort_inside(&mut self, id: StepId, cause: &str) {
        for inner in self.node(id).children.clone().chain(self.node(id).handler) {
            let live = self.live(inner);
            if live.active && !std::mem::replace(&mut live.aborted, true) {
                self.cut_short(inner, Some(cause));
                self.abort_inside(inner, cause);
            }
        }
    }

    /// Goes on with a step whose failure was recorded before its process died.
    pub(super) fn resume_failure(&mut self, id: StepId) {
        if !self.wait_to_retry(id) {
            self.body_failed(id);
        }
    }

    /// Applies `on_error` to the failure in the step's record.
    pub(super) fn body_failed(&mut self, id: StepId) {
        // Its exception step is not bound by its timeout.
        self.cancel_timer(id);
        self.record(id).status = StepStatus::Running;
        self.node(id).children.clone().for_each(|child| self.abandon(child));
        let known = self.state.nodes.len();
        let handler = self.halted(id).is_none().then(|| self.plan.handler(self.state, id)).flatten();
        self.changed.extend(known..self.state.nodes.len());
        let Some(handler) = handler else { return self.conclude(id, true) };
        self.node(id).children.clone().for_each(|child| self.pass_on(child, id));
        self.launch(handler);
    }

    /// Marks what a crash left as running, in a step that will not go on with it.
    fn abandon(&mut self, id: StepId) {
        if self.node(id).record.status.is_active() {
            self.record(id).status = StepStatus::Aborted;
            self.node(id).children.clone().chain(self.node(id).handler).for_each(|inner| self.abandon(inner));
        }
    }

    pub(super) fn handler_ended(&mut self, id: StepId, handler: StepId) {
        let ended = self.node(handler).record.clone();
        self.record(id).exception_error = ended.error.filter(|_| ended.status == StepStatus::Failed);
        self.conclude(id, ended.status.is_complete());
    }

    fn conclude(&mut self, id: StepId, handled: bool) {
        let ignores = self.step(id).on_error.as_ref().is_some_and(|on_error| on_error.then == Then::Ignore);
        self.end(
            id,
            if handled && ignores && self.halted(id).is_none() {
                StepStatus::Ignored
            } else {
                StepStatus::Failed
            },
        );
    }
}
