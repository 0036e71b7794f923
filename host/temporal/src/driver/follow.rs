//! Following a run on Temporal into its record in the store.
//!
//! While the workflow runs, the follower polls it for new [updates](crate::journal), and commits them
//! together with a bookmark that says how many it has. It also shows the heartbeats of running steps in
//! the live report, and passes requests to stop on to the workflow. Once the workflow has closed, it
//! reads the rest of the journal. The record may thus lag behind the run, but is never ahead of it.
//!
//! A follower always reads the journal from its start, even if it takes over from one that died, since
//! the record's steps have by then been rewound. Applying a step's row twice does no harm. An ended
//! attempt at a step would be stored, logged and charged twice, so those before the bookmark are skipped.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use sluicegate_engine::driver::ActiveRun;
use sluicegate_runtime::{Code, Failure, Report};
use sluicegate_store::runs::{Bookmark, EndedAttempt, Update};
use temporalio_client::WorkflowExecutionStatus;
use temporalio_client::errors::WorkflowGetResultError;
use tokio_util::sync::CancellationToken;

use super::bookmarked_attempt;
use crate::layout::RunAttemptRef;
use crate::messages::Heartbeat;
use crate::workflow::PlanWorkflow;
use crate::{Cluster, journal};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// Follows the attempt that `bookmark` names until its workflow has closed.
pub(super) async fn follow(cluster: &Cluster, run: &ActiveRun, bookmark: Bookmark) -> Result<(), Failure> {
    let mut follower = Follower {
        cluster,
        run,
        attempt: bookmarked_attempt(run, &bookmark),
        recorded_earlier: bookmark.updates,
        next_update: 0,
    };
    let closed = CancellationToken::new();
    let following = async {
        follower.poll_until(&closed).await?;
        follower.finish().await
    };
    tokio::select! {
        result = following => result,
        never = announce_close(cluster, run.id(), &closed) => match never {},
        never = relay_stops(cluster, run) => match never {},
    }
}

/// Cancels `closed` once the workflow has closed, in whatever way.
async fn announce_close(cluster: &Cluster, run_id: &str, closed: &CancellationToken) -> Infallible {
    let workflow = cluster.workflow(run_id);
    // A call that fails says nothing of the workflow: Temporal may be restarting.
    while let Err(WorkflowGetResultError::Rpc(_)) = workflow.get_result(Default::default()).await {
        tokio::time::sleep(RETRY_PAUSE).await;
    }
    closed.cancel();
    std::future::pending().await
}

/// Signals each stop that is asked for in this process, until Temporal has taken it.
async fn relay_stops(cluster: &Cluster, run: &ActiveRun) -> Infallible {
    let mut sent = None;
    loop {
        let mode = run.next_stop(sent).await;
        match cluster.workflow(run.id()).signal(PlanWorkflow::stop, mode, Default::default()).await {
            Ok(()) => sent = Some(mode),
            // If the reason is that the workflow has ended, the follower is about to finish.
            Err(_) => tokio::time::sleep(RETRY_PAUSE).await,
        }
    }
}

struct Follower<'a> {
    cluster: &'a Cluster,
    run: &'a ActiveRun,
    attempt: RunAttemptRef,
    /// How many updates an interrupted follower had recorded.
    recorded_earlier: usize,
    /// The number of the update to read next.
    next_update: usize,
}

impl Follower<'_> {
    async fn poll_until(&mut self, closed: &CancellationToken) -> Result<(), Failure> {
        let mut has_warned = false;
        loop {
            let poll = async {
                tokio::time::sleep(POLL_INTERVAL).await;
                tokio::join!(self.cluster.query_updates(&self.attempt, self.next_update), self.live_reports())
            };
            let Some((answer, reports)) = closed.run_until_cancelled(poll).await else { return Ok(()) };
            self.run.show_remote_steps(reports);
            match answer {
                Ok(Some(updates)) => {
                    // The end is left to `finish`, so that it is in the shared store for other machines
                    // by the time that anyone here is told of it.
                    let before_end = updates.into_iter().take_while(|update| update.end.is_none());
                    self.record(before_end.collect()).await?;
                }
                Ok(None) if !has_warned => {
                    has_warned = true;
                    tracing::warn!(
                        "no worker answers for the run {} on the task queue `{}`; it waits for one",
                        self.run.id(),
                        self.cluster.task_queue
                    );
                }
                // The next poll asks for the same updates again.
                Ok(None) | Err(_) => {}
            }
        }
    }

    /// What the heartbeats of the running steps last said, by the steps' names.
    async fn live_reports(&self) -> HashMap<String, Report> {
        let mut reports = HashMap::new();
        let Ok(Some(workflow)) = self.cluster.describe_running(self.run.id()).await else { return reports };
        for activity in workflow.into_raw().pending_activities {
            if let Some(details) = activity.heartbeat_details
                && let Some(payload) = details.payloads.first()
                && let Ok(Heartbeat { step, report: Some(report) }) = serde_json::from_slice(&payload.data)
            {
                reports.insert(step, report);
            }
        }
        reports
    }

    /// Records the rest of the journal of a workflow that has closed. It fails if that does not end the run.
    async fn finish(&mut self) -> Result<(), Failure> {
        let updates = self.cluster.all_updates(&self.attempt, self.next_update).await?.updates;
        let has_ended = journal::has_ended(&updates);
        self.run.show_remote_steps(HashMap::new());
        self.record(updates).await?;
        if has_ended {
            return Ok(());
        }
        match self.cluster.workflow(self.run.id()).describe(Default::default()).await {
            // It has archived its end, then, but not where this process looks.
            Ok(workflow) if workflow.status() == WorkflowExecutionStatus::Completed => {
                Err(Failure::of(Code::WrongStore, "the workers of this task queue use another store")
                    .hint("give every command and worker the same `--store`"))
            }
            _ => Err(Failure::of(Code::WorkflowEnded, "its workflow was ended from outside")),
        }
    }

    /// Commits the next updates, and the bookmark after them.
    async fn record(&mut self, mut updates: Vec<Update>) -> Result<(), Failure> {
        if updates.is_empty() {
            return Ok(());
        }
        for update in &mut updates {
            if self.next_update < self.recorded_earlier {
                update.attempts.clear();
            }
            for step_attempt in &update.attempts {
                self.charge_and_log(step_attempt);
            }
            self.next_update += 1;
        }
        let bookmark = Bookmark {
            attempt: self.attempt.name.clone(),
            updates: self.next_update.max(self.recorded_earlier),
        };
        self.run.record().follow(updates, bookmark).await
    }

    /// Does here what the runtime would have done, had the step run in this process.
    fn charge_and_log(&self, step_attempt: &EndedAttempt) {
        let runtime = self.run.runtime();
        let stored_bytes = serde_json::to_vec(step_attempt).map_or(0, |json| json.len() as u64);
        runtime.meter().count_remote(&step_attempt.report);
        runtime.meter().overdraw(stored_bytes);
        let log = runtime.logger();
        for line in &step_attempt.logs {
            log(line.shown());
        }
    }
}
