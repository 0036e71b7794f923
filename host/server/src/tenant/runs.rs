//! Accepting a tenant's recorded runs, driving them, and resuming them after a crash.
//!
//! A run goes through three stages:
//!
//! 1. It takes [`QueueSlots`], or is refused at once.
//! 2. The engine records it, with its input. Only then is the client told that it is accepted.
//! 3. A task of its own waits until the tenant may have another run under way, and drives it.
//!
//! Recording and queueing happen on one task that no client can cancel, so a run is never recorded and
//! then left with nothing to drive it.
//!
//! When the server drains, each run is suspended: its running steps may finish, and no more start. When
//! a server starts, it restarts every run that the store shows as unfinished, whether a drain or a
//! crash left it so. Such a run was accepted once, so no quota turns it away.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_engine::{Recorded, RestartOptions, RunHandle, RunSummary, StopMode, Submission};
use sluicegate_runtime::advanced::Program;
use sluicegate_runtime::{Code, ErrorKind, Failure, Report, RunStatus, Span, Variables};
use sluicegate_store::runs::{Runs, UnfinishedRun};
use tokio::io::AsyncBufRead;
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::Tenant;
use super::workflows::{LoadedWorkflow, queue_slots};

/// A run to start.
pub(crate) struct NewRun {
    pub(crate) workflow: String,
    pub(crate) variables: Variables,
    /// The value of `${run.date}`, if that is not to be today.
    pub(crate) date: Option<String>,
    pub(crate) idempotency_key: Option<String>,
}

pub(crate) struct StartedRun {
    pub(crate) id: String,
    /// Whether an earlier request with the same idempotency key is what started it.
    pub(crate) is_repeat: bool,
}

/// A run's room in its tenant's queue and in the server's. The run holds it until it ends.
struct QueueSlots {
    _tenant: OwnedSemaphorePermit,
    _server: OwnedSemaphorePermit,
}

impl Tenant {
    /// Records a run and queues it, unless its idempotency key has started one before.
    pub(crate) async fn start_run(
        self: &Arc<Self>,
        run: NewRun,
        input: impl AsyncBufRead + Send + Unpin + 'static,
    ) -> Result<StartedRun, Failure> {
        let workflow = self.workflow(&run.workflow).await?;
        let slots = self.take_queue_slots(workflow.queue_slots);
        // A refusal is given here, so that it does not wait behind the tenant's other work. But a
        // repeat needs no room in the queue, and has to go on.
        if let Err(refusal) = &slots
            && !self.may_be_repeat(&run)?
        {
            return Err(refusal.clone());
        }
        let task = self.clone().record_and_queue(workflow, slots, run, input);
        self.runtime().spawn(self.shared.tasks.track_future(task)).await
    }

    fn take_queue_slots(&self, count: u32) -> Result<QueueSlots, Failure> {
        let tenant = self.limits().take_queue_slots(count)?;
        let Ok(server) = self.shared.run_slots.clone().try_acquire_owned() else {
            return Err(Failure::of(Code::ServerBusy, "the server has as many runs waiting as it can hold"));
        };
        Ok(QueueSlots { _tenant: tenant, _server: server })
    }

    fn may_be_repeat(&self, run: &NewRun) -> Result<bool, Failure> {
        let Some(key) = &run.idempotency_key else { return Ok(false) };
        Ok(self.key_locks.is_in_use(key) || Runs::of(self.store()).has_key(key)?)
    }

    async fn record_and_queue(
        self: Arc<Self>,
        workflow: Arc<LoadedWorkflow>,
        slots: Result<QueueSlots, Failure>,
        run: NewRun,
        mut input: impl AsyncBufRead + Unpin,
    ) -> Result<StartedRun, Failure> {
        let variables = workflow.program.workflow().typed(run.variables);
        let _key_lock = match &run.idempotency_key {
            Some(key) => Some(self.key_locks.lock(key).await),
            None => None,
        };
        if let Some(key) = &run.idempotency_key
            && let Some(id) =
                Runs::of(self.store()).repeated(key, &run.workflow, &variables, &mut input).await?
        {
            return Ok(StartedRun { id, is_repeat: true });
        }
        let slots = slots?;
        let program = self.with_capped_timeout(workflow.program.clone());
        let submission = Submission { program, variables, date: run.date, key: run.idempotency_key };
        let recorded = self.engine.submit(submission, input).await?;
        Ok(StartedRun { id: self.queue(recorded, Some(slots)), is_repeat: false })
    }

    fn with_capped_timeout(&self, program: Program) -> Program {
        let quota = self.limits().settings.quotas.run_time;
        match Span::limit(program.workflow().root().timeout) {
            Some(timeout) if timeout <= quota.0 => program,
            _ => program.with_timeout(quota),
        }
    }

    /// Queues a run that failed or was stopped, and returns its id in full.
    pub(crate) async fn restart_run(
        self: &Arc<Self>,
        id: &str,
        mut options: RestartOptions,
    ) -> Result<String, Failure> {
        self.deploy(async {
            let summary = self.settled_summary(id).await?;
            if options.refresh.is_some() {
                options.latest = Some(self.latest_version(&summary.workflow).await?);
            }
            let slots = self.take_queue_slots(1)?;
            // This refuses a tenant whose storage is over its quota.
            self.runtime().meter().store(0)?;
            let recorded = self.engine.restart(id, options).await?;
            Ok(self.queue(recorded, Some(slots)))
        })
        .await
    }

    pub(super) async fn resume_runs(self: &Arc<Self>, runs: Vec<UnfinishedRun>) -> Result<(), Failure> {
        for UnfinishedRun { id, stop } in runs {
            match self.deploy(self.engine.restart(&id, RestartOptions::default())).await {
                Ok(run) => {
                    // A run that had been told to stop is resumed only so that it can do so.
                    if let Some(mode) = stop {
                        self.store().request_stop(&id, mode).await?;
                        run.handle().stop(mode);
                    }
                    let slots = self.take_queue_slots(queue_slots(run.workflow())).ok();
                    self.queue(run, slots);
                }
                // The tenant has restarted or deleted it meanwhile.
                Err(failure)
                    if matches!(failure.code, Code::StillRunning | Code::AlreadyDone | Code::UnknownRun) => {}
                // It would fail in the same way at every start.
                Err(failure) if failure.kind == ErrorKind::User => {
                    Runs::of(self.store()).find(&id)?.give_up(failure).await?;
                }
                Err(failure) => {
                    tracing::error!(tenant = self.name, run = id, "cannot resume a run: {failure}");
                }
            }
        }
        Ok(())
    }

    /// Starts the task that sees a run through, and returns the run's id.
    fn queue(self: &Arc<Self>, run: Recorded, slots: Option<QueueSlots>) -> String {
        let id = run.id().to_owned();
        self.active_runs.lock().insert(id.clone(), run.handle());
        let tenant = self.clone();
        let task = async move {
            tenant.supervise(run).await;
            drop(slots);
        };
        // The task goes on without its handle.
        drop(self.runtime().spawn(self.shared.tasks.track_future(task)));
        id
    }

    /// Drives a run until it ends, is suspended by a drain, or is abandoned.
    async fn supervise(&self, run: Recorded) {
        let id = run.id().to_owned();
        let handle = run.handle();
        let suspend_on_drain = async {
            self.shared.draining.cancelled().await;
            handle.suspend();
            pending().await
        };
        let report = tokio::select! {
            report = self.abandoned.run_until_cancelled(self.drive(run)) => report,
            never = suspend_on_drain => never,
        };
        self.remove_active_run(&id, &handle);

        let status = report.as_ref().map(|report| report.status).unwrap_or_default();
        let code = report.and_then(|report| report.error).map(|error| error.code.to_string());
        tracing::info!(tenant = self.name, run = id, ?status, code, "left a run");
    }

    fn remove_active_run(&self, id: &str, handle: &RunHandle) {
        let mut active_runs = self.active_runs.lock();
        // A restart may have put another handle under the same id already.
        if active_runs.get(id) == Some(handle) {
            active_runs.remove(id);
        }
    }

    async fn drive(&self, mut run: Recorded) -> Report {
        let limits = self.limits();
        let handle = run.handle();
        let _slot = run.wait_for_turn(limits.wait_for_run_slot()).await;
        // The workflow's timeout does not bind its own exception step, nor the retries of a lone pipeline.
        let stop_when_overdue = async {
            tokio::time::sleep(2 * limits.settings.quotas.run_time.0).await;
            handle.stop(StopMode::Now);
            pending().await
        };
        let report = tokio::select! {
            report = run.drive().instrument(tracing::info_span!("tenant", tenant = self.name)) => report,
            never = stop_when_overdue => never,
        };
        if let Some(failure) = &report.error
            && self.is_unfinished(&report.id)
        {
            tracing::error!(tenant = self.name, run = report.id, "a run is left interrupted: {failure}");
        }
        report
    }

    /// A run's report so far, with what its running steps are doing.
    pub(crate) fn report(&self, id: &str) -> Result<Report, Failure> {
        let id = self.store().run(id)?.id;
        match self.active_run(&id) {
            Some(handle) => handle.report(true),
            None => self.store().report(&id),
        }
    }

    pub(crate) async fn stop_run(&self, id: &str, mode: StopMode) -> Result<(), Failure> {
        // The request is stored first, so that it also holds after a crash.
        let id = self.store().request_stop(id, mode).await?;
        if let Some(handle) = self.active_run(&id) {
            handle.stop(mode);
        }
        Ok(())
    }

    fn active_run(&self, id: &str) -> Option<RunHandle> {
        self.active_runs.lock().get(id).cloned()
    }

    pub(super) fn is_unfinished(&self, id: &str) -> bool {
        let Ok(run) = self.store().run(id) else { return false };
        matches!(run.latest.status, RunStatus::Running | RunStatus::Interrupted)
    }

    /// A run's summary. If that shows the run's end, this waits until its task has let go of it, so a
    /// client that has seen the end can restart or delete the run at once.
    pub(super) async fn settled_summary(&self, id: &str) -> Result<RunSummary, Failure> {
        loop {
            let summary = self.store().run(id)?;
            if summary.latest.ended.is_none() || self.active_run(&summary.id).is_none() {
                return Ok(summary);
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::testing::TestServer;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_full_queue_refuses_a_new_run_but_answers_a_repeat() {
        let server = TestServer::new().await;
        server.store_workflow("w").await;
        server
            .set_quotas(|quotas| {
                quotas.concurrent_runs = NonZeroU32::MIN;
                quotas.queued_runs = 0;
            })
            .await;
        let tenant = server.tenant();
        let start = |key: &str| {
            let run = NewRun {
                workflow: "w".to_owned(),
                variables: Variables::new(),
                date: None,
                idempotency_key: Some(key.to_owned()),
            };
            tenant.start_run(run, tokio::io::empty())
        };
        // This keeps the first run waiting in the queue.
        let _call = tenant.limits().take_call_slot().unwrap();

        let first = start("a").await.unwrap();
        assert_eq!(start("b").await.err().unwrap().code, Code::QueueQuota);
        let repeat = start("a").await.unwrap();
        assert!(!first.is_repeat && repeat.is_repeat);
        assert_eq!(repeat.id, first.id);
    }
}
