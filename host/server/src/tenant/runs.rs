//! A tenant's recorded runs: accepted within its quotas, queued, driven, resumed and pruned.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use sluicegate_engine::{Recorded, RestartOptions, RunSummary, StopMode, Submission};
use sluicegate_runtime::{Code, ErrorKind, Failure, Report, RunStatus, Span, Variables};
use sluicegate_store::runs::{Retention, RunKind, Runs, UnfinishedRun};
use tokio::io::AsyncBufRead;
use tokio::sync::OwnedSemaphorePermit;
use tracing::Instrument;

use super::Tenant;
use super::workflows::{Deployed, weight};

/// What a new run is asked to be.
pub(crate) struct Request {
    pub(crate) workflow: String,
    pub(crate) variables: Variables,
    pub(crate) date: Option<String>,
    pub(crate) key: Option<String>,
}

/// A run's places in its tenant's queue and the server's.
type Ticket = [OwnedSemaphorePermit; 2];

impl Tenant {
    fn ticket(&self, weight: u32) -> Result<Ticket, Failure> {
        let busy = |_| Failure::of(Code::ServerBusy, "the server has as many runs waiting as it can hold");
        Ok([self.limits().accept(weight)?, self.commons.accepted.clone().try_acquire_owned().map_err(busy)?])
    }

    /// Records a run and queues it, unless its key has started one before. It gives the run's id,
    /// and whether it is new.
    pub(crate) async fn start_run(
        self: &Arc<Self>,
        request: Request,
        input: impl AsyncBufRead + Send + Unpin + 'static,
    ) -> Result<(String, bool), Failure> {
        let deployed = self.workflow(&request.workflow).await?;
        // A refusal does not wait behind the tenant's other work, but a repeat needs no ticket.
        let ticket = match self.ticket(deployed.weight) {
            Err(failure) if !request.key.as_ref().map_or(Ok(false), |key| self.knows_key(key))? => {
                return Err(failure);
            }
            ticket => ticket,
        };
        // A task of its own, so that a run is never recorded and then left undriven.
        self.runtime()
            .spawn(self.commons.tasks.track_future(self.clone().record(deployed, ticket, request, input)))
            .await
    }

    async fn record(
        self: Arc<Self>,
        deployed: Arc<Deployed>,
        ticket: Result<Ticket, Failure>,
        Request { workflow, variables, date, key }: Request,
        mut input: impl AsyncBufRead + Unpin,
    ) -> Result<(String, bool), Failure> {
        let variables = deployed.program.workflow().typed(variables);
        let _alone = futures_util::future::OptionFuture::from(
            key.as_deref().map(|key| self.key_lock(key).lock_owned()),
        )
        .await;
        if let Some(key) = &key
            && let Some(id) = Runs::of(self.store()).repeated(key, &workflow, &variables, &mut input).await?
        {
            return Ok((id, false));
        }
        let (ticket, mut program) = (ticket?, deployed.program.clone());
        let (own, most) =
            (Span::limit(program.workflow().root().timeout), self.limits().settings.quotas.run_time);
        if own.is_none_or(|own| own > most.0) {
            program = program.with_timeout(most);
        }
        let run = self.engine.submit(Submission { program, variables, date, key }, input).await?;
        Ok((self.queue(run, Some(ticket)), true))
    }

    fn knows_key(&self, key: &str) -> Result<bool, Failure> {
        let is_under_way = self.keys.lock().get(key).is_some_and(|lock| lock.strong_count() > 0);
        Ok(is_under_way || Runs::of(self.store()).has_key(key)?)
    }

    fn key_lock(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut keys = self.keys.lock();
        keys.retain(|_, lock| lock.strong_count() > 0);
        let lock = keys.get(key).and_then(std::sync::Weak::upgrade).unwrap_or_default();
        keys.insert(key.to_owned(), Arc::downgrade(&lock));
        lock
    }

    pub(crate) async fn restart_run(
        self: &Arc<Self>,
        id: &str,
        mut options: RestartOptions,
    ) -> Result<String, Failure> {
        self.deploy(async {
            let summary = self.settled(id).await?;
            if options.refresh.is_some() {
                options.latest = Some(self.latest(&summary.workflow).await?);
            }
            let ticket = self.ticket(1)?;
            self.runtime().meter().store(0)?;
            Ok(self.queue(self.engine.restart(id, options).await?, Some(ticket)))
        })
        .await
    }

    /// They were accepted once, so no quota turns them away.
    pub(super) async fn resume_runs(self: &Arc<Self>, runs: Vec<UnfinishedRun>) -> Result<(), Failure> {
        for UnfinishedRun { id, stop } in runs {
            match self.deploy(self.engine.restart(&id, RestartOptions::default())).await {
                Ok(run) => {
                    if let Some(now) = stop {
                        self.store().request_stop(&id, now).await.map(|_| run.handle().stop(now))?;
                    }
                    let ticket = self.ticket(weight(run.workflow())).ok();
                    self.queue(run, ticket);
                }
                // Its tenant has been quicker.
                Err(failure)
                    if matches!(failure.code, Code::StillRunning | Code::AlreadyDone | Code::UnknownRun) => {}
                Err(failure) if failure.kind == ErrorKind::User => {
                    Runs::of(self.store()).find(&id)?.give_up(failure).await?
                }
                Err(failure) => {
                    tracing::error!(tenant = self.name, run = id, "cannot resume a run: {failure}")
                }
            }
        }
        Ok(())
    }

    fn queue(self: &Arc<Self>, run: Recorded, ticket: Option<Ticket>) -> String {
        let (id, tenant) = (run.id().to_owned(), self.clone());
        self.runs.lock().insert(id.clone(), run.handle());
        let driven = async move {
            let (id, handle) = (run.id().to_owned(), run.handle());
            let suspend = async {
                tenant.commons.draining.cancelled().await;
                handle.suspend();
                std::future::pending().await
            };
            let report = tokio::select! {
                report = tenant.abandoned.run_until_cancelled(tenant.drive(run)) => report,
                never = suspend => never,
            };
            // A restart may have taken its place already.
            if let Entry::Occupied(listed) = tenant.runs.lock().entry(id.clone())
                && *listed.get() == handle
            {
                listed.remove();
            }
            let (status, code) = report
                .map(|report| (report.status, report.error.map(|error| error.code.to_string())))
                .unwrap_or_default();
            tracing::info!(tenant = tenant.name, run = id, ?status, code, "left a run");
            drop(ticket);
        };
        drop(self.runtime().spawn(self.commons.tasks.track_future(driven)));
        id
    }

    async fn drive(&self, mut run: Recorded) -> Report {
        let (limits, handle) = (self.limits(), run.handle());
        let _place = run.wait_for_turn(limits.running.free.acquire()).await;
        // The timeout at its top does not bind its own exception step, nor the retries of a lone pipeline.
        let overdue = async {
            tokio::time::sleep(2 * limits.settings.quotas.run_time.0).await;
            handle.stop(StopMode::Now);
            std::future::pending().await
        };
        let report = tokio::select! {
            report = run.drive().instrument(tracing::info_span!("tenant", tenant = self.name)) => report,
            never = overdue => never,
        };
        if let Some(failure) = report.error.as_ref().filter(|_| self.is_unfinished(&report.id)) {
            tracing::error!(tenant = self.name, run = report.id, "a run is left interrupted: {failure}");
        }
        report
    }

    /// The report so far, with what its running steps are doing.
    pub(crate) fn report(&self, id: &str) -> Result<Report, Failure> {
        let id = self.store().run(id)?.id;
        let handle = self.runs.lock().get(&id).cloned();
        handle.map_or_else(|| self.store().report(&id), |handle| handle.report(true))
    }

    pub(crate) async fn stop_run(&self, id: &str, now: StopMode) -> Result<(), Failure> {
        let id = self.store().request_stop(id, now).await?;
        self.runs.lock().get(&id).into_iter().for_each(|handle| handle.stop(now));
        Ok(())
    }

    pub(super) fn is_unfinished(&self, id: &str) -> bool {
        self.store()
            .run(id)
            .is_ok_and(|run| matches!(run.latest.status, RunStatus::Running | RunStatus::Interrupted))
    }

    /// A run's summary. If that shows its end, it waits the moment until its driver has let go.
    async fn settled(&self, id: &str) -> Result<RunSummary, Failure> {
        loop {
            let summary = self.store().run(id)?;
            if summary.latest.ended.is_none() || !self.runs.lock().contains_key(&summary.id) {
                return Ok(summary);
            }
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        }
    }

    pub(crate) async fn delete_run(&self, id: &str) -> Result<(), Failure> {
        let id = self.settled(id).await?.id;
        if self.delete_runs(vec![id.clone()]).await? == 0 {
            return Err(Failure::of(Code::StillRunning, format!("the run {id} is still running"))
                .hint("stop it first"));
        }
        self.remeasure();
        Ok(())
    }

    async fn delete_runs(&self, ids: Vec<String>) -> Result<usize, Failure> {
        let deleted = Runs::of(self.store()).delete(ids).await?;
        for id in &deleted {
            self.commons.options.driver.forget_run(self.store().owner(), id).await?;
        }
        Ok(deleted.len())
    }

    pub(crate) async fn prune(&self) -> Result<(), Failure> {
        let options = &self.commons.options;
        for (kind, newest) in
            [(RunKind::Recorded, options.keep_runs), (RunKind::FailedCall, options.keep_runs.div_ceil(10))]
        {
            let by_age = Retention { age: options.keep_for, ..Retention::default() };
            let by_count = Retention { newest, ..Retention::default() };
            for retention in [by_age, by_count] {
                self.delete_runs(Runs::of(self.store()).expired(kind, retention)?).await?;
            }
        }
        Ok(())
    }
}
