//! What a tenant has used, and is using.

use std::sync::atomic::Ordering::Relaxed;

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

impl Tenant {
    pub(crate) fn usage(&self) -> UsageInfo {
        let (limits, meter, mut usage) = (self.limits(), self.runtime().meter(), self.used_before);
        usage += meter.usage();
        UsageInfo {
            tenant: self.name.clone(),
            usage,
            memory_bytes: self.runtime().memory_in_use(),
            storage_bytes: meter.stored(),
            running: limits.running.taken(),
            unfinished: self.runs.lock().len() as u32,
            settings: limits.settings.clone(),
        }
    }

    /// Its usage, if that has changed since the last call.
    pub(crate) fn unsaved_usage(&self) -> Option<Usage> {
        let usage = self.usage().usage;
        (std::mem::replace(&mut *self.saved_usage.lock(), usage) != usage).then_some(usage)
    }

    pub(crate) fn has_stored_more(&self) -> bool {
        self.measured.load(Relaxed) != self.runtime().meter().stored()
    }

    /// Has its storage measured soon.
    pub(super) fn remeasure(&self) {
        self.measured.store(u64::MAX, Relaxed);
    }

    /// Corrects the running count of its storage, which does not know what was overwritten or deleted.
    pub(crate) async fn measure(&self) -> Result<(), Failure> {
        let meter = self.runtime().meter();
        let before = meter.stored();
        let (files, has_drafts) = self.survey_files();
        let bytes = stored_bytes(self.store()).await? + files;
        meter.measured(before, bytes);
        self.measured.store(if has_drafts { u64::MAX } else { bytes }, Relaxed);
        Ok(())
    }
}
