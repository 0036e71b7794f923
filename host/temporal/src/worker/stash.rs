//! What `store-put` keeps, in the shared store.

use async_trait::async_trait;
use sluicegate_runtime::advanced::{Data, Stash};
use sluicegate_runtime::{Code, Failure, Size};

use crate::Bucket;
use crate::messages::RunRef;

pub(super) struct SharedStash {
    pub(super) bucket: Bucket,
    pub(super) run: RunRef,
    /// The most that all runs of its tenant may keep.
    pub(super) quota: Option<Size>,
}

#[async_trait]
impl Stash for SharedStash {
    async fn put(&self, key: &str, data: Data<'_>) -> Result<(), Failure> {
        let kept = if self.quota.is_some() { self.bucket.size(&self.run.stashes()).await? } else { 0 };
        let admit = |size| match self.quota {
            Some(quota) if kept + size > quota.0 => Err(Failure::of(
                Code::StorageQuota,
                format!("the tenant's runs would keep more than {quota} in the shared store"),
            )
            .hint("delete runs")),
            _ => Ok(()),
        };
        self.bucket.upload(&format!("{}/{key}", self.run.stash()), data, admit).await
    }

    async fn get(&self, key: &str) -> Result<Option<Data<'static>>, Failure> {
        self.bucket.stream(&format!("{}/{key}", self.run.stash())).await
    }
}
