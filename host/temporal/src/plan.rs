//! The Temporal workflow. It feeds the plan reducer, and holds no rule of its own.
//!
//! Temporal replays this code against histories that earlier versions wrote. A change to the order
//! of its commands, or of the reducer's, has to be behind `patched`.

use std::future::poll_fn;
use std::task::Poll;
use std::time::{Duration, UNIX_EPOCH};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sluicegate_engine::driver::Task;
use sluicegate_plan::{Command, End, Event, Outcome, Plan, StepId, StopMode};
use sluicegate_runtime::{Code, Failure, Report, RunStatus};
use sluicegate_store::runs::{EndedAttempt, StepRow, Update};
use sluicegate_workflow::Exclusive;
use temporalio_common::{Priority, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure,
    LocalActivityOptions, SyncWorkflowContext, TimerOptions, WorkflowCancellationToken, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use crate::messages::{Assignment, Carried, Parcel, Performed, StintRef, Updates};
use crate::worker::Activities;

/// A step whose worker has been silent for this long is lost, and starts elsewhere.
const SILENCE: Duration = Duration::from_secs(6);
/// A pipeline's timeouts are the worker's to enforce, but Temporal wants one.
const FOR_EVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
/// From this length of history on, no step starts until the running ones have let a new history begin.
const LONG_HISTORY: u32 = 20_000;
/// The same, for about how many bytes of payloads are in it.
const LARGE_HISTORY: usize = 16 << 20;
/// The most of a payload that stays in the history.
const INLINE: usize = 20 << 10;
/// How many bytes of updates are held before they go to the shared store.
const HELD: usize = 1 << 20;
const CLAIM_AGAIN_MS: i64 = 2000;

#[workflow]
#[derive(Default)]
pub(crate) struct PlanWorkflow {
    stint: Option<StintRef>,
    stop: Option<StopMode>,
    /// The updates that are not yet in the shared store.
    held: Updates,
}

pub(crate) type PlanRun = plan_workflow::Run;

#[workflow_methods]
impl PlanWorkflow {
    #[run(name = "sluicegate.plan")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        carried: Parcel<Carried>,
    ) -> WorkflowResult<RunStatus> {
        let carried = carried.value;
        ctx.state_mut(|own| {
            (own.stint, own.stop, own.held.first) =
                (Some(carried.stint.clone()), own.stop.max(carried.stop), carried.archived)
        });
        let workflow =
            carried.frozen.parse(carried.text.as_bytes()).map_err(ApplicationFailure::non_retryable)?;
        let (plan, exclusive) =
            (Plan::new(&workflow, carried.frozen.start.clone()), workflow.root().exclusive);
        let (running, timer, update, held_bytes, history_bytes) = Default::default();
        Driver { ctx, plan, carried, running, timer, update, held_bytes, history_bytes }
            .drive(exclusive)
            .await
    }

    #[signal]
    pub(crate) fn stop(&mut self, _ctx: &mut SyncWorkflowContext<Self>, mode: StopMode) {
        self.stop = self.stop.max(Some(mode));
    }

    /// The updates of a stint from a number on, as far as they are not in the shared store.
    #[query]
    pub(crate) fn updates(
        &self,
        _ctx: &WorkflowContextView,
        asked: (StintRef, usize),
    ) -> Option<Parcel<Updates>> {
        let (stint, from) = asked;
        let first = from.max(self.held.first);
        let updates = self.held.updates.iter().skip(first - self.held.first).cloned().collect();
        (self.stint.as_ref() == Some(&stint)).then(|| Parcel::new(&stint.run, Updates { first, updates }))
    }
}

type Answer = Result<Parcel<Performed>, ActivityExecutionError>;

struct Running<'a> {
    step: StepId,
    answer: LocalBoxFuture<'a, Answer>,
    cancel: WorkflowCancellationToken,
    /// What has terminated it, which Temporal does not pass on to the worker.
    cause: Option<String>,
}

struct Driver<'a> {
    ctx: &'a WorkflowContext<PlanWorkflow>,
    plan: Plan<'a>,
    carried: Carried,
    running: Vec<Running<'a>>,
    /// One of Temporal's timers serves for the earliest of the reducer's.
    timer: Option<(i64, LocalBoxFuture<'a, ()>)>,
    update: Update,
    held_bytes: usize,
    history_bytes: usize,
}

enum Happening<'a> {
    Stop,
    Answer(Running<'a>, Box<Answer>),
    Time(i64),
}

/// Cancelling the workflow asks for a stop, which is carried out in good order.
fn unaffected() -> Option<WorkflowCancellationToken> {
    Some(WorkflowCancellationToken::new())
}

fn local() -> LocalActivityOptions {
    LocalActivityOptions::builder()
        .start_to_close_timeout(Duration::from_secs(300))
        .maybe_cancellation_token(unaffected())
        .build()
}

impl<'a> Driver<'a> {
    async fn drive(mut self, exclusive: Option<Exclusive>) -> WorkflowResult<RunStatus> {
        loop {
            if let Some(mode) = self.asked_stop().filter(|asked| Some(*asked) > self.carried.told_stop) {
                self.carried.told_stop = Some(mode);
                self.apply(Event::Stop(mode));
            }
            if !self.carried.has_begun {
                self.begin(exclusive).await?;
            }
            let (end, update) = (self.update.end.clone(), std::mem::take(&mut self.update));
            if !update.is_empty() {
                let time = self.now();
                self.ctx.state_mut(|own| own.held.updates.push(Update { time, ..update }));
            }
            let is_full = self.ctx.history_length() > LONG_HISTORY || self.history_bytes > LARGE_HISTORY;
            let turns_over = self.running.is_empty() && (is_full || self.ctx.continue_as_new_suggested());
            if end.is_some() || turns_over || self.held_bytes > HELD {
                self.archive().await?;
            }
            if let Some((status, _)) = end {
                return Ok(status);
            } else if turns_over {
                let carried = Carried { stop: self.asked_stop(), ..self.carried };
                let Err(continued) = self
                    .ctx
                    .continue_as_new(Parcel::new(&carried.stint.run.clone(), carried), Default::default());
                return Err(continued);
            }
            while !is_full
                && self.running.len() < self.carried.width
                && let Some((step, follows_loss)) = self.carried.due.pop_front()
            {
                self.assign(step, follows_loss);
            }
            match self.next().await {
                Happening::Stop => {}
                Happening::Answer(running, answer) => self.answered(running, *answer),
                Happening::Time(time) => self.fire_timers(time.max(self.now())),
            }
        }
    }

    fn now(&self) -> i64 {
        self.ctx
            .workflow_time()
            .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
            .map_or(0, |since| since.as_millis() as i64)
    }

    fn asked_stop(&self) -> Option<StopMode> {
        self.ctx
            .state(|own| own.stop)
            .max(self.ctx.cancellation_token().is_cancelled().then_some(StopMode::Now))
    }

    /// Begins, unless another run of the file is under way and `exclusive` minds that.
    async fn begin(&mut self, exclusive: Option<Exclusive>) -> WorkflowResult<()> {
        let claim = (self.carried.stint.run.clone(), self.carried.frozen.path());
        if exclusive.is_none()
            || self.carried.told_stop.is_some()
            || self.ctx.execute_local_activity(Activities::claim, claim, local()).await?
        {
            self.carried.has_begun = true;
            self.apply(Event::Begin);
        } else if exclusive == Some(Exclusive::Fail) {
            self.update.set_end(End::Failed(self.carried.frozen.already_running()));
        }
        Ok(())
    }

    async fn archive(&mut self) -> WorkflowResult<()> {
        let (held, stint) = (self.ctx.state(|own| own.held.clone()), self.carried.stint.clone());
        let first = held.first + held.updates.len();
        self.ctx.execute_local_activity(Activities::archive, (stint, held), local()).await?;
        self.ctx.state_mut(|own| own.held = Updates { first, updates: Vec::new() });
        (self.carried.archived, self.held_bytes) = (first, 0);
        Ok(())
    }

    /// Waits for what happens next. Where several things have, it takes them in a fixed order.
    async fn next(&mut self) -> Happening<'a> {
        let (ctx, now, told) = (self.ctx, self.now(), self.carried.told_stop);
        let earliest = self
            .carried
            .timers
            .values()
            .copied()
            .chain((!self.carried.has_begun).then_some(now + CLAIM_AGAIN_MS))
            .min();
        if let Some(time) = earliest.filter(|time| self.timer.as_ref().is_none_or(|(set, _)| time < set)) {
            let after = Duration::from_millis((time - now).max(1) as u64).min(FOR_EVER);
            let timer =
                ctx.timer(TimerOptions::builder(after).maybe_cancellation_token(unaffected()).build());
            self.timer = Some((time, timer.map(drop).boxed_local()));
        }
        // Cancelling the workflow ends this wait too.
        let mut stop = (told != Some(StopMode::Now))
            .then(|| ctx.wait_condition(move |own| own.stop > told).boxed_local());
        poll_fn(|cx| {
            if stop.as_mut().is_some_and(|stop| stop.poll_unpin(cx).is_ready()) {
                return Poll::Ready(Happening::Stop);
            }
            for index in 0..self.running.len() {
                if let Poll::Ready(answer) = self.running[index].answer.poll_unpin(cx) {
                    return Poll::Ready(Happening::Answer(self.running.swap_remove(index), Box::new(answer)));
                }
            }
            let fired = self.timer.take_if(|(_, timer)| timer.poll_unpin(cx).is_ready());
            fired.map_or(Poll::Pending, |(time, _)| Poll::Ready(Happening::Time(time)))
        })
        .await
    }

    fn fire_timers(&mut self, now: i64) {
        let mut due: Vec<_> = self
            .carried
            .timers
            .iter()
            .filter(|(_, time)| **time <= now)
            .map(|(step, time)| (*time, *step))
            .collect();
        due.sort_unstable();
        for (time, step) in due {
            // An earlier one may have cancelled it.
            if self.carried.timers.get(&step) == Some(&time) {
                self.carried.timers.remove(&step);
                self.apply(Event::Timer(step));
            }
        }
    }

    fn assign(&mut self, step: StepId, follows_loss: bool) {
        let (Carried { stint, state, .. }, cancel) = (&self.carried, WorkflowCancellationToken::new());
        let task = Task::new(&stint.run.owner, &self.plan, state, step).with_values(&self.plan, state, step);
        let options = ActivityOptions::with_start_to_close_timeout(FOR_EVER)
            .heartbeat_timeout(SILENCE)
            // The reducer decides on retries.
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .cancellation_token(cancel.clone())
            .summary(format!("{:.100}", task.name))
            .priority(Priority::builder().fairness_key(format!("{:.64}", stint.run.owner.key())).build());
        let assignment = Parcel::small(&stint.run, Assignment { stint: stint.clone(), task, follows_loss });
        let answer = self.ctx.execute_activity(Activities::step, assignment, options.build()).boxed_local();
        self.running.push(Running { step, answer, cancel, cause: None });
    }

    fn answered(&mut self, Running { step, cause, .. }: Running<'a>, answer: Answer) {
        let (id, state) = (&self.carried.stint.run.id, &self.carried.state);
        let refused = |failure: Failure| Performed {
            outcome: Outcome::Failed(failure.clone()),
            report: Report::refused(id.clone(), failure),
            logs: Vec::new(),
        };
        let performed = match answer {
            Ok(parcel) => Some(parcel.value),
            Err(error) if error.as_timeout().is_some() || error.as_cancelled().is_some() => None,
            Err(error) => Some(refused(
                Failure::of(Code::WorkerFailed, "the worker could not report on the step").because(&error),
            )),
        };
        // One that was terminated unasked was on a worker that is shutting down.
        let Some(Performed { outcome, mut report, logs }) =
            performed.filter(|done| cause.is_some() || !matches!(done.outcome, Outcome::Terminated))
        else {
            self.apply(Event::Finished(step, Outcome::Lost));
            return self
                .carried
                .due
                .iter_mut()
                .filter(|(due, _)| *due == step)
                .for_each(|(_, follows_loss)| *follows_loss = true);
        };
        for activity in
            report.activities.values_mut().filter(|activity| activity.caused_by.as_deref() == Some("stop"))
        {
            activity.caused_by = cause.clone().or(activity.caused_by.take());
        }
        let ended = EndedAttempt {
            step: state.name(step).to_owned(),
            number: state.record(step).attempts,
            report,
            logs,
        };
        let bytes = serde_json::to_vec(&ended).map_or(0, |json| json.len());
        (self.held_bytes, self.history_bytes) =
            (self.held_bytes + bytes, self.history_bytes + bytes.min(INLINE));
        self.update.attempts.push(ended);
        self.apply(Event::Finished(step, outcome));
    }

    fn apply(&mut self, event: Event) {
        let (now, mut unstarted) = (self.now(), Vec::new());
        let Carried { state, due, timers, .. } = &mut self.carried;
        for command in self.plan.reduce(state, event) {
            match command {
                Command::Save(step) => self.update.steps.push(StepRow::of(&self.plan, state, step)),
                Command::Run(step) => due.push_back((step, false)),
                Command::Terminate(step, cause) => {
                    match self.running.iter_mut().find(|running| running.step == step) {
                        Some(running) => {
                            running.cause.get_or_insert(cause);
                            running.cancel.cancel();
                        }
                        None => unstarted.push(step),
                    }
                }
                Command::SetTimer(step, after) => {
                    _ = timers.insert(step, now.saturating_add(after.min(FOR_EVER).as_millis() as i64))
                }
                Command::CancelTimer(step) => _ = timers.remove(&step),
                Command::End(end) => self.update.set_end(end),
            }
        }
        if !unstarted.is_empty() {
            unstarted.sort_unstable();
            due.retain(|(step, _)| unstarted.binary_search(step).is_err());
            unstarted.into_iter().for_each(|step| self.apply(Event::Finished(step, Outcome::Terminated)));
        }
    }
}
