//! The reducer. A step's life is `start`, the end of its body, its `on_error`, and `end`.

mod children;
mod failure;
mod pipeline;

use std::collections::VecDeque;

use sluicegate_workflow::{Body, Span, Step};

use crate::state::{Live, Node};
use crate::{Command, End, Event, Plan, State, StepId, StepStatus, StopMode};

impl Plan<'_> {
    /// Applies one event, and says what the driver must do. Its cost is that of the steps that
    /// start or end because of the event, whatever the size of the plan.
    pub fn reduce(&self, state: &mut State, event: Event) -> Vec<Command> {
        let mut turn =
            Turn { plan: self, state, agenda: VecDeque::new(), commands: Vec::new(), changed: Vec::new() };
        match event {
            Event::Begin => turn.launch(0),
            Event::Finished(id, outcome) => turn.pipeline_finished(id, outcome),
            Event::Timer(id) => turn.timer_fired(id),
            Event::Stop(mode) => turn.stop(mode),
        }
        // A list and not recursion, since any number of steps in a row may end at once.
        while let Some(task) = turn.agenda.pop_front() {
            match task {
                Task::Start(id) => turn.start(id),
                Task::Report(id) => turn.report(id),
            }
        }
        turn.changed.sort_unstable();
        turn.changed.dedup();
        turn.changed.into_iter().map(Command::Save).chain(turn.commands).collect()
    }
}

/// The handling of one event.
struct Turn<'t, 'a> {
    plan: &'t Plan<'a>,
    state: &'t mut State,
    agenda: VecDeque<Task>,
    commands: Vec<Command>,
    changed: Vec<StepId>,
}

enum Task {
    Start(StepId),
    /// Tell the step's parent that it has ended.
    Report(StepId),
}

impl<'a> Turn<'_, 'a> {
    fn step(&self, id: StepId) -> &'a Step {
        self.plan.step(self.state, id)
    }

    fn node(&self, id: StepId) -> &Node {
        &self.state.nodes[id]
    }

    fn live(&mut self, id: StepId) -> &mut Live {
        &mut self.state.nodes[id].live
    }

    /// The record, to be changed and saved.
    fn record(&mut self, id: StepId) -> &mut crate::Record {
        self.changed.push(id);
        &mut self.state.nodes[id].record
    }

    /// The status of a step that is cut short, if this one is to start nothing more.
    fn halted(&self, id: StepId) -> Option<StepStatus> {
        if self.node(id).live.aborted {
            Some(StepStatus::Aborted)
        } else {
            self.state.stopping.then_some(StepStatus::Stopped)
        }
    }

    fn launch(&mut self, id: StepId) {
        self.live(id).active = true;
        self.agenda.push_back(Task::Start(id));
    }

    fn start(&mut self, id: StepId) {
        let (step, record) = (self.step(id), &self.node(id).record);
        if record.status.is_complete() || record.status == StepStatus::Failed {
            // It ended before a crash, or is kept by a restart.
            return self.agenda.push_back(Task::Report(id));
        } else if !step.is_enabled() {
            self.skip(id);
            return self.agenda.push_back(Task::Report(id));
        } else if self.halted(id).is_some() {
            return self.agenda.push_back(Task::Report(id));
        } else if record.error.is_some() {
            return self.resume_failure(id);
        }
        if let Body::Pipeline(_) = step.body() {
            return self.attempt(id);
        }
        let record = self.record(id);
        record.attempts += u32::from(!record.status.is_active());
        record.status = StepStatus::Running;
        if let Some(timeout) = Span::limit(step.timeout) {
            self.set_timer(id, timeout);
        }
        self.start_children(id);
    }

    fn skip(&mut self, id: StepId) {
        self.state.mark_skipped(id, &mut |id| self.changed.push(id));
    }

    /// Ends a step, with nothing in it still running.
    fn end(&mut self, id: StepId, status: StepStatus) {
        self.cancel_timer(id);
        let record = self.record(id);
        record.status = status;
        record.successes += u32::from(status == StepStatus::Done);
        self.agenda.push_back(Task::Report(id));
    }

    fn report(&mut self, id: StepId) {
        *self.live(id) = Live::default();
        let node = self.node(id);
        let Some(parent) = node.parent else {
            let end = match node.record.error.clone() {
                _ if node.record.status.is_complete() => End::Done,
                Some(error) if !self.state.stopping => End::Failed(error),
                _ => End::Stopped,
            };
            return self.commands.push(Command::End(end));
        };
        if self.node(parent).handler == Some(id) {
            self.handler_ended(parent, id)
        } else {
            self.child_ended(parent, id)
        }
    }

    fn set_timer(&mut self, id: StepId, after: std::time::Duration) {
        self.live(id).has_timer = true;
        self.commands.push(Command::SetTimer(id, after));
    }

    fn cancel_timer(&mut self, id: StepId) {
        if std::mem::take(&mut self.live(id).has_timer) {
            self.commands.push(Command::CancelTimer(id));
        }
    }

    fn timer_fired(&mut self, id: StepId) {
        if !std::mem::take(&mut self.live(id).has_timer) {
            return;
        }
        if let Body::Pipeline(_) = self.step(id).body() { self.attempt(id) } else { self.time_out(id) }
    }

    fn stop(&mut self, mode: StopMode) {
        self.state.stopping = true;
        for id in self.state.steps() {
            self.cut_short(id, (mode == StopMode::Now).then_some("stop"));
        }
    }
}
