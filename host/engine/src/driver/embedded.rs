//! The driver that runs a plan in this process: commit, then act.
//!
//! Each turn gives the reducer all the events that are ready. What it wants saved is gathered in one
//! [`Update`], and the pipelines that it wants started are held back until that is on disk. So a step's
//! outcome is durable before anything that depends on it starts, and a crash at any moment leaves a
//! record from which a restart repeats no finished step. Pipelines that end during a commit share the
//! next one, which is why many parallel steps need few commits.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sluicegate_plan::{Command, Event, Outcome, Plan, StepId};
use sluicegate_runtime::advanced::Started;
use sluicegate_runtime::{Control, Failure, Report};
use sluicegate_store::Owner;
use sluicegate_store::runs::{EndedAttempt, RunStash, StepRow, StoredLine, Update};
use tokio_util::time::{DelayQueue, delay_queue};
use tracing::Instrument;

use super::{ActiveRun, Driver, Task, TaskEnvironment};

/// The longest that the driver keeps its thread to itself.
const LONGEST_TURN: Duration = Duration::from_millis(1);
/// The timer wheel takes no more than about two years.
const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);
/// About what the rows of an attempt take in the store, besides its outputs.
const ATTEMPT_BYTES: usize = 512;
/// About what a log line takes in the store, besides its text.
const LOG_LINE_BYTES: usize = 128;

/// Drives runs in this process, on the engine's own runtime.
pub struct Embedded;

#[async_trait]
impl Driver for Embedded {
    async fn drive(&self, run: &mut ActiveRun) -> Result<(), Failure> {
        let workflow = run.program.workflow().clone();
        let plan = Plan::new(&workflow, run.frozen.start.clone());
        let span = tracing::info_span!("run", id = run.id(), workflow = run.frozen.title());
        let mut event_loop = EventLoop::new(run, plan);
        let driven = event_loop.run_to_end().instrument(span).await;
        event_loop.wind_down().await;
        driven
    }

    async fn forget_run(&self, _: &Owner, _: &str) -> Result<(), Failure> {
        // All that it keeps is in the store.
        Ok(())
    }

    async fn forget_owner(&self, _: &Owner) -> Result<(), Failure> {
        // A run that it drives ends when its future is dropped.
        Ok(())
    }
}

struct EventLoop<'a> {
    run: &'a mut ActiveRun,
    plan: Plan<'a>,
    stash: Arc<RunStash>,
    running: FuturesUnordered<Started<Finished>>,
    timers: DelayQueue<StepId>,
    timer_keys: HashMap<StepId, delay_queue::Key>,
    uncommitted: Update,
    /// The steps that start once `uncommitted` is on disk.
    due: Vec<(StepId, Control)>,
}

struct Finished {
    step: StepId,
    outcome: Outcome,
    report: Report,
}

impl Drop for EventLoop<'_> {
    fn drop(&mut self) {
        self.run.handle.terminate_all_steps();
    }
}

impl<'a> EventLoop<'a> {
    fn new(run: &'a mut ActiveRun, plan: Plan<'a>) -> Self {
        Self {
            stash: Arc::new(RunStash { run: run.record().clone(), meter: run.runtime.meter() }),
            run,
            plan,
            running: FuturesUnordered::new(),
            timers: DelayQueue::new(),
            timer_keys: HashMap::new(),
            uncommitted: Update::default(),
            due: Vec::new(),
        }
    }

    async fn run_to_end(&mut self) -> Result<(), Failure> {
        let handle = self.run.handle.clone();
        let mut stops = handle.watch_stops();
        let mut store_failure = pin!(handle.relay_stops());
        let mut suspended = pin!(handle.suspended().fuse());
        let mut last_yield = Instant::now();

        if let Some(mode) = handle.requested_stop() {
            self.apply(Event::Stop(mode));
        }
        self.apply(Event::Begin);
        loop {
            // All that ended during the last commit goes into this one.
            while let Some(Some(finished)) = self.running.next().now_or_never() {
                self.finish(finished);
            }
            let is_suspended = handle.is_suspended();
            if is_suspended {
                self.leave_due_steps();
            }
            let has_ended = self.uncommitted.end.is_some();
            self.commit_and_start().await?;
            if has_ended || (is_suspended && self.running.is_empty()) {
                return Ok(());
            }

            // Nothing here need wait, and signals, timers and other tenants must still be served.
            if last_yield.elapsed() > LONGEST_TURN {
                tokio::task::yield_now().await;
                last_yield = Instant::now();
            }
            tokio::select! {
                biased;
                Ok(()) = stops.changed() => {
                    if let Some(mode) = handle.requested_stop() {
                        self.apply(Event::Stop(mode));
                    }
                }
                failure = &mut store_failure => return Err(failure),
                Some(timer) = self.timers.next() => {
                    self.timer_keys.remove(timer.get_ref());
                    self.apply(Event::Timer(timer.into_inner()));
                }
                Some(finished) = self.running.next() => self.finish(finished),
                () = &mut suspended => {}
            }
        }
    }

    async fn commit_and_start(&mut self) -> Result<(), Failure> {
        let update = std::mem::take(&mut self.uncommitted);
        if !update.is_empty() {
            self.run.record().update(update).await?;
        }
        let is_alone = self.due.len() == 1;
        for (step, control) in std::mem::take(&mut self.due) {
            let attempt = self.attempt(step, control).in_current_span();
            // A lone step begins on this thread, so that a tiny one never changes thread.
            let runtime = &self.run.runtime;
            self.running.push(if is_alone { runtime.start(attempt) } else { runtime.spawn(attempt) });
        }
        Ok(())
    }

    /// Leaves the steps that are due to the process that resumes the run, which counts their attempts.
    fn leave_due_steps(&mut self) {
        for (step, _) in self.due.drain(..) {
            self.uncommitted
                .steps
                .push(StepRow::of(&self.plan, &self.run.state, step).without_latest_attempt());
        }
    }

    /// Lets what is still running clean up, when the store has failed.
    async fn wind_down(mut self) {
        self.run.handle.terminate_all_steps();
        while self.running.next().await.is_some() {}
    }

    fn finish(&mut self, Finished { step, outcome, report }: Finished) {
        self.run.handle.remove_step(step);
        let output_bytes: usize = report.outputs.values().map(|blocks| blocks.as_json().len()).sum();
        self.stash.meter.overdraw((output_bytes + ATTEMPT_BYTES) as u64);
        self.uncommitted.attempts.push(EndedAttempt {
            step: self.run.state.name(step).to_owned(),
            number: self.run.state.record(step).attempts,
            report,
            logs: Vec::new(),
        });
        self.apply(Event::Finished(step, outcome));
    }

    fn apply(&mut self, event: Event) {
        let ActiveRun { state, handle, .. } = &mut *self.run;
        for command in self.plan.reduce(state, event) {
            match command {
                Command::Save(step) => self.uncommitted.steps.push(StepRow::of(&self.plan, state, step)),
                Command::Run(step) => self.due.push((step, handle.add_step(step, state.name(step)))),
                Command::Terminate(step, cause) => handle.terminate_step(step, &cause),
                Command::SetTimer(step, after) => {
                    let key = self.timers.insert(step, after.min(LONGEST_TIMER));
                    self.timer_keys.insert(step, key);
                }
                Command::CancelTimer(step) => {
                    if let Some(key) = self.timer_keys.remove(&step) {
                        self.timers.remove(&key);
                    }
                }
                Command::End(end) => self.uncommitted.set_end(end),
            }
        }
    }

    /// The attempt that is due at a step, as work that can move to another thread.
    fn attempt(&self, step: StepId, control: Control) -> impl Future<Output = Finished> + use<> {
        let run = &*self.run;
        let definition = self.plan.step(&run.state, step);
        let prepared = run.pipelines[&definition.name].clone();
        let mut task = Task::new(run.owner(), &self.plan, &run.state, step);
        // A pipeline that uses a variable which had no value before the run is prepared again.
        let mut to_prepare = None;
        if !prepared.is_complete() {
            task = task.with_values(&self.plan, &run.state, step);
            to_prepare = Some((run.program.clone(), definition.clone()));
        }

        let stash = self.stash.clone();
        let secrets = run.runtime.secrets().clone();
        let on_log = self.log_recorder();
        async move {
            let pipeline = match &to_prepare {
                Some((program, definition)) => task.prepare(program, definition).await,
                None => Ok(prepared),
            };
            // No step starts for a tenant whose storage is overdrawn.
            let pipeline = stash.meter.store(0).and(pipeline);
            let input = stash.run.input();
            let environment =
                TaskEnvironment { input, stash, control: &control, secrets, output: None, on_log };
            let (outcome, report) = task.perform(pipeline, environment).await;
            Finished { step, outcome, report }
        }
    }

    /// What shows a step's log lines, charges for them and stores them.
    fn log_recorder(&self) -> impl Fn(StoredLine) + use<> {
        let logger = self.run.runtime.logger().clone();
        let stash = self.stash.clone();
        move |stored| {
            logger(stored.shown());
            stash.meter.overdraw((stored.line.message.len() + LOG_LINE_BYTES) as u64);
            stash.run.log(stored);
        }
    }
}
