//! The count of what a guest has written to disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use sluicegate_workflow::{Code, Failure, Size};
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::ActivityState;
use crate::Meter;

/// What a new file, folder or link counts as.
pub(super) const ENTRY: u64 = 4 << 10;

#[derive(Clone)]
pub(super) struct Quota {
    limit: Size,
    written: Arc<AtomicU64>,
    tenant: Arc<Meter>,
}

impl Quota {
    pub(super) fn of(activity: &ActivityState) -> Option<Self> {
        // A file that is deleted and still open takes room that no measurement of storage finds.
        let account = &activity.run.account;
        let limit = activity
            .settings
            .disk
            .into_iter()
            .chain(account.policy.iter().flat_map(|policy| policy.storage))
            .min()?;
        Some(Self { limit, written: Arc::default(), tenant: account.meter.clone() })
    }

    pub(super) fn renew(&self) {
        self.written.store(0, Relaxed);
    }

    pub(super) fn charge(&self, bytes: u64) -> wasmtime::Result<()> {
        self.tenant.store(bytes)?;
        let fits = |written: u64| written.checked_add(bytes).filter(|total| *total <= self.limit.0);
        self.written.fetch_update(Relaxed, Relaxed, fits).map(drop).map_err(|_| {
            let message =
                format!("it wrote more than its {} to disk; raise `disk` on the activity", self.limit);
            Failure::of(Code::DiskLimit, message).into()
        })
    }
}

/// A stream to a file that charges each write.
pub(super) struct Metered(pub(super) DynOutputStream, pub(super) Quota);

#[async_trait::async_trait]
impl Pollable for Metered {
    async fn ready(&mut self) {
        self.0.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Metered {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.1.charge(bytes.len() as u64).map_err(StreamError::Trap)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.0.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.0.check_write()
    }

    async fn cancel(&mut self) {
        self.0.cancel().await;
    }
}
