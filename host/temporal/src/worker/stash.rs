//! What `store-put` keeps, in the shared store, where a later step on any worker can read it.

use async_trait::async_trait;
use sluicegate_runtime::advanced::{Data, Stash};
use sluicegate_runtime::{Code, Failure, Size};

use crate::Bucket;
use crate::layout::{RunRef, stashes_folder};

pub(super) struct SharedStash {
    pub(super) bucket: Bucket,
    pub(super) run: RunRef,
    /// The most that all runs of its tenant may keep together.
    pub(super) quota: Option<Size>,
}

impl SharedStash {
    fn path(&self, key: &str) -> String {
        format!("{}/{key}", self.run.stash_folder())
    }
}

#[async_trait]
impl Stash for SharedStash {
    async fn put(&self, key: &str, data: Data<'_>) -> Result<(), Failure> {
        let path = self.path(key);
        let Some(quota) = self.quota else { return self.bucket.upload(&path, data).await };
        let already_kept = self.bucket.size(&stashes_folder(&self.run.owner)).await?;
        let check_size = |size: u64| {
            if already_kept + size > u64::from(quota) {
                let message = format!("the tenant's runs would keep more than {quota} in the shared store");
                return Err(Failure::of(Code::StorageQuota, message).hint("delete runs"));
            }
            Ok(())
        };
        self.bucket.upload_checked(&path, data, check_size).await
    }

    async fn get(&self, key: &str) -> Result<Option<Data<'static>>, Failure> {
        self.bucket.find_stream(&self.path(key)).await
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_store::Owner;
    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::testing::empty_bucket;

    #[tokio::test]
    async fn a_tenants_runs_share_the_quota_and_what_exceeds_it_is_not_kept() {
        let (bucket, _folder) = empty_bucket().await;
        let stash = |tenant: &str, id| SharedStash {
            bucket: bucket.clone(),
            run: RunRef::new(&Owner::Tenant(tenant.into()), id),
            quota: Some(Size(10)),
        };
        let six_bytes = || Box::pin(&b"123456"[..]);
        stash("acme", "r1").put("key", six_bytes()).await.unwrap();
        stash("other", "r2").put("key", six_bytes()).await.unwrap();

        assert_eq!(stash("acme", "r3").put("key", six_bytes()).await.unwrap_err().code, Code::StorageQuota);
        assert!(stash("acme", "r3").get("key").await.unwrap().is_none());

        let mut kept = String::new();
        stash("acme", "r1").get("key").await.unwrap().unwrap().read_to_string(&mut kept).await.unwrap();
        assert_eq!(kept, "123456");
    }
}
