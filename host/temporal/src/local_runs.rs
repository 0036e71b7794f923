//! Listing, reading and stopping the command line's runs, from any machine.
//!
//! A server keeps the record of a tenant's run in its own store. A run of the command line has no such
//! home: its lasting record is what the shared store has. A command that wants to show or restart one
//! first [copies](Cluster::fetch) it into an ordinary store, and then treats it like any other run.

use futures_util::{StreamExt, TryStreamExt, stream};
use sluicegate_engine::{RunSummary, StopMode, Store};
use sluicegate_runtime::advanced::Data;
use sluicegate_runtime::{Code, Failure, RunStatus};
use sluicegate_store::runs::{Bookmark, RunStart, Runs, Update, only_match};
use sluicegate_store::{Blobs, Lock, LockName, Owner};
use temporalio_client::errors::WorkflowInteractionError;

use crate::attempt_start::RunAttemptStart;
use crate::cluster::temporal_unavailable;
use crate::layout::{RunAttemptRef, RunRef, blobs_folder, index_folder};
use crate::workflow::PlanWorkflow;
use crate::{Bucket, Cluster, journal};

const SUMMARIES_READ_AT_ONCE: usize = 16;

/// What a run is copied from the cluster for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// To be shown, for which what is known so far will do.
    Show,
    /// To be restarted, which needs its plan, its components and every update.
    Restart,
}

impl Cluster {
    /// Up to `limit` runs, newest first.
    pub async fn runs(&self, limit: u32) -> Result<Vec<RunSummary>, Failure> {
        // Ids sort by the time at which they were made.
        let ids = self.bucket.names(&index_folder(&Owner::Local)).await?;
        stream::iter(ids.into_iter().rev().take(limit as usize))
            .map(|id| self.summary(id))
            .buffered(SUMMARIES_READ_AT_ONCE)
            .try_collect()
            .await
    }

    async fn summary(&self, id: String) -> Result<RunSummary, Failure> {
        let path = RunRef::local(&id).summary_path();
        let summary: RunSummary = self.bucket.read(&path).await?;
        if summary.latest.status != RunStatus::Running || self.is_running(&id).await? {
            return Ok(summary);
        }
        // Either it has ended since the summary was read, or its workflow was terminated.
        let mut summary: RunSummary = self.bucket.read(&path).await?;
        if summary.latest.ended.is_none() {
            summary.latest.status = RunStatus::Interrupted;
        }
        Ok(summary)
    }

    /// Copies a run into `store`.
    ///
    /// If the run is running, this gives its lock, and it counts as running in `store` for as long as
    /// that is held.
    pub async fn fetch(&self, id: &str, store: &Store, purpose: Purpose) -> Result<Option<Lock>, Failure> {
        let run = RunRef::local(&whole_id(&self.bucket, id).await?);
        let is_running = self.is_running(&run.id).await?;
        let mut names = self.bucket.names(&run.attempts_folder()).await?;
        let Some(latest_name) = names.pop() else { return Ok(None) };

        for name in names {
            let attempt = RunAttemptRef { run: run.clone(), name };
            let start = self.bucket.read(&attempt.start_path()).await?;
            let updates = journal::read_archived(&self.bucket, &attempt, 0).await?;
            record_attempt(store, attempt, start, updates).await?;
        }

        let latest = RunAttemptRef { run, name: latest_name };
        let start: RunAttemptStart = self.bucket.read(&latest.start_path()).await?;
        let known = self.all_updates(&latest, 0).await?;
        if purpose == Purpose::Restart {
            if !known.is_complete && !is_running {
                let message = "only a worker can say how far this run got, and none answers";
                return Err(Failure::of(Code::NoWorker, message).hint("start one with `sluicegate worker`"));
            }
            let blobs = blobs_folder(&Owner::Local);
            for digest in start.frozen.blobs() {
                Blobs::of(store).put(self.bucket.blob(&blobs, digest).await?).await?;
            }
        }
        let lock = record_attempt(store, latest, start, known.updates).await?;
        Ok(is_running.then_some(lock))
    }

    /// Asks a run to stop, and gives its whole id.
    pub async fn stop(&self, id: &str, mode: StopMode) -> Result<String, Failure> {
        let id = whole_id(&self.bucket, id).await?;
        match self.workflow(&id).signal(PlanWorkflow::stop, mode, Default::default()).await {
            Ok(()) => Ok(id),
            // Temporal says this of a workflow that has ended, too.
            Err(WorkflowInteractionError::NotFound(_)) => {
                Err(Failure::of(Code::NotRunning, format!("the run {id} is not running")))
            }
            Err(error) => Err(temporal_unavailable(error)),
        }
    }

    /// Stores the input of a run that has been recorded without it, before that run is driven.
    pub async fn store_input(&self, id: &str, input: Data<'_>) -> Result<(), Failure> {
        self.bucket.upload(&RunRef::local(id).input_path(), input).await
    }

    /// The output of a run whose file is one pipeline.
    pub async fn output(&self, id: &str) -> Result<Option<Data<'static>>, Failure> {
        self.bucket.find_stream(&RunRef::local(id).output_path()).await
    }
}

/// The id of the one run whose id is, or begins with, `prefix`.
async fn whole_id(bucket: &Bucket, prefix: &str) -> Result<String, Failure> {
    // A whole id is found without listing every run.
    if let Ok(Some(summary)) = bucket.find::<RunSummary>(&RunRef::local(prefix).summary_path()).await {
        return Ok(summary.id);
    }
    let lowercase = prefix.to_lowercase();
    let ids = bucket.names(&index_folder(&Owner::Local)).await?;
    only_match(prefix, ids.into_iter().filter(|id| id.starts_with(&lowercase)).take(2).collect())
}

/// Records a start or a restart of a run in `store`, and gives the run's lock.
async fn record_attempt(
    store: &Store,
    attempt: RunAttemptRef,
    start: RunAttemptStart,
    updates: Vec<Update>,
) -> Result<Lock, Failure> {
    let lock = Lock::take(store, LockName::Run(&attempt.run.id)).await?;
    let start = RunStart {
        frozen: start.frozen,
        blobs: Vec::new(),
        steps: start.steps,
        time: start.started,
        idempotency_key: None,
    };
    let bookmark = Bookmark { attempt: attempt.name, updates: updates.len() };
    Runs::of(store).begin(start).await?.follow(updates, bookmark).await?;
    Ok(lock)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::empty_bucket;

    #[tokio::test]
    async fn a_run_is_found_by_a_prefix_that_only_it_has() {
        let (bucket, _folder) = empty_bucket().await;
        for id in ["ab12", "ab34"] {
            let summary = json!({
                "id": id, "workflow": "a.yaml", "status": "running", "started": "2027-01-01T00:00:00Z",
            });
            bucket.write(&RunRef::local(id).summary_path(), &summary).await.unwrap();
        }
        assert_eq!(whole_id(&bucket, "ab12").await.unwrap(), "ab12");
        assert_eq!(whole_id(&bucket, "AB3").await.unwrap(), "ab34");
        assert!(whole_id(&bucket, "ab").await.is_err());
        assert!(whole_id(&bucket, "cd").await.is_err());
    }
}
