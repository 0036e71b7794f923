//! The count of what a guest has written to disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use sluicegate_workflow::{Code, Failure, Size};
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::ActivityState;
use crate::Meter;

/// What a new file, folder or link counts as.
pub(super) const ENTRY_BYTES: u64 = 4 << 10;

/// One guest's limit on writing. Its clones share the count, and deleting a file gives nothing back.
#[derive(Clone)]
pub(super) struct DiskQuota {
    limit: Size,
    written: Arc<AtomicU64>,
    tenant: Arc<Meter>,
}

impl DiskQuota {
    /// There is none unless the activity sets `disk`, or its tenant has a limit on storage.
    pub(super) fn of(activity: &ActivityState) -> Option<Self> {
        let account = &activity.run.account;
        // The tenant's limit caps each guest too, because a file that is deleted and still open takes
        // room that no measurement of storage finds.
        let storage = account.policy.as_ref().and_then(|policy| policy.storage);
        let limit = activity.settings.disk.into_iter().chain(storage).min()?;
        Some(Self { limit, written: Arc::default(), tenant: account.meter.clone() })
    }

    pub(super) fn reset(&self) {
        self.written.store(0, Relaxed);
    }

    /// Counts bytes that are about to be written. An error traps the guest.
    pub(super) fn charge(&self, bytes: u64) -> wasmtime::Result<()> {
        self.tenant.store(bytes)?;
        let add_if_it_fits = |written: u64| written.checked_add(bytes).filter(|total| *total <= self.limit.0);
        if self.written.fetch_update(Relaxed, Relaxed, add_if_it_fits).is_ok() {
            return Ok(());
        }
        let message = format!("it wrote more than its {} to disk; raise `disk` on the activity", self.limit);
        Err(Failure::of(Code::DiskLimit, message).into())
    }
}

/// A stream to a file that charges each write.
pub(super) struct MeteredStream {
    pub(super) file: DynOutputStream,
    pub(super) quota: DiskQuota,
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        self.file.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.quota.charge(bytes.len() as u64).map_err(StreamError::Trap)?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.file.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        self.file.check_write()
    }

    async fn cancel(&mut self) {
        self.file.cancel().await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Activity;
    use crate::sandbox::state::tests::activity_with;

    #[test]
    fn all_of_a_guests_streams_share_one_count() {
        let (activity, _) = activity_with(&Activity { disk: Some(Size(10)), ..Activity::default() });
        let quota = DiskQuota::of(&activity).unwrap();
        let of_stream = quota.clone();
        of_stream.charge(10).unwrap();
        assert_eq!(quota.charge(1).unwrap_err().downcast_ref::<Failure>().unwrap().code, Code::DiskLimit);
        quota.reset();
        assert!(of_stream.charge(10).is_ok());
    }
}
