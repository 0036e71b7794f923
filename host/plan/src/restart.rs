//! Deciding what a restart keeps, before the run begins again.

use sluicegate_workflow::{Code, Failure, Restart, did_you_mean};

use crate::{Plan, Record, State, StepId, StepStatus};

impl Plan<'_> {
    /// Turns the state of a run that failed or was stopped into the state to begin again from.
    ///
    /// A run whose process died needs no such thing: it goes on exactly where it was.
    pub fn restart(&self, state: &mut State) {
        self.reset(state, 0, false);
    }

    /// Marks a step as complete, so that the run goes past it.
    pub fn skip(&self, state: &mut State, name: &str) -> Result<(), Failure> {
        let id = state.steps().find(|id| state.name(*id) == name).ok_or_else(|| {
            Failure::of(Code::UnknownStep, format!("the plan has no step `{name}`"))
                .hint(did_you_mean(name, state.steps().map(|id| state.name(id))))
        })?;
        state.mark_skipped(id, &mut drop);
        Ok(())
    }

    /// With `all`, even what had succeeded is to run again.
    pub(crate) fn reset(&self, state: &mut State, id: StepId, all: bool) {
        let reruns_children = self.step(state, id).restart == Some(Restart::AllChildren);
        let node = &mut state.nodes[id];
        let Record { status, attempts, successes, .. } = node.record;
        if status.is_complete() && !all {
            return;
        }
        let branch = node.record.branch.take().filter(|_| !all);
        node.record = Record { attempts, successes, branch, ..Record::default() };
        let (children, handler) = (node.children.clone(), node.handler);
        let all_children = all || (reruns_children && status != StepStatus::Pending);
        children.for_each(|child| self.reset(state, child, all_children));
        handler.into_iter().for_each(|handler| self.reset(state, handler, true));
    }
}

impl State {
    /// Marks a step as skipped, with all in it that is not complete, and tells `changed` of each.
    pub(crate) fn mark_skipped(&mut self, id: StepId, changed: &mut impl FnMut(StepId)) {
        let node = &mut self.nodes[id];
        if !node.record.status.is_complete() {
            (node.record.status, node.record.error) = (StepStatus::Skipped, None);
            changed(id);
            node.children.clone().for_each(|child| self.mark_skipped(child, changed));
        }
    }
}
