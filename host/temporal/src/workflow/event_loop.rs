//! The loop around the plan reducer.
//!
//! Each turn waits for one thing to happen, tells the reducer, notes what changed as one update of the
//! [journal](crate::journal), and starts the steps that have become due. The embedded driver has to
//! commit an update before it acts on it. Here Temporal's history does that job, since replaying the
//! history gives the same updates again.
//!
//! The order of the statements in [`EventLoop::run`] and [`EventLoop::wait`] is the order of the
//! workflow's commands, and recorded histories depend on it.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use sluicegate_engine::driver::Task;
use sluicegate_plan::{Command, End, Event, Outcome, Plan, StepId, StopMode};
use sluicegate_runtime::{RunStatus, Workflow};
use sluicegate_store::runs::{EndedAttempt, StepRow, Update};
use sluicegate_workflow::Exclusive;
use temporalio_sdk::{LocalActivityOptions, WorkflowContext, WorkflowResult};

use super::step::{RunningStep, StepEnd};
use super::timers::{Alarm, DueTimer, deadline, due_timers};
use super::{PlanWorkflow, never_cancelled};
use crate::journal::JournalPart;
use crate::messages::{ArchiveRequest, Checkpoint, ClaimRequest, DueStep, StepRequest, StepResult};
use crate::offload::Offloadable;
use crate::worker::Activities;

/// A history is full when it has more events than this, or about this many bytes of steps' results.
const MAX_HISTORY_EVENTS: u32 = 20_000;
const MAX_HISTORY_BYTES: usize = 16 << 20;
/// The most that one result counts toward that, since a larger one is moved to the shared store.
const MAX_RESULT_BYTES_IN_HISTORY: usize = 20 << 10;
/// Updates are archived once the results in them have more bytes than this.
const MAX_UNARCHIVED_BYTES: usize = 1 << 20;
/// How long a run that `exclusive` has waiting pauses between its claims.
const CLAIM_INTERVAL_MS: i64 = 2000;
const LOCAL_ACTIVITY_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) struct EventLoop<'a> {
    ctx: &'a WorkflowContext<PlanWorkflow>,
    plan: Plan<'a>,
    exclusive: Option<Exclusive>,
    /// All that has to survive continuing as new. The fields below do not.
    checkpoint: Checkpoint,
    running_steps: Vec<RunningStep<'a>>,
    alarm: Alarm<'a>,
    /// What this turn has changed so far.
    update: Update,
    unarchived_bytes: usize,
    history_bytes: usize,
}

/// What ends a wait.
enum Wakeup {
    StopRequested,
    StepEnded(StepId, StepEnd),
    /// The alarm has rung that was set for this time.
    Alarm(i64),
}

impl<'a> EventLoop<'a> {
    pub(super) fn new(
        ctx: &'a WorkflowContext<PlanWorkflow>,
        file: &'a Workflow,
        checkpoint: Checkpoint,
    ) -> Self {
        Self {
            ctx,
            plan: Plan::new(file, checkpoint.frozen.start.clone()),
            exclusive: file.root().exclusive,
            checkpoint,
            running_steps: Vec::new(),
            alarm: Alarm::default(),
            update: Update::default(),
            unarchived_bytes: 0,
            history_bytes: 0,
        }
    }

    /// Goes on until the run ends, or continues in a new history.
    pub(super) async fn run(mut self) -> WorkflowResult<RunStatus> {
        loop {
            self.apply_requested_stop();
            if !self.checkpoint.has_begun {
                self.try_to_begin().await?;
            }
            if let Some(status) = self.end_turn() {
                self.archive().await?;
                return Ok(status);
            }

            let is_full =
                self.ctx.history_length() > MAX_HISTORY_EVENTS || self.history_bytes > MAX_HISTORY_BYTES;
            if self.running_steps.is_empty() && (is_full || self.ctx.continue_as_new_suggested()) {
                self.archive().await?;
                return self.continue_as_new();
            }
            if self.unarchived_bytes > MAX_UNARCHIVED_BYTES {
                self.archive().await?;
            }
            if !is_full {
                self.start_due_steps();
            }

            match self.wait().await {
                // The next turn begins by applying it.
                Wakeup::StopRequested => {}
                Wakeup::StepEnded(step, StepEnd::Reported(result)) => self.step_reported(step, *result),
                Wakeup::StepEnded(step, StepEnd::Lost) => self.step_lost(step),
                Wakeup::Alarm(time) => self.fire_timers(time.max(self.now())),
            }
        }
    }

    /// Temporal's time, which is the same in a replay, in milliseconds since 1970.
    fn now(&self) -> i64 {
        let since_1970 = self.ctx.workflow_time().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        since_1970.unwrap_or_default().as_millis() as i64
    }

    fn requested_stop(&self) -> Option<StopMode> {
        if self.ctx.cancellation_token().is_cancelled() {
            return Some(StopMode::Now);
        }
        self.ctx.state(|shared| shared.signalled_stop)
    }

    fn apply_requested_stop(&mut self) {
        if let Some(mode) = self.requested_stop()
            && Some(mode) > self.checkpoint.applied_stop
        {
            self.checkpoint.applied_stop = Some(mode);
            self.apply(Event::Stop(mode));
        }
    }

    /// Begins the run, unless another run of the file is under way and `exclusive` minds that.
    async fn try_to_begin(&mut self) -> WorkflowResult<()> {
        // A run that has been stopped starts no step, so it need not wait for its turn.
        let needs_claim = self.exclusive.is_some() && self.checkpoint.applied_stop.is_none();
        if !needs_claim || self.claim().await? {
            self.checkpoint.has_begun = true;
            self.apply(Event::Begin);
        } else if self.exclusive == Some(Exclusive::Fail) {
            self.update.set_end(End::Failed(self.checkpoint.frozen.already_running()));
        }
        Ok(())
    }

    async fn claim(&self) -> WorkflowResult<bool> {
        let request =
            ClaimRequest { run: self.checkpoint.attempt.run.clone(), file: self.checkpoint.frozen.path() };
        Ok(self.ctx.execute_local_activity(Activities::claim, request, local_activity_options()).await?)
    }

    /// Adds this turn's update to the journal. If it ends the run, this gives the run's status.
    fn end_turn(&mut self) -> Option<RunStatus> {
        if self.update.is_empty() {
            return None;
        }
        let update = Update { time: self.now(), ..std::mem::take(&mut self.update) };
        let status = update.end.as_ref().map(|(status, _)| *status);
        self.ctx.state_mut(|shared| shared.unarchived.updates.push(update));
        status
    }

    /// Moves the unarchived updates to the shared store. Queries get them from here until they are there.
    async fn archive(&mut self) -> WorkflowResult<()> {
        let part = self.ctx.state(|shared| shared.unarchived.clone());
        let archived = part.next_number();
        let request = ArchiveRequest { attempt: self.checkpoint.attempt.clone(), part };
        self.ctx.execute_local_activity(Activities::archive, request, local_activity_options()).await?;

        self.ctx.state_mut(|shared| shared.unarchived = JournalPart { first: archived, updates: Vec::new() });
        self.checkpoint.archived_updates = archived;
        self.unarchived_bytes = 0;
        Ok(())
    }

    /// The SDK ends a history in this way through an `Err`, which the workflow has to return.
    fn continue_as_new(mut self) -> WorkflowResult<RunStatus> {
        self.checkpoint.requested_stop = self.requested_stop();
        let run = self.checkpoint.attempt.run.clone();
        let Err(termination) =
            self.ctx.continue_as_new(Offloadable::new(&run, self.checkpoint), Default::default());
        Err(termination)
    }

    fn start_due_steps(&mut self) {
        let Checkpoint { attempt, state, due_steps, max_running_steps, .. } = &mut self.checkpoint;
        while self.running_steps.len() < *max_running_steps
            && let Some(DueStep { step, follows_loss }) = due_steps.pop_front()
        {
            let task =
                Task::new(&attempt.run.owner, &self.plan, state, step).with_values(&self.plan, state, step);
            let request = StepRequest { attempt: attempt.clone(), task, follows_loss };
            self.running_steps.push(RunningStep::start(self.ctx, step, request));
        }
    }

    /// Waits for the next thing to happen. If several have, it takes them in a fixed order: a stop, then
    /// the steps, and then the alarm.
    async fn wait(&mut self) -> Wakeup {
        self.set_alarm();
        let applied_stop = self.checkpoint.applied_stop;
        // Cancelling the workflow ends this condition's wait too. No stop goes further than `Now`.
        let mut further_stop = (applied_stop != Some(StopMode::Now)).then(|| {
            self.ctx.wait_condition(move |shared| shared.signalled_stop > applied_stop).boxed_local()
        });

        poll_fn(|cx| {
            if let Some(further_stop) = &mut further_stop
                && further_stop.poll_unpin(cx).is_ready()
            {
                return Poll::Ready(Wakeup::StopRequested);
            }
            for index in 0..self.running_steps.len() {
                if let Poll::Ready(end) = self.running_steps[index].poll(cx, &self.checkpoint.attempt.run.id)
                {
                    let step = self.running_steps.swap_remove(index);
                    return Poll::Ready(Wakeup::StepEnded(step.id, end));
                }
            }
            self.alarm.poll(cx).map(Wakeup::Alarm)
        })
        .await
    }

    /// Sets the alarm for the earliest of the reducer's timers and the next claim.
    fn set_alarm(&mut self) {
        let now = self.now();
        let next_claim = (!self.checkpoint.has_begun).then_some(now + CLAIM_INTERVAL_MS);
        if let Some(earliest) = self.checkpoint.timers.values().copied().chain(next_claim).min() {
            self.alarm.ring_by(self.ctx, earliest, now);
        }
    }

    fn fire_timers(&mut self, now: i64) {
        for DueTimer { time, step } in due_timers(&self.checkpoint.timers, now) {
            // Firing an earlier timer may have cancelled or replaced this one.
            if self.checkpoint.timers.get(&step) == Some(&time) {
                self.checkpoint.timers.remove(&step);
                self.apply(Event::Timer(step));
            }
        }
    }

    fn step_reported(&mut self, step: StepId, result: StepResult) {
        let state = &self.checkpoint.state;
        let ended = EndedAttempt {
            step: state.name(step).to_owned(),
            number: state.record(step).attempts,
            report: result.report,
            logs: result.logs,
        };
        let bytes = serde_json::to_vec(&ended).map_or(0, |json| json.len());
        self.unarchived_bytes += bytes;
        self.history_bytes += bytes.min(MAX_RESULT_BYTES_IN_HISTORY);
        self.update.attempts.push(ended);
        self.apply(Event::Finished(step, result.outcome));
    }

    fn step_lost(&mut self, step: StepId) {
        self.apply(Event::Finished(step, Outcome::Lost));
        // If the reducer wants it run again, the next worker has to look for a receipt first.
        for due in &mut self.checkpoint.due_steps {
            if due.step == step {
                due.follows_loss = true;
            }
        }
    }

    /// Tells the reducer of an event, and carries out its commands.
    fn apply(&mut self, event: Event) {
        let now = self.now();
        let mut terminated_while_due = Vec::new();
        let Checkpoint { state, due_steps, timers, .. } = &mut self.checkpoint;
        for command in self.plan.reduce(state, event) {
            match command {
                Command::Save(step) => self.update.steps.push(StepRow::of(&self.plan, state, step)),
                Command::Run(step) => due_steps.push_back(DueStep { step, follows_loss: false }),
                Command::Terminate(step, cause) => {
                    match self.running_steps.iter_mut().find(|running| running.id == step) {
                        Some(running) => running.terminate(cause),
                        None => terminated_while_due.push(step),
                    }
                }
                Command::SetTimer(step, delay) => {
                    timers.insert(step, deadline(now, delay));
                }
                Command::CancelTimer(step) => {
                    timers.remove(&step);
                }
                Command::End(end) => self.update.set_end(end),
            }
        }
        if !terminated_while_due.is_empty() {
            self.withdraw(terminated_while_due);
        }
    }

    /// Ends steps that were terminated before any worker had them.
    fn withdraw(&mut self, mut steps: Vec<StepId>) {
        steps.sort_unstable();
        self.checkpoint.due_steps.retain(|due| steps.binary_search(&due.step).is_err());
        for step in steps {
            self.apply(Event::Finished(step, Outcome::Terminated));
        }
    }
}

fn local_activity_options() -> LocalActivityOptions {
    LocalActivityOptions::builder()
        .start_to_close_timeout(LOCAL_ACTIVITY_TIMEOUT)
        .cancellation_token(never_cancelled())
        .build()
}
