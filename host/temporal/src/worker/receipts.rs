//! Remembering steps that succeeded while Temporal could not be told.
//!
//! If a step's result does not reach Temporal in time, Temporal takes the step for lost, and the
//! workflow starts it again. A *receipt* is that result, kept in the shared store. A worker that is
//! given a step after a loss looks for one first, and answers with it in place of running the pipeline.
//!
//! A write for each step would slow down plans of many short steps. So only a long step has its receipt
//! written at once, since Temporal may have given up on it already. The receipts of short steps are held
//! in memory for a second or two, and are written only if Temporal turns out to be unreachable.
//!
//! Receipts make a repeat rarer, but do not rule it out: a worker can die before it has written one.

use std::convert::Infallible;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_runtime::Failure;

use crate::messages::{StepRequest, StepResult};
use crate::{Bucket, Cluster};

const LONG_STEP: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct Receipts {
    bucket: Bucket,
    /// Those of the short steps that have succeeded since the last probe.
    held: Mutex<Vec<HeldReceipt>>,
}

struct HeldReceipt {
    path: String,
    result: StepResult,
}

impl Receipts {
    pub(super) fn new(bucket: Bucket) -> Self {
        Self { bucket, held: Mutex::default() }
    }

    /// The result of the step's previous attempt, if that was lost although it succeeded.
    pub(super) async fn find(&self, request: &StepRequest) -> Result<Option<StepResult>, Failure> {
        if !request.follows_loss {
            return Ok(None);
        }
        self.bucket.find(&receipt_path(request)).await
    }

    pub(super) async fn note_success(&self, request: &StepRequest, result: &StepResult, took: Duration) {
        let path = receipt_path(request);
        if took < LONG_STEP {
            self.held.lock().push(HeldReceipt { path, result: result.clone() });
        } else {
            self.write(&path, result).await;
        }
    }

    /// Runs for as long as the worker does. It drops held receipts while Temporal answers, and writes
    /// them when it does not.
    pub(super) async fn write_during_outages(&self, cluster: &Cluster) -> Infallible {
        let mut newer = Vec::new();
        loop {
            tokio::time::sleep(PROBE_INTERVAL).await;
            // The results of the older ones have had a whole interval in which to reach Temporal.
            let older = newer;
            newer = std::mem::take(&mut *self.held.lock());
            if older.is_empty() || is_reachable(cluster).await {
                continue;
            }
            for receipt in older.into_iter().chain(newer.drain(..)) {
                self.write(&receipt.path, &receipt.result).await;
            }
        }
    }

    /// The step has succeeded whether or not this does, so a failure is only logged.
    async fn write(&self, path: &str, result: &StepResult) {
        if let Err(failure) = self.bucket.write(path, result).await {
            tracing::warn!("cannot keep the receipt of a step: {failure}");
        }
    }
}

fn receipt_path(request: &StepRequest) -> String {
    request.attempt.run.receipt_path(&request.task.work)
}

/// Asks Temporal about a workflow that does not exist. Any answer will do.
async fn is_reachable(cluster: &Cluster) -> bool {
    matches!(tokio::time::timeout(PROBE_TIMEOUT, cluster.is_running("probe")).await, Ok(Ok(_)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::offload::Offloadable;
    use crate::testing::{empty_bucket, released_payloads};

    #[tokio::test]
    async fn the_attempt_after_a_loss_finds_the_receipt_of_a_long_step() {
        let requests = released_payloads("lost-worker").step_requests;
        let request =
            |index: usize| serde_json::from_str::<Offloadable<StepRequest>>(&requests[index]).unwrap();
        let lost = request(0).value;
        let repeat = request(1).value;
        let results = released_payloads("lost-worker").step_results;
        let result = serde_json::from_str::<Offloadable<StepResult>>(&results[0]).unwrap().value;
        let (bucket, _folder) = empty_bucket().await;
        let receipts = Receipts::new(bucket);

        receipts.note_success(&lost, &result, LONG_STEP / 2).await;
        assert!(receipts.find(&repeat).await.unwrap().is_none(), "that of a short step is only held");

        receipts.note_success(&lost, &result, LONG_STEP).await;
        assert_eq!(receipts.find(&repeat).await.unwrap().unwrap().report.id, result.report.id);
        assert!(receipts.find(&lost).await.unwrap().is_none(), "only an attempt after a loss looks");
    }
}
