//! Counting what a tenant uses.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_workflow::{Code, Failure, Size};

use crate::executor::{Executor, TenantQueue};
use crate::{Report, RunStatus};

/// What has been used over some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Time on a processor, in guests and in the host's work on their pipes.
    pub cpu_seconds: f64,
    /// Each activity's peak memory, times how long it existed.
    pub memory_byte_seconds: f64,
    /// Bytes that activities read from pipes.
    pub bytes_in: u64,
    /// Bytes that activities wrote to pipes.
    pub bytes_out: u64,
    /// Runs of pipelines: calls, and attempts at steps.
    pub runs: u64,
    /// Those of them that failed.
    pub failures: u64,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.cpu_seconds += more.cpu_seconds;
        self.memory_byte_seconds += more.memory_byte_seconds;
        self.bytes_in += more.bytes_in;
        self.bytes_out += more.bytes_out;
        self.runs += more.runs;
        self.failures += more.failures;
    }
}

/// Counts a tenant's use, and keeps it within its storage.
pub struct Meter {
    lane: Arc<TenantQueue>,
    usage: Mutex<Usage>,
    stored: AtomicU64,
    storage: AtomicU64,
}

impl Meter {
    pub(crate) fn new(executor: &Executor) -> Self {
        Self {
            lane: executor.lane.clone(),
            usage: Mutex::default(),
            stored: 0.into(),
            storage: u64::MAX.into(),
        }
    }

    /// All that has been used since the runtime was confined.
    pub fn usage(&self) -> Usage {
        let mut usage = self.usage.lock();
        usage.cpu_seconds += self.lane.take_used().as_secs_f64();
        *usage
    }

    /// Counts a pipeline that ran on another machine.
    pub fn count_remote(&self, report: &Report) {
        self.count(report);
        let running_ms: f64 = report.activities.values().map(|activity| activity.running_ms).sum();
        self.usage.lock().cpu_seconds += running_ms / 1000.0;
    }

    pub(crate) fn count(&self, report: &Report) {
        let mut usage = self.usage.lock();
        usage.runs += 1;
        usage.failures += u64::from(report.status == RunStatus::Failed);
        for activity in report.activities.values() {
            let seconds = (activity.running_ms + activity.waiting_ms) / 1000.0;
            usage.memory_byte_seconds += activity.peak_memory_bytes as f64 * seconds;
            usage.bytes_in += activity.bytes_in;
            usage.bytes_out += activity.bytes_out;
        }
    }

    /// What was last measured, and all that has been written since.
    pub fn stored(&self) -> u64 {
        self.stored.load(Relaxed)
    }

    /// Replaces the count with a measurement that began when [`stored`](Self::stored) said `before`.
    pub fn measured(&self, before: u64, bytes: u64) {
        let _ = self.stored.fetch_update(Relaxed, Relaxed, |now| Some((now + bytes).saturating_sub(before)));
    }

    /// Counts `bytes` as stored, unless that would be more than the policy permits.
    pub fn store(&self, bytes: u64) -> Result<(), Failure> {
        let limit = self.storage.load(Relaxed);
        let fits = |stored: u64| stored.checked_add(bytes).filter(|total| *total <= limit);
        self.stored.fetch_update(Relaxed, Relaxed, fits).map(drop).map_err(|_| {
            Failure::of(
                Code::StorageQuota,
                format!("this would go past the tenant's {} of storage", Size(limit)),
            )
            .hint("delete files, runs or components, or ask the operator for more")
        })
    }

    /// Counts `bytes` as deleted.
    pub fn release(&self, bytes: u64) {
        self.measured(bytes, 0);
    }

    /// Counts `bytes` that have to be stored whatever the policy says.
    pub fn overdraw(&self, bytes: u64) {
        self.stored.fetch_add(bytes, Relaxed);
    }

    pub(super) fn limit_storage(&self, limit: Option<Size>) {
        self.storage.store(limit.map_or(u64::MAX, u64::from), Relaxed);
    }
}
