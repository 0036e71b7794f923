//! The engine's [`Driver`] for Temporal.
//!
//! The plan itself is carried out by workers. The process that drives a run only [submits](submit) it,
//! and then [follows](follow) it into the run's record. The run goes on if that process dies. When the
//! run is driven again, the bookmark in its record shows that it has been submitted, and it is followed
//! from there.

mod follow;
mod submit;

use std::time::Duration;

use async_trait::async_trait;
use sluicegate_engine::driver::{ActiveRun, Driver};
use sluicegate_runtime::{Code, Failure};
use sluicegate_store::Owner;
use sluicegate_store::runs::Bookmark;
use temporalio_client::errors::WorkflowInteractionError;

use crate::attempt_start::RunAttemptStart;
use crate::cluster::temporal_unavailable;
use crate::layout::{RunAttemptRef, RunRef, index_folder, owner_folder};
use crate::{Cluster, journal};

/// How long a tenant's run waits after it has found Temporal or the shared store unavailable.
const OUTAGE_PAUSE: Duration = Duration::from_secs(5);

#[async_trait]
impl Driver for Cluster {
    async fn drive(&self, run: &mut ActiveRun) -> Result<(), Failure> {
        tokio::select! {
            biased;
            () = run.suspended() => Ok(()),
            result = self.drive_through_outages(run) => result,
        }
    }

    async fn forget_run(&self, owner: &Owner, id: &str) -> Result<(), Failure> {
        let run = RunRef::new(owner, id);
        self.bucket.delete_folder(&run.stash_folder()).await?;
        self.bucket.delete_folder(&run.folder()).await?;
        self.bucket.delete(&run.summary_path()).await
    }

    async fn forget_owner(&self, owner: &Owner) -> Result<(), Failure> {
        for id in self.bucket.names(&index_folder(owner)).await? {
            match self.workflow(&id).terminate(Default::default()).await {
                // Temporal does not find a workflow that has ended, which is as good as terminated.
                Ok(()) | Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(error) => return Err(temporal_unavailable(error)),
            }
        }
        self.bucket.delete_folder(&owner_folder(owner)).await
    }
}

impl Cluster {
    /// A server has accepted a tenant's run, and nobody is waiting to be told of an outage, so such a
    /// run keeps trying. A run of the command line fails at once.
    async fn drive_through_outages(&self, run: &ActiveRun) -> Result<(), Failure> {
        loop {
            let Err(failure) = self.submit_and_follow(run).await else { return Ok(()) };
            let is_outage = matches!(failure.code, Code::TemporalUnavailable | Code::StoreUnavailable);
            if !is_outage || !run.owner().is_tenant() {
                return Err(failure);
            }
            tracing::warn!(run = run.id(), "{failure}; trying again");
            tokio::time::sleep(OUTAGE_PAUSE).await;
        }
    }

    async fn submit_and_follow(&self, run: &ActiveRun) -> Result<(), Failure> {
        let bookmark = match self.resume(run).await? {
            Some(bookmark) => bookmark,
            None => submit::submit(self, run).await?,
        };
        follow::follow(self, run, bookmark).await
    }

    /// Picks up the attempt that an interrupted process was following, and rewinds the record's steps
    /// to its start. This gives `None` if the run has to be submitted: it never was, or its workflow
    /// was terminated.
    async fn resume(&self, run: &ActiveRun) -> Result<Option<Bookmark>, Failure> {
        let Some(bookmark) = run.record().bookmark()? else { return Ok(None) };
        let attempt = bookmarked_attempt(run, &bookmark);
        // A workflow archives its end before it closes, so looking in this order cannot miss both.
        let can_be_followed = self.is_running(run.id()).await?
            || journal::has_ended(&journal::read_archived(&self.bucket, &attempt, 0).await?);
        if !can_be_followed {
            return Ok(None);
        }
        let start: RunAttemptStart = self.bucket.read(&attempt.start_path()).await?;
        run.record().rewind(start.steps).await?;
        Ok(Some(bookmark))
    }
}

fn bookmarked_attempt(run: &ActiveRun, bookmark: &Bookmark) -> RunAttemptRef {
    RunAttemptRef { run: RunRef::new(run.owner(), run.id()), name: bookmark.attempt.clone() }
}
