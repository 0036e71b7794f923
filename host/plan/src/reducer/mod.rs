//! The reducer, which turns one event into changes to the state and commands for the driver.
//!
//! # A step's life
//!
//! 1. Its parent launches it, and [`Reducer::start`] looks at its record. A step that has ended
//!    already, before a crash or a restart, does nothing more. That is all there is to resuming a run:
//!    it begins at the top like a new one, and passes over what is finished.
//! 2. Its body runs, in the way of its kind. A pipeline makes attempts (`pipeline.rs`). A serial or
//!    parallel step launches its children (`children.rs`). A `case` skips all branches but one
//!    (`case.rs`), and then goes on like a serial step.
//! 3. If the body fails, its `on_error` applies (`failure.rs`).
//! 4. [`Reducer::end`] gives it its last status, and its parent is notified. When the root ends, so
//!    does the run.
//!
//! A step ends only once nothing inside it is running. A timeout or a stop therefore ends nothing
//! directly. It marks steps as halted and terminates their pipelines, and the steps then end from the
//! bottom up as those pipelines do.
//!
//! # Order
//!
//! The same state and event always give the same commands in the same order: the `Save`s by step, and then
//! the others as they arose. Temporal replays a run's history against that order, so a change to it
//! breaks runs that are under way.
//!
//! # Adding a kind of step
//!
//! Give it a file beside these and an arm in [`Reducer::start_body`]. If it has children, say in
//! `children.rs` how many may run at once and when it gives up. `state.rs` makes the nodes for children,
//! `variables.rs` decides what they see, and `restart.rs` what is kept of them.

mod case;
mod children;
mod failure;
mod pipeline;

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Duration;

use sluicegate_workflow::{Body, Span, Step};

use crate::state::{Node, Progress, ROOT};
use crate::{Command, End, Event, Plan, Record, State, StepId, StepStatus, StopMode};

impl Plan<'_> {
    /// Applies one event, and says what the driver must do. Its cost is that of the steps that
    /// start or end because of the event, whatever the size of the plan.
    pub fn reduce(&self, state: &mut State, event: Event) -> Vec<Command> {
        let mut reducer =
            Reducer { plan: self, state, queue: VecDeque::new(), commands: Vec::new(), to_save: Vec::new() };
        match event {
            Event::Begin => reducer.launch(ROOT),
            Event::Finished(id, outcome) => reducer.pipeline_finished(id, outcome),
            Event::Timer(id) => reducer.timer_fired(id),
            Event::Stop(mode) => reducer.stop(mode),
        }
        reducer.finish()
    }
}

/// The handling of one event.
struct Reducer<'r, 'w> {
    plan: &'r Plan<'w>,
    state: &'r mut State,
    /// A queue takes the place of recursion, since any number of steps in a row may end at once.
    queue: VecDeque<Work>,
    /// Every command but the `Save`s.
    commands: Vec<Command>,
    /// The steps whose records have changed. A step may be here more than once.
    to_save: Vec<StepId>,
}

enum Work {
    Start(StepId),
    /// Tell the step's parent that it has ended.
    NotifyParent(StepId),
}

impl<'w> Reducer<'_, 'w> {
    /// Does all that follows from the event, and gives the commands.
    fn finish(mut self) -> Vec<Command> {
        while let Some(work) = self.queue.pop_front() {
            match work {
                Work::Start(id) => self.start(id),
                Work::NotifyParent(id) => self.notify_parent(id),
            }
        }
        self.to_save.sort_unstable();
        self.to_save.dedup();
        let saves = self.to_save.into_iter().map(Command::Save);
        saves.chain(self.commands).collect()
    }

    /// Queues the start of a step. Its parent is notified exactly once for each launch.
    fn launch(&mut self, id: StepId) {
        self.progress_mut(id).is_launched = true;
        self.queue.push_back(Work::Start(id));
    }

    fn start(&mut self, id: StepId) {
        let status = self.record(id).status;
        if status.is_complete() || status == StepStatus::Failed {
            // It ended before a crash, or is kept by a restart.
            self.queue.push_back(Work::NotifyParent(id));
        } else if !self.step(id).is_enabled() {
            self.skip(id);
            self.queue.push_back(Work::NotifyParent(id));
        } else if self.is_halted(id) {
            self.queue.push_back(Work::NotifyParent(id));
        } else if self.record(id).error.is_some() {
            // Its body failed before a crash, so only what follows the failure is left.
            self.retry_or_handle_failure(id);
        } else {
            self.start_body(id);
        }
    }

    /// This is where the kinds of step part ways.
    fn start_body(&mut self, id: StepId) {
        match self.step(id).body() {
            Body::Pipeline(_) => self.start_attempt(id),
            Body::Serial | Body::Parallel => {
                self.enter_parent(id);
                self.start_children(id);
            }
            Body::Case(variable) => {
                self.enter_parent(id);
                self.start_case(id, variable);
            }
        }
    }

    /// Marks a step that has children as running, and starts the clock for its `timeout`.
    fn enter_parent(&mut self, id: StepId) {
        let record = self.record_mut(id);
        // Going on after a crash is not a new attempt.
        if !record.status.is_active() {
            record.attempts += 1;
        }
        record.status = StepStatus::Running;
        if let Some(timeout) = Span::limit(self.step(id).timeout) {
            self.set_timer(id, timeout);
        }
    }

    fn skip(&mut self, id: StepId) {
        self.state.mark_skipped(id, &mut self.to_save);
    }

    /// Ends a step in which nothing is running any more.
    fn end(&mut self, id: StepId, status: StepStatus) {
        self.cancel_timer(id);
        let record = self.record_mut(id);
        record.status = status;
        if status == StepStatus::Done {
            record.successes += 1;
        }
        self.queue.push_back(Work::NotifyParent(id));
    }

    fn notify_parent(&mut self, id: StepId) {
        *self.progress_mut(id) = Progress::default();
        match self.node(id).parent {
            None => self.end_run(),
            Some(parent) if self.node(parent).exception_step == Some(id) => {
                self.exception_step_ended(parent, id);
            }
            Some(parent) => self.child_ended(parent, id),
        }
    }

    fn end_run(&mut self) {
        let root = self.record(ROOT);
        let end = if root.status.is_complete() {
            End::Done
        } else if let Some(error) = &root.error
            && !self.state.stopping
        {
            End::Failed(error.clone())
        } else {
            End::Stopped
        };
        self.commands.push(Command::End(end));
    }

    fn stop(&mut self, mode: StopMode) {
        self.state.stopping = true;
        for id in self.state.steps() {
            if mode == StopMode::Now {
                self.terminate_pipeline(id, "stop");
            }
            self.cancel_retry(id);
        }
    }

    /// Whether the step is to start nothing more, because it was aborted or the run is stopping.
    fn is_halted(&self, id: StepId) -> bool {
        self.progress(id).is_aborted || self.state.stopping
    }

    /// Ends a step that was cut short.
    fn end_halted(&mut self, id: StepId) {
        let status = if self.progress(id).is_aborted { StepStatus::Aborted } else { StepStatus::Stopped };
        self.end(id, status);
    }

    fn set_timer(&mut self, id: StepId, after: Duration) {
        self.progress_mut(id).has_timer = true;
        self.commands.push(Command::SetTimer(id, after));
    }

    fn cancel_timer(&mut self, id: StepId) {
        if self.progress(id).has_timer {
            self.progress_mut(id).has_timer = false;
            self.commands.push(Command::CancelTimer(id));
        }
    }

    /// A pipeline's timer is the wait before a retry. Any other step's is its `timeout`.
    fn timer_fired(&mut self, id: StepId) {
        // The timer may have fired just as it was cancelled.
        if !self.progress(id).has_timer {
            return;
        }
        self.progress_mut(id).has_timer = false;
        match self.step(id).body() {
            Body::Pipeline(_) => self.start_attempt(id),
            Body::Serial | Body::Parallel | Body::Case(_) => self.time_out(id),
        }
    }

    fn step(&self, id: StepId) -> &'w Step {
        self.plan.step(self.state, id)
    }

    fn node(&self, id: StepId) -> &Node {
        &self.state.nodes[id]
    }

    fn children(&self, id: StepId) -> Range<StepId> {
        self.node(id).children.clone()
    }

    fn record(&self, id: StepId) -> &Record {
        &self.node(id).record
    }

    /// The step's record, which will be saved.
    fn record_mut(&mut self, id: StepId) -> &mut Record {
        self.to_save.push(id);
        &mut self.state.nodes[id].record
    }

    fn progress(&self, id: StepId) -> &Progress {
        &self.node(id).progress
    }

    fn progress_mut(&mut self, id: StepId) -> &mut Progress {
        &mut self.state.nodes[id].progress
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluicegate_workflow::Workflow;

    use super::*;
    use crate::Start;
    use crate::testing::TestRun;

    #[test]
    fn records_are_saved_before_anything_else_is_done() {
        let mut run = TestRun::new("{ timeout: 1s, serial: [{ enabled: false, PIPELINE }, { PIPELINE }] }");
        let saves = [0, 1, 2].map(Command::Save);
        let then = [Command::SetTimer(0, Duration::from_secs(1)), Command::Run(2)];
        assert_eq!(run.reduce(Event::Begin), [&saves[..], &then].concat());
    }

    #[test]
    fn a_stop_lets_pipelines_finish_unless_it_is_now() {
        let mut run = TestRun::new("serial: [{ name: a, PIPELINE }, { name: b, PIPELINE }]");
        run.begin();
        assert!(run.send(Event::Stop(StopMode::Graceful)).is_empty());
        assert_eq!(run.send(Event::Stop(StopMode::Now)), ["terminate a for stop"]);
        assert_eq!(run.succeed("a"), ["stopped"]);
        assert_eq!(run.record("a").status, StepStatus::Done);
        assert_eq!(run.record("b").status, StepStatus::Pending);
    }

    #[test]
    fn after_a_crash_only_the_attempts_that_were_under_way_run_again() {
        let mut run =
            TestRun::new("{ restart: all-children, serial: [{ name: a, PIPELINE }, { name: b, PIPELINE }] }");
        run.begin();
        run.succeed("a");
        run.reload();
        assert_eq!(run.begin(), ["run b"]);
        assert_eq!(run.record("b").attempts, 2);
        assert_eq!(run.record("main").attempts, 1);
    }

    #[test]
    fn a_long_row_of_steps_that_end_at_once_needs_no_deep_stack() {
        let root = json!({ "serial": vec![json!({ "serial": [] }); 50_000] });
        let workflow = Workflow::from_step(serde_json::from_value(root).unwrap()).unwrap();
        let plan = Plan::new(&workflow, Start::default());
        let commands = plan.reduce(&mut plan.state(Default::default()), Event::Begin);
        assert_eq!(commands.last(), Some(&Command::End(End::Done)));
    }
}
