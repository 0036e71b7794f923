//! The embedded driver: it feeds the reducer, makes its decisions durable, and carries them out.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sluicegate_plan::{Command, Event, Outcome, Plan, StepId};
use sluicegate_runtime::advanced::Started;
use sluicegate_runtime::{Control, Failure, Report};
use tokio_util::time::{DelayQueue, delay_queue};
use tracing::Instrument;

use super::{Ended, Recorded, StepRow, Task, Update, Workplace};
use crate::StoredLine;
use crate::store::RunStash;

/// The longest that the driver keeps its thread to itself.
const BUSY: Duration = Duration::from_millis(1);
/// The timer wheel takes no more than about two years.
const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);
/// About what a step's rows or a log line take, besides their text.
const ROW_BYTES: usize = 512;

type Finished = (StepId, Outcome, Report);

impl Recorded {
    /// Drives the run to its end. The report shows nothing that is not on disk.
    pub async fn drive(mut self) -> Report {
        let workflow = self.checked.program.workflow().clone();
        let plan = Plan::new(&workflow, self.frozen.start.clone());
        let span = tracing::info_span!("run", id = self.key.id, workflow = self.frozen.title());
        let (pipelines, timers, timer_keys, update, to_run) = Default::default();
        let (store, run, meter) = (self.engine.store.clone(), self.key.clone(), self.engine.runtime.meter());
        let stash = Arc::new(RunStash { store, run, meter });
        let mut driver =
            Driver { run: &mut self, plan, stash, pipelines, timers, timer_keys, update, to_run };
        let driven = driver.drive().instrument(span).await;
        driver.wind_down().await;
        self.conclude(driven)
    }
}

struct Driver<'a> {
    run: &'a mut Recorded,
    plan: Plan<'a>,
    stash: Arc<RunStash>,
    pipelines: FuturesUnordered<Started<Finished>>,
    timers: DelayQueue<StepId>,
    timer_keys: HashMap<StepId, delay_queue::Key>,
    /// What is still to be committed, and the steps that start once it is.
    update: Update,
    to_run: Vec<(StepId, Control)>,
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.stop_pipelines();
    }
}

impl Driver<'_> {
    async fn drive(&mut self) -> Result<(), Failure> {
        self.run.turn(async {}).await?;
        let (store, seq, handle) = (self.run.engine.store.clone(), self.run.key.seq, self.run.handle());
        let (mut stops, mut relay) = (handle.0.stop.subscribe(), pin!(self.run.relay_stops()));
        let (mut suspended, mut yielded) = (pin!(handle.suspended().fuse()), Instant::now());
        handle.asked_stop().into_iter().for_each(|now| self.apply(Event::Stop(now.into())));
        self.apply(Event::Begin);
        loop {
            // All that ended during the last commit goes into this one.
            while let Some(Some(finished)) = self.pipelines.next().now_or_never() {
                self.finished(finished);
            }
            let is_suspended = handle.is_suspended();
            if is_suspended {
                self.hold_back();
            }
            let (has_ended, update) = (self.update.end.is_some(), std::mem::take(&mut self.update));
            if !update.is_empty() {
                store.update(seq, update).await?;
            }
            let is_alone = self.to_run.len() == 1;
            std::mem::take(&mut self.to_run)
                .into_iter()
                .for_each(|(step, control)| self.spawn(step, control, is_alone));
            if has_ended || (is_suspended && self.pipelines.is_empty()) {
                return Ok(());
            }
            // Nothing here need wait, and signals, timers and other tenants must still be served.
            if yielded.elapsed() > BUSY {
                tokio::task::yield_now().await;
                yielded = Instant::now();
            }
            tokio::select! {
                biased;
                Ok(()) = stops.changed() => {
                    let now = *stops.borrow() == Some(true);
                    self.apply(Event::Stop(now.into()));
                }
                failure = &mut relay => return Err(failure),
                Some(timer) = self.timers.next() => {
                    self.timer_keys.remove(timer.get_ref());
                    self.apply(Event::Timer(timer.into_inner()));
                }
                Some(finished) = self.pipelines.next() => self.finished(finished),
                () = &mut suspended => {}
            }
        }
    }

    /// Leaves the steps that are due to the process that resumes the run, which counts their attempts.
    fn hold_back(&mut self) {
        for (id, _) in std::mem::take(&mut self.to_run) {
            let mut row = StepRow::of(&self.plan, &self.run.state, id);
            row.record.attempts -= 1;
            self.update.steps.push(row);
        }
    }

    /// Lets what is still running clean up, when the store has failed.
    async fn wind_down(mut self) {
        self.stop_pipelines();
        while self.pipelines.next().await.is_some() {}
    }

    fn stop_pipelines(&self) {
        self.run.handle.0.running.lock().drain().for_each(|(_, (_, control))| control.stop());
    }

    fn finished(&mut self, (id, outcome, report): Finished) {
        self.run.handle.0.running.lock().remove(&id);
        let (step, number) = (self.run.state.name(id).to_owned(), self.run.state.record(id).attempts);
        let outputs: usize = report.outputs.values().map(|blocks| blocks.as_json().len()).sum();
        self.stash.meter.overdraw((outputs + ROW_BYTES) as u64);
        self.update.attempts.push(Ended { step, number, report, logs: Vec::new() });
        self.apply(Event::Finished(id, outcome));
    }

    fn apply(&mut self, event: Event) {
        let Recorded { state, handle, .. } = &mut *self.run;
        for command in self.plan.reduce(state, event) {
            match command {
                Command::Save(id) => self.update.steps.push(StepRow::of(&self.plan, state, id)),
                Command::Run(id) => {
                    let control = Control::new();
                    handle.0.running.lock().insert(id, (state.name(id).to_owned(), control.clone()));
                    self.to_run.push((id, control));
                }
                Command::Terminate(id, cause) => {
                    handle
                        .0
                        .running
                        .lock()
                        .get(&id)
                        .into_iter()
                        .for_each(|(_, control)| control.stop_because(&cause));
                }
                Command::SetTimer(id, after) => {
                    _ = self.timer_keys.insert(id, self.timers.insert(id, after.min(LONGEST_TIMER)))
                }
                Command::CancelTimer(id) => {
                    _ = self.timer_keys.remove(&id).map(|key| self.timers.remove(&key))
                }
                Command::End(end) => self.update.ends(end),
            }
        }
    }

    fn spawn(&mut self, id: StepId, control: Control, is_alone: bool) {
        let Recorded { engine, state, checked, .. } = &*self.run;
        let (mut task, step) =
            (Task::new(&engine.store.tenant(), &self.plan, state, id), self.plan.step(state, id));
        let pipeline = checked.pipelines[&step.name].clone();
        // One that uses a variable which had no value before the run is prepared again.
        let unprepared = (!pipeline.is_complete()).then(|| (checked.program.clone(), step.clone()));
        if unprepared.is_some() {
            task = task.with_values(&self.plan, state, id);
        }
        let (stash, logger, secrets) =
            (self.stash.clone(), engine.runtime.logger().clone(), engine.runtime.secrets().clone());
        let run = async move {
            let pipeline = match &unprepared {
                Some((program, step)) => task.prepare(program, step).await,
                None => Ok(pipeline),
            };
            let (pipeline, own) = (stash.meter.store(0).and(pipeline), stash.clone());
            let on_log = move |stored: StoredLine| {
                logger(stored.shown());
                own.meter.overdraw((stored.line.message.len() + ROW_BYTES / 4) as u64);
                own.store.log(own.run.seq, stored);
            };
            let input = stash.store.input(&stash.run.id);
            let (outcome, report) = task
                .perform(
                    pipeline,
                    Workplace { input, stash, control: &control, secrets, output: None, on_log },
                )
                .await;
            (id, outcome, report)
        };
        let (runtime, run) = (&engine.runtime, run.in_current_span());
        self.pipelines.push(if is_alone { runtime.start(run) } else { runtime.spawn(run) });
    }
}
