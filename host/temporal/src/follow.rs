//! Handing a recorded run to Temporal, and keeping its record abreast.

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use sluicegate_engine::driver::{ActiveRun, Driver};
use sluicegate_runtime::advanced::new_run_id;
use sluicegate_runtime::{Code, Failure, Report};
use sluicegate_store::hosting::Definitions;
use sluicegate_store::runs::{Bookmark, RunRecord, Update};
use sluicegate_store::time::now;
use sluicegate_store::{Blobs, Owner};
use temporalio_client::errors::{
    WorkflowGetResultError, WorkflowInteractionError, WorkflowQueryError, WorkflowStartError,
};
use temporalio_client::tonic::Code as RpcCode;
use temporalio_client::{WorkflowExecutionStatus, WorkflowStartOptions};
use tokio_util::sync::CancellationToken;

use crate::Cluster;
use crate::cluster::unavailable;
use crate::messages::{Carried, Parcel, RunRef, Stint, StintRef, Updates, home};
use crate::plan::PlanWorkflow;

/// How many steps of one run are with workers at once. Temporal takes no more than 2,000.
const WIDTH: u32 = 1000;
const POLL: Duration = Duration::from_millis(400);
/// Only a worker can answer a query, so one that takes this long shows that there is none.
const QUERY_TIME: Duration = Duration::from_secs(10);
const AGAIN: Duration = Duration::from_secs(1);

#[async_trait]
impl Driver for Cluster {
    async fn drive(&self, run: &mut ActiveRun) -> Result<(), Failure> {
        let run = &*run;
        let follow = async {
            loop {
                match self.see_through(run).await {
                    // Nobody is waiting on a server's run to be told, and it has been accepted.
                    Err(failure)
                        if run.owner().is_tenant()
                            && matches!(failure.code, Code::TemporalUnavailable | Code::StoreUnavailable) =>
                    {
                        tracing::warn!(run = run.id(), "{failure}; trying again");
                        tokio::time::sleep(5 * AGAIN).await;
                    }
                    followed => return followed,
                }
            }
        };
        tokio::select! {
            biased;
            () = run.suspended() => Ok(()),
            followed = follow => followed,
        }
    }

    async fn forget_run(&self, owner: &Owner, id: &str) -> Result<(), Failure> {
        let run = RunRef { owner: owner.clone(), id: id.to_owned() };
        self.bucket.delete_folder(&run.stash()).await?;
        self.bucket.delete_folder(&run.path("")).await?;
        self.bucket.delete(&run.summary()).await
    }

    async fn forget_owner(&self, owner: &Owner) -> Result<(), Failure> {
        for id in self.ids(owner).await? {
            match self.workflow(&id).terminate(Default::default()).await {
                // Temporal does not find a workflow that has ended, which is as good as terminated.
                Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(error) => return Err(unavailable(error)),
            }
        }
        self.bucket.delete_folder(&home(owner)).await
    }
}

impl Cluster {
    /// Submits a run unless that has been done, and follows it until it ends.
    async fn see_through(&self, run: &ActiveRun) -> Result<(), Failure> {
        let reference = RunRef { owner: run.owner().clone(), id: run.id().to_owned() };
        let bookmark = match self.under_way(&reference, run.record()).await? {
            Some(bookmark) => bookmark,
            None => self.submit(run, reference.clone()).await?,
        };
        let stint = StintRef { run: reference, name: bookmark.attempt };
        let follower = Follower { cluster: self, run, stint, known: bookmark.updates, next: 0 };
        tokio::select! {
            followed = follower.follow() => followed,
            never = self.relay_stops(run) => never,
        }
    }

    /// The stint that an interrupted process was following, if that is still running or came to its end.
    async fn under_way(&self, run: &RunRef, record: &RunRecord) -> Result<Option<Bookmark>, Failure> {
        let Some(bookmark) = record.bookmark()? else { return Ok(None) };
        let stint = StintRef { run: run.clone(), name: bookmark.attempt.clone() };
        if self.running(&run.id).await?.is_none()
            && self.archived(&stint, 0).await?.last().is_none_or(|last| last.end.is_none())
        {
            return Ok(None);
        }
        record.rewind(self.bucket.read::<Stint>(&stint.path()).await?.steps).await?;
        Ok(Some(bookmark))
    }

    /// Puts all that workers need in the shared store, and starts the workflow.
    async fn submit(&self, run: &ActiveRun, reference: RunRef) -> Result<Bookmark, Failure> {
        let frozen = run.frozen();
        let store = run.record().store();
        for digest in frozen.blobs() {
            self.bucket.keep_blob(&reference.blobs(), digest, || Blobs::of(store).get(digest)).await?;
        }
        let secrets = Definitions::of(store).sealed_secrets(run.workflow())?;
        let earlier = self.bucket.names(&reference.path("stints")).await?.len();
        // The command line has put its input there itself.
        if frozen.has_input && earlier == 0 && reference.owner.is_tenant() {
            self.bucket.upload(&reference.path("input"), run.record().input(), |_| Ok(())).await?;
        }
        let (stint, policy) = (
            StintRef { run: reference, name: format!("{earlier:06}-{}", new_run_id()) },
            run.runtime().policy(),
        );
        let width = policy.iter().flat_map(|policy| policy.activities).fold(WIDTH, u32::min) as usize;
        let streams_output = policy.is_none() && !run.workflow().is_plan();
        let began = Stint {
            frozen: frozen.clone(),
            steps: run.steps(),
            started: now(),
            policy,
            secrets,
            streams_output,
        };
        let bookmark = Bookmark { attempt: stint.name.clone(), updates: 0 };
        self.bucket.write(&stint.path(), &began).await?;
        self.bucket.write(&stint.run.summary(), &began.summary(None)).await?;
        run.record().follow(Vec::new(), bookmark.clone()).await?;

        let (due, timers, told_stop) = Default::default();
        let carried = Carried {
            stint: stint.clone(),
            frozen: began.frozen,
            text: run.workflow().source().text.clone(),
            state: run.state().clone(),
            width,
            has_begun: false,
            archived: 0,
            due,
            timers,
            stop: run.requested_stop(),
            told_stop,
        };
        let options = WorkflowStartOptions::new(&self.task_queue, run.id())
            .static_summary(frozen.title().to_owned())
            .build();
        match self.client.start_workflow(PlanWorkflow::run, Parcel::new(&stint.run, carried), options).await {
            Ok(_) => Ok(bookmark),
            Err(WorkflowStartError::AlreadyStarted { .. }) => {
                self.bucket.delete(&stint.path()).await?;
                Err(Failure::of(Code::StillRunning, format!("the run {} is still running", run.id())))
            }
            Err(WorkflowStartError::Rpc(status))
                if [RpcCode::NotFound, RpcCode::PermissionDenied, RpcCode::Unauthenticated]
                    .contains(&status.code()) =>
            {
                self.bucket.delete(&stint.path()).await?;
                if earlier == 0 {
                    self.forget_run(run.owner(), run.id()).await?;
                }
                Err(Failure::of(
                    Code::TemporalRefused,
                    format!("Temporal refuses the run: {}", status.message()),
                )
                .hint("check the namespace and the API key"))
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    async fn relay_stops<T>(&self, run: &ActiveRun) -> T {
        let mut sent = None;
        loop {
            let mode = run.next_stop(sent).await;
            match self.workflow(run.id()).signal(PlanWorkflow::stop, mode, Default::default()).await {
                Ok(()) => sent = Some(mode),
                Err(_) => tokio::time::sleep(AGAIN).await,
            }
        }
    }

    /// The updates in the shared store, from number `from` on.
    pub(crate) async fn archived(&self, stint: &StintRef, from: usize) -> Result<Vec<Update>, Failure> {
        let (folder, mut updates) = (stint.journal(), Vec::new());
        let names = self.bucket.names(&folder).await?;
        let begun =
            names.iter().take_while(|name| name.parse().is_ok_and(|first: usize| first <= from)).count();
        for name in &names[begun.saturating_sub(1)..] {
            let part: Updates = self.bucket.read(&format!("{folder}/{name}")).await?;
            let known = (from + updates.len()).saturating_sub(part.first);
            updates.extend(part.updates.into_iter().skip(known));
        }
        Ok(updates)
    }

    /// The next updates of the latest stint, from number `from` on, or none if no worker answers.
    pub(crate) async fn live(&self, stint: &StintRef, from: usize) -> Result<Option<Vec<Update>>, Failure> {
        let workflow = self.workflow(&stint.run.id);
        let asked = tokio::time::timeout(
            QUERY_TIME,
            workflow.query(PlanWorkflow::updates, (stint.clone(), from), Default::default()),
        )
        .await;
        let held = match asked {
            Ok(Ok(Some(parcel))) => parcel.value,
            // It never began, or Temporal has forgotten it.
            Ok(Ok(None) | Err(WorkflowQueryError::NotFound(_))) => return Ok(Some(Vec::new())),
            _ => return Ok(None),
        };
        if held.first == from {
            return Ok(Some(held.updates));
        }
        self.archived(stint, from).await.map(Some)
    }

    /// All updates from number `from` on, and whether they are sure to be all. A workflow that is
    /// running, or was terminated, has some that only a worker can give.
    pub(crate) async fn updates(
        &self,
        stint: &StintRef,
        from: usize,
    ) -> Result<(Vec<Update>, bool), Failure> {
        let mut updates = self.archived(stint, from).await?;
        if updates.last().is_none_or(|last| last.end.is_none()) {
            let Some(more) = self.live(stint, from + updates.len()).await? else {
                return Ok((updates, false));
            };
            updates.extend(more);
        }
        Ok((updates, true))
    }

    /// What the heartbeats of a run's steps last said.
    async fn heartbeats(&self, id: &str) -> Option<HashMap<String, Report>> {
        let pending = self.running(id).await.ok()??.into_raw().pending_activities;
        let said =
            pending.iter().filter_map(|activity| activity.heartbeat_details.as_ref()?.payloads.first());
        Some(said.filter_map(|payload| serde_json::from_slice(&payload.data).ok()).collect())
    }
}

struct Follower<'a> {
    cluster: &'a Cluster,
    run: &'a ActiveRun,
    stint: StintRef,
    /// How many updates an interrupted process had recorded, and the number of the one to come.
    known: usize,
    next: usize,
}

impl Follower<'_> {
    async fn follow(mut self) -> Result<(), Failure> {
        let (cluster, id, closed) = (self.cluster, self.run.id(), CancellationToken::new());
        let wait = async {
            // Temporal may be restarting.
            while let Err(WorkflowGetResultError::Rpc(_)) =
                cluster.workflow(id).get_result(Default::default()).await
            {
                tokio::time::sleep(AGAIN).await;
            }
            closed.cancel();
            std::future::pending().await
        };
        tokio::select! {
            followed = self.until(&closed) => followed,
            never = wait => never,
        }
    }

    async fn until(&mut self, closed: &CancellationToken) -> Result<(), Failure> {
        let (cluster, id, mut has_warned) = (self.cluster, self.run.id(), false);
        loop {
            let look = async {
                tokio::time::sleep(POLL).await;
                tokio::join!(cluster.live(&self.stint, self.next), cluster.heartbeats(id))
            };
            let Some((updates, running)) = closed.run_until_cancelled(look).await else { break };
            self.run.show_remote_steps(running.unwrap_or_default());
            match updates {
                // The end is taken from the shared store, so that it is there for others by then.
                Ok(Some(updates)) => {
                    self.record(updates.into_iter().take_while(|update| update.end.is_none()).collect())
                        .await?
                }
                Ok(None) if !std::mem::replace(&mut has_warned, true) => {
                    tracing::warn!(
                        "no worker answers for the run {id} on the task queue `{}`; it waits for one",
                        cluster.task_queue
                    );
                }
                _ => {}
            }
        }
        let (updates, _) = cluster.updates(&self.stint, self.next).await?;
        let has_ended = updates.last().is_some_and(|last| last.end.is_some());
        self.run.show_remote_steps(HashMap::new());
        self.record(updates).await?;
        if has_ended {
            return Ok(());
        }
        let described = cluster.workflow(id).describe(Default::default()).await;
        Err(if described.is_ok_and(|workflow| workflow.status() == WorkflowExecutionStatus::Completed) {
            Failure::of(Code::WrongStore, "the workers of this task queue use another store")
                .hint("give every command and worker the same `--store`")
        } else {
            Failure::of(Code::WorkflowEnded, "its workflow was ended from outside")
        })
    }

    async fn record(&mut self, mut updates: Vec<Update>) -> Result<(), Failure> {
        if updates.is_empty() {
            return Ok(());
        }
        updates
            .iter_mut()
            .take(self.known.saturating_sub(self.next))
            .for_each(|update| update.attempts.clear());
        for attempt in updates.iter().flat_map(|update| &update.attempts) {
            self.run.runtime().meter().count_remote(&attempt.report);
            self.run
                .runtime()
                .meter()
                .overdraw(serde_json::to_vec(attempt).map_or(0, |json| json.len() as u64));
            attempt.logs.iter().for_each(|line| self.run.runtime().logger()(line.shown()));
        }
        self.next += updates.len();
        self.run
            .record()
            .follow(
                updates,
                Bookmark { attempt: self.stint.name.clone(), updates: self.next.max(self.known) },
            )
            .await
    }
}
