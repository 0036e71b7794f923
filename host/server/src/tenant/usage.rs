//! What a tenant has used, and is using.
//!
//! The runtime's meter counts usage from the start of this process, and the total is that and what was
//! saved before. The meter also keeps a running count of storage, which each write adds to. That count
//! does not learn of everything that is overwritten or deleted, so the background loop corrects it by
//! measuring whenever it has moved.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{Failure, Usage};
use sluicegate_store::hosting::stored_bytes;

use super::Tenant;
use crate::Settings;

/// What a tenant has used since it was added, what it holds now, and what it may.
#[derive(Serialize, JsonSchema)]
pub(crate) struct UsageInfo {
    /// Its name.
    pub(crate) tenant: String,
    #[serde(flatten)]
    pub(crate) usage: Usage,
    /// The memory of its guests and pipes now.
    pub(crate) memory_bytes: u64,
    /// What it has stored.
    pub(crate) storage_bytes: u64,
    /// Its calls and recorded runs that are under way.
    pub(crate) running: u32,
    /// Its recorded runs that have not ended.
    pub(crate) unfinished: u32,
    #[serde(flatten)]
    settings: Settings,
}

/// A value of [`UsageState::measured_bytes`] that no count equals, so that storage is measured again.
const UNMEASURED: u64 = u64::MAX;

pub(super) struct UsageState {
    /// What the tenant had used before this process started.
    at_start: Usage,
    last_saved: Mutex<Usage>,
    measured_bytes: AtomicU64,
}

impl UsageState {
    pub(super) fn new(saved: Usage) -> Self {
        Self { at_start: saved, last_saved: Mutex::new(saved), measured_bytes: AtomicU64::new(UNMEASURED) }
    }
}

impl Tenant {
    pub(crate) fn usage(&self) -> UsageInfo {
        let limits = self.limits();
        UsageInfo {
            tenant: self.name.clone(),
            usage: self.total_usage(),
            memory_bytes: self.runtime().memory_in_use(),
            storage_bytes: self.runtime().meter().stored(),
            running: limits.runs_under_way(),
            unfinished: self.active_runs.lock().len() as u32,
            settings: limits.settings.clone(),
        }
    }

    fn total_usage(&self) -> Usage {
        let mut total = self.usage.at_start;
        total += self.runtime().meter().usage();
        total
    }

    /// The total usage, if it has changed since it was last saved.
    pub(crate) fn unsaved_usage(&self) -> Option<Usage> {
        let total = self.total_usage();
        (total != *self.usage.last_saved.lock()).then_some(total)
    }

    pub(crate) fn note_usage_saved(&self, usage: Usage) {
        *self.usage.last_saved.lock() = usage;
    }

    pub(crate) fn needs_measuring(&self) -> bool {
        self.usage.measured_bytes.load(Relaxed) != self.runtime().meter().stored()
    }

    pub(super) fn measure_storage_soon(&self) {
        self.usage.measured_bytes.store(UNMEASURED, Relaxed);
    }

    /// Corrects the meter's running count of storage.
    pub(crate) async fn measure_storage(&self) -> Result<(), Failure> {
        let meter = self.runtime().meter();
        let counted = meter.stored();
        let files = self.sweep_files();
        let measured = stored_bytes(self.store()).await? + files.bytes;
        meter.measured(counted, measured);
        if files.has_drafts {
            // A draft may turn out to be abandoned, and only a later sweep can delete it.
            self.measure_storage_soon();
        } else {
            self.usage.measured_bytes.store(measured, Relaxed);
        }
        Ok(())
    }
}
