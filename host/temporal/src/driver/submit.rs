//! Handing a start or a restart of a run to Temporal.
//!
//! The workflow is started last. By then, all that a worker needs is in the shared store, and the run's
//! record has a bookmark that names the attempt. If the process dies at any point, the next one to
//! drive the run either finds the workflow and follows it, or submits a new attempt.
//!
//! The workflow's id is the run's, so Temporal itself sees to it that a run is never under way twice.

use std::collections::{BTreeMap, VecDeque};

use sluicegate_engine::driver::{ActiveRun, Driver};
use sluicegate_runtime::{Code, Failure, Policy};
use sluicegate_store::Blobs;
use sluicegate_store::hosting::Definitions;
use sluicegate_store::runs::Bookmark;
use sluicegate_store::time::now;
use temporalio_client::WorkflowStartOptions;
use temporalio_client::errors::WorkflowStartError;
use temporalio_client::tonic::Code as RpcCode;

use crate::Cluster;
use crate::attempt_start::RunAttemptStart;
use crate::cluster::temporal_unavailable;
use crate::layout::{RunAttemptRef, RunRef, blobs_folder};
use crate::messages::Checkpoint;
use crate::offload::Offloadable;
use crate::workflow::PlanWorkflow;

/// How many steps of one run are with workers at once. Temporal takes no more than 2,000.
const MAX_RUNNING_STEPS: u32 = 1000;

/// Submits a new attempt, and gives the bookmark at the start of its journal.
pub(super) async fn submit(cluster: &Cluster, run: &ActiveRun) -> Result<Bookmark, Failure> {
    let bucket = &cluster.bucket;
    let store = run.record().store();
    let run_ref = RunRef::new(run.owner(), run.id());

    let blobs = blobs_folder(run.owner());
    for digest in run.frozen().blobs() {
        bucket.put_blob(&blobs, digest, || Blobs::of(store).get(digest)).await?;
    }
    let secrets = Definitions::of(store).sealed_secrets(run.workflow())?;
    let earlier_attempts = bucket.names(&run_ref.attempts_folder()).await?.len();
    // The command line streams its input to the shared store itself, with `store_input`.
    if run.frozen().has_input && earlier_attempts == 0 && run.owner().is_tenant() {
        bucket.upload(&run_ref.input_path(), run.record().input()).await?;
    }

    let attempt = RunAttemptRef::new(run_ref, earlier_attempts);
    let policy = run.runtime().policy();
    let start = RunAttemptStart {
        frozen: run.frozen().clone(),
        steps: run.steps(),
        started: now(),
        streams_output: policy.is_none() && !run.workflow().is_plan(),
        policy,
        secrets,
    };
    let bookmark = Bookmark { attempt: attempt.name.clone(), updates: 0 };
    bucket.write(&attempt.start_path(), &start).await?;
    bucket.write(&attempt.run.summary_path(), &start.summary(None)).await?;
    run.record().follow(Vec::new(), bookmark.clone()).await?;

    let checkpoint = Offloadable::new(&attempt.run, first_checkpoint(run, attempt.clone(), start));
    let options = WorkflowStartOptions::new(&cluster.task_queue, run.id())
        .static_summary(run.frozen().title().to_owned())
        .build();
    match cluster.client.start_workflow(PlanWorkflow::run, checkpoint, options).await {
        Ok(_) => Ok(bookmark),
        Err(WorkflowStartError::AlreadyStarted { .. }) => {
            bucket.delete(&attempt.start_path()).await?;
            Err(Failure::of(Code::StillRunning, format!("the run {} is still running", run.id())))
        }
        Err(WorkflowStartError::Rpc(status)) if is_refusal(status.code()) => {
            bucket.delete(&attempt.start_path()).await?;
            if earlier_attempts == 0 {
                cluster.forget_run(run.owner(), run.id()).await?;
            }
            let message = format!("Temporal refuses the run: {}", status.message());
            Err(Failure::of(Code::TemporalRefused, message).hint("check the namespace and the API key"))
        }
        // The workflow may have started even so, and then it needs what has been stored.
        Err(error) => Err(temporal_unavailable(error)),
    }
}

fn first_checkpoint(run: &ActiveRun, attempt: RunAttemptRef, start: RunAttemptStart) -> Checkpoint {
    Checkpoint {
        attempt,
        frozen: start.frozen,
        text: run.workflow().source().text.clone(),
        state: run.state().clone(),
        max_running_steps: max_running_steps(start.policy.as_ref()),
        has_begun: false,
        archived_updates: 0,
        due_steps: VecDeque::new(),
        timers: BTreeMap::new(),
        requested_stop: run.requested_stop(),
        applied_stop: None,
    }
}

/// Each step has at least one activity, so steps beyond a tenant's quota of those would only occupy
/// workers' slots while they wait.
fn max_running_steps(policy: Option<&Policy>) -> usize {
    let quota = policy.and_then(|policy| policy.activities).unwrap_or(MAX_RUNNING_STEPS);
    quota.min(MAX_RUNNING_STEPS) as usize
}

/// Whether Temporal has certainly not started the workflow, and will not if it is asked again.
fn is_refusal(code: RpcCode) -> bool {
    matches!(code, RpcCode::NotFound | RpcCode::PermissionDenied | RpcCode::Unauthenticated)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_of_activities_can_only_lower_the_number_of_running_steps() {
        let with_quota = |activities| max_running_steps(Some(&Policy { activities, ..Policy::default() }));
        assert_eq!(max_running_steps(None), 1000);
        assert_eq!(with_quota(None), 1000);
        assert_eq!(with_quota(Some(8)), 8);
        assert_eq!(with_quota(Some(5000)), 1000);
    }
}
