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

/// Counts what a tenant uses, and keeps it within its quota of storage.
///
/// Runs are counted by themselves, and so is what guests write to disk. The runtime knows of nothing
/// else that a tenant has stored, so a host that keeps data for its tenants reports that with
/// [`store`](Self::store) and [`release`](Self::release), and corrects the count now and then with
/// [`measured`](Self::measured).
pub struct Meter {
    processor_time: Arc<TenantQueue>,
    usage: Mutex<Usage>,
    stored: AtomicU64,
    storage_limit: AtomicU64,
}

impl Meter {
    pub(crate) fn new(executor: &Executor) -> Self {
        Self {
            processor_time: executor.tenant.clone(),
            usage: Mutex::default(),
            stored: AtomicU64::new(0),
            storage_limit: AtomicU64::new(u64::MAX),
        }
    }

    /// All that has been used since the runtime was confined.
    pub fn usage(&self) -> Usage {
        let mut usage = self.usage.lock();
        usage.cpu_seconds += self.processor_time.take_used().as_secs_f64();
        *usage
    }

    /// Counts a pipeline that ran for this tenant in another process, from its report.
    pub fn count_remote(&self, report: &Report) {
        self.count(report);
        let running_ms: f64 = report.activities.values().map(|activity| activity.running_ms).sum();
        self.usage.lock().cpu_seconds += running_ms / 1000.0;
    }

    /// Counts all of a run but its processor time, which the executor measures.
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

    /// The bytes that the tenant has stored: what was last measured, and all that has been added since.
    pub fn stored(&self) -> u64 {
        self.stored.load(Relaxed)
    }

    /// Corrects the count, once you have measured that the tenant's data takes up `bytes`.
    ///
    /// `before` is what [`stored`](Self::stored) said when you began to measure. What has been stored
    /// since then stays counted.
    pub fn measured(&self, before: u64, bytes: u64) {
        // This cannot fail, since the function always gives a value.
        let _ = self.stored.fetch_update(Relaxed, Relaxed, |now| Some((now + bytes).saturating_sub(before)));
    }

    /// Counts `bytes` that you are about to store for the tenant. It fails with `storage-quota`, and
    /// counts nothing, if that would be more than the policy permits.
    pub fn store(&self, bytes: u64) -> Result<(), Failure> {
        let limit = self.storage_limit.load(Relaxed);
        let add_if_it_fits = |stored: u64| stored.checked_add(bytes).filter(|total| *total <= limit);
        if self.stored.fetch_update(Relaxed, Relaxed, add_if_it_fits).is_ok() {
            return Ok(());
        }
        let message = format!("this would go past the tenant's {} of storage", Size(limit));
        Err(Failure::of(Code::StorageQuota, message)
            .hint("delete files, runs or components, or ask the operator for more"))
    }

    /// Counts `bytes` of the tenant's data as deleted.
    pub fn release(&self, bytes: u64) {
        self.measured(bytes, 0);
    }

    /// Counts `bytes` that have to be stored whatever the policy says, such as the record of a run that
    /// has happened already.
    pub fn overdraw(&self, bytes: u64) {
        self.stored.fetch_add(bytes, Relaxed);
    }

    pub(super) fn limit_storage(&self, limit: Option<Size>) {
        self.storage_limit.store(limit.map_or(u64::MAX, u64::from), Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ActivityReport;

    fn meter() -> Meter {
        Meter::new(&Executor::new().unwrap())
    }

    #[test]
    fn only_an_overdraft_goes_past_the_quota() {
        let meter = meter();
        meter.limit_storage(Some(Size(100)));
        meter.store(100).unwrap();
        assert_eq!(meter.store(1).unwrap_err().code, Code::StorageQuota);
        meter.overdraw(20);
        assert_eq!(meter.stored(), 120);
        meter.release(500);
        assert_eq!(meter.stored(), 0);
    }

    #[test]
    fn what_is_stored_during_a_measurement_stays_counted() {
        let meter = meter();
        meter.store(100).unwrap();
        let before = meter.stored();
        meter.store(5).unwrap();
        meter.measured(before, 40);
        assert_eq!(meter.stored(), 45);
    }

    #[test]
    fn a_remote_run_is_counted_from_its_report() {
        let mut report = Report::refused("id".into(), Failure::user("no", ""));
        let activity = ActivityReport {
            running_ms: 500.0,
            waiting_ms: 1500.0,
            peak_memory_bytes: 10,
            ..Default::default()
        };
        report.activities.insert("a".into(), activity);
        let meter = meter();
        meter.count_remote(&report);
        let expected =
            Usage { cpu_seconds: 0.5, memory_byte_seconds: 20.0, runs: 1, failures: 1, ..Usage::default() };
        assert_eq!(meter.usage(), expected);
    }
}
