//! The embedded driver: it feeds the reducer, makes its decisions durable, and carries them out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde_json::Value;
use sluicegate_plan::{Command, End, Event, Outcome, Plan, StepId};
use sluicegate_runtime::{Control, Failure, LogLine, Report, RunStatus, Started};
use sluicegate_workflow::template::Lookup;
use tokio_util::time::{DelayQueue, delay_queue};
use tracing::Instrument;

use super::Recorded;
use crate::StoredLine;
use crate::store::{Ended, StepRow, Update};

/// How often the store is asked whether another process wants the run stopped.
const STOP_POLL: Duration = Duration::from_millis(100);
/// The longest that the driver keeps its thread to itself.
const BUSY: Duration = Duration::from_millis(2);
/// The timer wheel takes no more than about two years.
const LONGEST_TIMER: Duration = Duration::from_secs(365 * 24 * 3600);

type Finished = (StepId, Outcome, Report);

impl Recorded {
    /// Drives the run to its end. The report shows nothing that is not on disk.
    pub async fn drive(mut self) -> Report {
        let workflow = self.checked.program.workflow().clone();
        let (plan, span) =
            (Plan::new(&workflow, self.start.clone()), tracing::info_span!("run", id = self.key.id));
        let (pipelines, timers, timer_keys, update, to_run) = Default::default();
        let mut driver = Driver {
            run: &mut self,
            plan,
            pipelines,
            timers,
            timer_keys,
            update,
            to_run,
            yielded: Instant::now(),
        };
        let driven = driver.drive().instrument(span).await;
        driver.wind_down().await;

        let stored = self.engine.store.report(&self.key.id);
        match (driven, stored) {
            (Ok(()), Ok(report)) => report,
            (Ok(()), Err(failure)) | (Err(failure), Err(_)) => Report::refused(self.key.id.clone(), failure),
            (Err(failure), Ok(mut report)) => {
                (report.status, report.error) = (RunStatus::Failed, Some(failure));
                report
                    .steps
                    .values_mut()
                    .filter(|step| step.status.is_active())
                    .for_each(|step| step.status = sluicegate_plan::StepStatus::Interrupted);
                report
            }
        }
    }
}

struct Driver<'a> {
    run: &'a mut Recorded,
    plan: Plan<'a>,
    pipelines: FuturesUnordered<Started<Finished>>,
    timers: DelayQueue<StepId>,
    timer_keys: HashMap<StepId, delay_queue::Key>,
    /// What is still to be committed, and the steps that start once it is.
    update: Update,
    to_run: Vec<(StepId, Control)>,
    yielded: Instant,
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.stop_pipelines();
    }
}

impl Driver<'_> {
    async fn drive(&mut self) -> Result<(), Failure> {
        let (store, seq) = (self.run.engine.store.clone(), self.run.key.seq);
        let mut turn = Box::pin(
            futures_util::future::OptionFuture::from(
                self.run.awaits.take().map(async |key| store.lock(&key).await),
            )
            .fuse(),
        );
        let mut poll = tokio::time::interval_at(tokio::time::Instant::now() + STOP_POLL, STOP_POLL);
        poll.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut has_begun = false;
        loop {
            tokio::select! {
                biased;
                Ok(()) = self.run.stop.changed() => {
                    let now = *self.run.stop.borrow() == Some(true);
                    self.apply(Event::Stop { now });
                    if !std::mem::replace(&mut has_begun, true) {
                        self.apply(Event::Begin);
                    }
                }
                _ = poll.tick() => store.requested_stop(seq)?.into_iter().for_each(|now| self.run.handle.stop(now)),
                lock = &mut turn, if !has_begun => {
                    self.run._locks.extend(lock.transpose()?);
                    has_begun = true;
                    self.apply(Event::Begin);
                }
                Some(timer) = self.timers.next() => {
                    self.timer_keys.remove(timer.get_ref());
                    self.apply(Event::Timer(timer.into_inner()));
                }
                Some(finished) = self.pipelines.next() => self.finished(finished),
            }
            // All that ended during the last commit goes into this one.
            while let Some(Some(finished)) = self.pipelines.next().now_or_never() {
                self.finished(finished);
            }
            let (has_ended, update) = (self.update.end.is_some(), std::mem::take(&mut self.update));
            if has_ended || !update.steps.is_empty() {
                store.update(seq, update).await?;
            }
            if has_ended {
                return Ok(());
            }
            let is_alone = self.to_run.len() == 1;
            std::mem::take(&mut self.to_run)
                .into_iter()
                .for_each(|(step, control)| self.spawn(step, control, is_alone));
            // Nothing above need have waited, and signals and timers must still be served.
            if self.yielded.elapsed() > BUSY {
                tokio::task::yield_now().await;
                self.yielded = Instant::now();
            }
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
        let state = &self.run.state;
        self.update.attempts.push(Ended {
            step: state.name(id).to_owned(),
            number: state.record(id).attempts,
            report,
        });
        self.apply(Event::Finished(id, outcome));
    }

    fn apply(&mut self, event: Event) {
        for command in self.plan.reduce(&mut self.run.state, event) {
            match command {
                Command::Save(id) => self.update.steps.push(StepRow::of(&self.run.state, id)),
                Command::Run(id) => {
                    let control = Control::new();
                    self.run
                        .handle
                        .0
                        .running
                        .lock()
                        .insert(id, (self.run.state.name(id).to_owned(), control.clone()));
                    self.to_run.push((id, control));
                }
                Command::Terminate(id, cause) => {
                    self.run
                        .handle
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
                Command::End(End::Done) => self.update.end = Some((RunStatus::Done, None)),
                Command::End(End::Stopped) => self.update.end = Some((RunStatus::Stopped, None)),
                Command::End(End::Failed(error)) => self.update.end = Some((RunStatus::Failed, Some(error))),
            }
        }
    }

    fn spawn(&mut self, id: StepId, control: Control, is_alone: bool) {
        let Recorded { engine, key, state, checked, .. } = &*self.run;
        let (step, name, record) = (self.plan.step(state, id), state.name(id).to_owned(), state.record(id));
        let checked_pipeline = checked.pipelines[&step.name].clone();
        // One that uses a variable which had no value before the run is prepared again.
        let unprepared = (!checked_pipeline.is_complete()).then(|| {
            let values: HashMap<_, _> = step
                .variables_used()
                .into_iter()
                .map(|name| (name.clone(), self.plan.variable(state, id, &name)))
                .collect();
            (checked.program.clone(), step.clone(), values)
        });
        let (work, attempt, is_set) = (
            format!("{}\0{}\0{name}\0{}", engine.store.tenant(), key.id, record.successes),
            record.attempts,
            step.set.is_some(),
        );
        let (engine, key, span) = (engine.clone(), key.clone(), tracing::info_span!("step", name, attempt));

        let run = async move {
            let pipeline = match &unprepared {
                Some((program, step, values)) => {
                    program.step(step, &|name| values[name].clone().map(Lookup::Known)).await
                }
                None => Ok(checked_pipeline),
            };
            let pipeline = match pipeline {
                Ok(pipeline) => pipeline,
                Err(failure) => {
                    return (id, Outcome::Failed(failure.clone()), Report::refused(key.id, failure));
                }
            };
            let (input, store, logger) =
                (engine.store.input(&key.id), engine.store, engine.runtime.logger().clone());
            let on_log = move |line: LogLine| {
                logger(LogLine { activity: format!("{name}/{}", line.activity), ..line.clone() });
                store.log(
                    key.seq,
                    StoredLine { time: jiff::Timestamp::now(), step: name.clone(), attempt, line },
                );
            };
            let report = pipeline
                .run()
                .id(key.id)
                .input(input)
                .attempt(work, attempt)
                .control(&control)
                .on_log(on_log)
                .await;
            let outcome = match (report.status, &report.error) {
                (RunStatus::Done, _) => {
                    Outcome::Done(if is_set { pipeline.output_value(&report) } else { Value::Null })
                }
                (_, Some(failure)) => Outcome::Failed(failure.clone()),
                (_, None) => Outcome::Terminated,
            };
            (id, outcome, report)
        };
        let (runtime, run) = (&self.run.engine.runtime, run.instrument(span));
        self.pipelines.push(if is_alone { runtime.start(run) } else { runtime.spawn(run) });
    }
}
