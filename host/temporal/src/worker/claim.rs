//! `exclusive` across machines.
//!
//! The claims to a file are numbered objects in the shared store, and each holds the id of a run. The
//! run with the last claim has the file for as long as its workflow is running. After that, any run may
//! create the next claim, and the store lets only one succeed. A claim is never given back, so a run
//! that is terminated cannot leave the file locked.

use sluicegate_runtime::Failure;

use crate::Bucket;
use crate::layout::{claims_folder, numbered_path};
use crate::messages::ClaimRequest;

/// Says whether the run has the file, from this claim or an earlier one. `is_running` is given a run's id.
pub(super) async fn try_claim<F: Future<Output = Result<bool, Failure>>>(
    bucket: &Bucket,
    request: &ClaimRequest,
    is_running: impl FnOnce(String) -> F,
) -> Result<bool, Failure> {
    let folder = claims_folder(&request.run.owner, &request.file);
    let claims = bucket.names(&folder).await?;
    if let Some(last) = claims.last() {
        let holder: String = bucket.read(&format!("{folder}/{last}")).await?;
        if holder == request.run.id {
            return Ok(true);
        }
        if is_running(holder).await? {
            return Ok(false);
        }
    }
    bucket.create(&numbered_path(&folder, claims.len()), &request.run.id).await
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::RunRef;
    use crate::testing::empty_bucket;

    #[tokio::test]
    async fn a_file_is_one_runs_until_that_run_has_ended() {
        let (bucket, _folder) = empty_bucket().await;
        let claim = async |id: &str, file: &str, running: &[&str]| {
            let request = ClaimRequest { run: RunRef::local(id), file: file.into() };
            let is_running = |holder: String| std::future::ready(Ok(running.contains(&holder.as_str())));
            try_claim(&bucket, &request, is_running).await.unwrap()
        };
        assert!(claim("first", "/a.yaml", &["first"]).await);
        assert!(claim("first", "/a.yaml", &["first"]).await, "a repeated claim has the same answer");
        assert!(!claim("second", "/a.yaml", &["first", "second"]).await);
        assert!(claim("other", "/b.yaml", &["first", "other"]).await);

        assert!(claim("second", "/a.yaml", &["second"]).await);
        assert!(!claim("first", "/a.yaml", &["first", "second"]).await, "a restart waits for its turn");
    }
}
