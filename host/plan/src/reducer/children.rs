//! Serial, parallel and case steps: which children start when, and what their ends add up to.

use serde_json::Value;
use sluicegate_workflow::{Body, Condition, Failure, Restart};

use super::Turn;
use crate::{StepId, StepStatus, condition};

impl Turn<'_, '_> {
    pub(super) fn start_children(&mut self, id: StepId) {
        if let Body::Case(variable) = self.step(id).body()
            && let Err(failure) = self.choose_branch(id, variable)
        {
            return self.fail(id, failure);
        }
        // Only a run that is resumed can have failed children already.
        self.live(id).failed = self.failed_children(id).count();
        self.advance(id);
    }

    /// Skips every branch but one. The rest of a `case` is then as a serial step.
    fn choose_branch(&mut self, id: StepId, variable: &str) -> Result<(), Failure> {
        let (children, kept) = (self.node(id).children.clone(), self.node(id).record.branch.clone());
        let mut chosen = children.clone().find(|child| Some(&self.step(*child).name) == kept.as_ref());
        if chosen.is_none() {
            let mut enabled = children.clone().filter(|child| self.step(*child).is_enabled());
            let tests_null = |child| {
                self.step(child).conditions().any(|condition| matches!(condition, Condition::IsNull(_)))
            };
            let value = match self.plan.variable(self.state, id, variable) {
                Err(_) if enabled.clone().any(tests_null) => Value::Null,
                value => value?,
            };
            chosen = enabled.find(|child| {
                self.step(*child).conditions().all(|condition| condition::holds(&condition, &value))
            });
            if let (Some(child), Some(_)) = (chosen, kept) {
                // A refresh took away the branch that had been chosen over this one.
                self.plan.reset(self.state, child, true);
            }
            self.record(id).branch = chosen.map(|child| self.step(child).name.clone());
        }
        children.filter(|child| Some(*child) != chosen).for_each(|child| self.skip(child));
        Ok(())
    }

    fn failed_children(&self, id: StepId) -> impl Iterator<Item = StepId> {
        self.node(id).children.clone().filter(|child| self.node(*child).record.status == StepStatus::Failed)
    }

    fn has_too_many_failures(&self, id: StepId) -> bool {
        self.node(id).live.failed > self.step(id).max_errors.unwrap_or(0) as usize
    }

    /// Starts the children whose turn it is or, if there are none left, ends the step's body.
    fn advance(&mut self, id: StepId) {
        let step = self.step(id);
        let is_parallel = matches!(step.body(), Body::Parallel);
        let width =
            if is_parallel { step.concurrency.map_or(usize::MAX, |most| most.get() as usize) } else { 1 };
        let gives_up =
            self.has_too_many_failures(id) && (!is_parallel || step.restart == Some(Restart::AllChildren));
        let may_start = !gives_up && !self.node(id).live.timed_out && self.halted(id).is_none();
        while let Some(child) = self.node(id).children.clone().nth(self.node(id).live.started)
            && may_start
            && self.node(id).live.running < width
        {
            let has_failed = self.node(child).record.status == StepStatus::Failed;
            let live = self.live(id);
            live.started += 1;
            if !has_failed {
                live.running += 1;
                self.launch(child);
            }
        }
        if self.node(id).live.running == 0 {
            self.children_ended(id);
        }
    }

    pub(super) fn child_ended(&mut self, id: StepId, child: StepId) {
        let had_too_many = self.has_too_many_failures(id);
        let has_failed = self.node(child).record.status == StepStatus::Failed;
        let live = self.live(id);
        live.running -= 1;
        live.failed += usize::from(has_failed);
        if let Body::Serial = self.step(id).body() {
            self.pass_on(child, id);
        }
        let terminates_siblings =
            self.step(id).restart == Some(Restart::AllChildren) && self.halted(id).is_none();
        if terminates_siblings && !had_too_many && self.has_too_many_failures(id) {
            self.abort_inside(id, &self.step(child).name);
        }
        self.advance(id);
    }

    /// Lets what is still to run in `to` see the variables that were set in `from`.
    pub(super) fn pass_on(&mut self, from: StepId, to: StepId) {
        let mut set = std::mem::take(&mut self.live(to).set);
        self.plan.gather(self.state, from, &mut set);
        self.live(to).set = set;
    }

    fn children_ended(&mut self, id: StepId) {
        let all_complete =
            self.node(id).children.clone().all(|child| self.node(child).record.status.is_complete());
        let first_failure = self.failed_children(id).find_map(|child| self.node(child).record.error.clone());
        match (self.halted(id), first_failure) {
            _ if self.node(id).live.timed_out => self.body_failed(id),
            _ if all_complete => self.end(id, StepStatus::Done),
            (Some(status), _) => self.end(id, status),
            (None, Some(failure)) if self.has_too_many_failures(id) => self.fail(id, failure),
            (None, _) => self.end(id, StepStatus::Done),
        }
    }
}
