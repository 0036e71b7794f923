//! Loading plans from the shared store, and keeping them ready for their next steps.
//!
//! There are two caches. A plan is kept by its owner and its content, so that all runs of one file share
//! its compiled components. What a start or a restart of a run adds to that is kept by the attempt, so
//! that its later steps do not read the shared store at all.

use std::collections::HashMap;
use std::sync::Arc;

use sluicegate_runtime::advanced::Program;
use sluicegate_runtime::{Code, Failure, Runtime, Secrets};
use sluicegate_store::Owner;
use sluicegate_store::runs::FrozenPlan;
use sluicegate_workflow::Step;

use super::cache::Cache;
use super::policies::Policies;
use crate::Bucket;
use crate::attempt_start::RunAttemptStart;
use crate::layout::{RunAttemptRef, blobs_folder};

const CACHE_CAPACITY: usize = 256;

/// A workflow file with its components compiled.
pub(super) struct LoadedPlan {
    pub(super) runtime: Runtime,
    pub(super) program: Program,
    /// The steps that are pipelines, by name.
    steps: HashMap<String, Step>,
}

impl LoadedPlan {
    pub(super) fn step(&self, name: &str) -> Result<&Step, Failure> {
        let missing = || Failure::of(Code::StoreDamaged, format!("the frozen plan has no step `{name}`"));
        self.steps.get(name).ok_or_else(missing)
    }
}

/// All that the steps of a start or a restart of a run need.
pub(super) struct LoadedAttempt {
    pub(super) plan: Arc<LoadedPlan>,
    pub(super) secrets: Arc<dyn Secrets>,
    pub(super) has_input: bool,
    pub(super) streams_output: bool,
}

pub(super) struct Loader {
    bucket: Bucket,
    policies: Policies,
    plans: Cache<String, LoadedPlan>,
    attempts: Cache<RunAttemptRef, LoadedAttempt>,
}

impl Loader {
    pub(super) fn new(bucket: Bucket, policies: Policies) -> Self {
        Self { bucket, policies, plans: Cache::new(CACHE_CAPACITY), attempts: Cache::new(CACHE_CAPACITY) }
    }

    pub(super) async fn attempt(&self, attempt: &RunAttemptRef) -> Result<Arc<LoadedAttempt>, Failure> {
        self.attempts.get_or_load(attempt.clone(), Box::pin(self.load_attempt(attempt))).await
    }

    /// A plan that is no tenant's.
    pub(super) async fn local_plan(&self, mut frozen: FrozenPlan) -> Result<Arc<LoadedPlan>, Failure> {
        frozen.folder = self.policies.local_folder(frozen.folder);
        self.plan(&Owner::Local, self.policies.local_runtime().clone(), frozen).await
    }

    async fn load_attempt(&self, attempt: &RunAttemptRef) -> Result<LoadedAttempt, Failure> {
        let RunAttemptStart { mut frozen, started, policy, secrets, streams_output, .. } =
            self.bucket.read(&attempt.start_path()).await?;
        let has_input = frozen.has_input;
        match &attempt.run.owner {
            Owner::Local => {
                let secrets = self.policies.local_runtime().secrets().clone();
                let plan = self.local_plan(frozen).await?;
                Ok(LoadedAttempt { plan, secrets, has_input, streams_output })
            }
            Owner::Tenant(tenant) => {
                let secrets = self.policies.tenant_secrets(tenant.clone(), secrets)?;
                let runtime = self.policies.tenant_runtime(tenant, policy.unwrap_or_default(), started);
                frozen.folder = self.policies.tenant_folder(tenant);
                let plan = self.plan(&attempt.run.owner, runtime, frozen).await?;
                Ok(LoadedAttempt { plan, secrets, has_input, streams_output })
            }
        }
    }

    async fn plan(
        &self,
        owner: &Owner,
        runtime: Runtime,
        mut frozen: FrozenPlan,
    ) -> Result<Arc<LoadedPlan>, Failure> {
        // The run's id and variables are all that differs between runs of a file, and tasks bring those.
        frozen.start = Default::default();
        let key = serde_json::json!([owner, frozen]).to_string();
        self.plans.get_or_load(key, Box::pin(self.load_plan(owner, runtime, &frozen))).await
    }

    /// Fetches the file and its components by their digests, verifies them, and compiles the components.
    async fn load_plan(
        &self,
        owner: &Owner,
        runtime: Runtime,
        frozen: &FrozenPlan,
    ) -> Result<LoadedPlan, Failure> {
        let blobs = blobs_folder(owner);
        let workflow = frozen.parse(&self.bucket.blob(&blobs, frozen.text).await?)?;
        let codes = frozen.codes(&runtime, |digest| self.bucket.blob(&blobs, digest)).await?;
        let steps = workflow
            .enabled_steps()
            .filter(|step| step.pipeline.is_some())
            .map(|step| (step.name.clone(), step.clone()))
            .collect();
        let program = runtime.program(workflow, &codes).await?;
        Ok(LoadedPlan { runtime, program, steps })
    }
}
