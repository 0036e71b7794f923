//! Remembering steps that succeeded while Temporal could not be told.
//!
//! Temporal takes such a step for lost. The worker that is given it again finds the receipt in the
//! shared store, and does not repeat it.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sluicegate_runtime::{Digest, Failure};

use crate::Cluster;
use crate::messages::{Assignment, Performed};

/// A step that took this long may have been given up on by the time that it ends.
const LONG: Duration = Duration::from_secs(2);
const PROBE: Duration = Duration::from_secs(1);

pub(super) struct Receipts {
    cluster: Cluster,
    /// Those of short steps, which are written only if Temporal turns out to be away.
    recent: Mutex<Vec<(String, Performed)>>,
}

fn path(Assignment { stint, task, .. }: &Assignment) -> String {
    stint.run.path(&format!("receipts/{}", Digest::of(task.work.as_bytes()).hex()))
}

impl Receipts {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self { cluster, recent: Mutex::default() }
    }

    pub(super) async fn find(&self, assignment: &Assignment) -> Result<Option<Performed>, Failure> {
        if assignment.follows_loss { self.cluster.bucket.find(&path(assignment)).await } else { Ok(None) }
    }

    pub(super) async fn note(&self, assignment: &Assignment, performed: &Performed, began: Instant) {
        if began.elapsed() < LONG {
            return self.recent.lock().push((path(assignment), performed.clone()));
        }
        self.write(&path(assignment), performed).await;
    }

    async fn write(&self, path: &str, performed: &Performed) {
        if let Err(failure) = self.cluster.bucket.write(path, performed).await {
            tracing::warn!("cannot keep the receipt of a step: {failure}");
        }
    }

    pub(super) async fn keep<T>(&self) -> T {
        let mut older = Vec::new();
        loop {
            tokio::time::sleep(PROBE).await;
            // Each has by now had a whole pause in which to be reported.
            let settled = std::mem::replace(&mut older, std::mem::take(&mut *self.recent.lock()));
            if !settled.is_empty()
                && !matches!(tokio::time::timeout(PROBE, self.cluster.running("probe")).await, Ok(Ok(_)))
            {
                for (path, performed) in settled.into_iter().chain(std::mem::take(&mut older)) {
                    self.write(&path, &performed).await;
                }
            }
        }
    }
}
