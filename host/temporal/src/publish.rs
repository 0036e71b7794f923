//! Publishing a pipeline by name, for the activity `sluicegate.call`.

use sluicegate_runtime::advanced::{ActivityCodes, Program};
use sluicegate_runtime::{Code, Failure};
use sluicegate_store::Owner;
use sluicegate_store::runs::FrozenPlan;

use crate::Bucket;
use crate::layout::{blobs_folder, published_path};

impl Bucket {
    /// Stores a pipeline with its components, for workflows in any language to call by `name`.
    pub async fn publish(&self, name: &str, program: &Program, files: &ActivityCodes) -> Result<(), Failure> {
        let workflow = program.workflow();
        if workflow.is_plan() {
            return Err(Failure::of(Code::NotAPipeline, "only a pipeline can be called as an activity")
                .hint("run a plan with `run --temporal`"));
        }
        let frozen = FrozenPlan::new(program, Default::default(), true);
        let blobs = blobs_folder(&Owner::Local);
        for code in files.values() {
            self.put_blob(&blobs, code.digest(), || Ok(code.stored_bytes())).await?;
        }
        self.put_blob(&blobs, frozen.text, || Ok(workflow.source().text.clone().into())).await?;
        // The name comes last, so that a worker that finds it also finds all that it refers to.
        self.write(&published_path(name), &frozen).await
    }

    pub(crate) async fn published(&self, name: &str) -> Result<FrozenPlan, Failure> {
        self.find(&published_path(name)).await?.ok_or_else(|| {
            Failure::of(Code::UnknownWorkflow, format!("no pipeline `{name}` is published"))
                .hint("publish it with `sluicegate deploy FILE --store URL`")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{empty_bucket, released_file, round_trip};

    #[tokio::test]
    async fn a_pipeline_that_a_release_published_is_found_by_its_name() {
        let (bucket, _folder) = empty_bucket().await;
        let path = published_path("first");
        bucket.write(&path, &round_trip::<FrozenPlan>(&released_file(&path))).await.unwrap();

        assert_eq!(bucket.published("first").await.unwrap().title(), "first.yaml");
        assert_eq!(bucket.published("second").await.err().unwrap().code, Code::UnknownWorkflow);
    }
}
