//! Loading a frozen plan on a worker, under its tenant's policy and the worker's own ceiling.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_runtime::advanced::Program;
use sluicegate_runtime::{Code, Failure, Policy, Runtime, Secrets};
use sluicegate_store::Owner;
use sluicegate_store::runs::FrozenPlan;
use sluicegate_workflow::Step;
use tokio::sync::OnceCell;

use super::WorkerSettings;
use crate::Bucket;
use crate::messages::{RunRef, Stint, StintRef};

/// How many plans, and how many stints, stay loaded.
const KEPT: usize = 256;

/// Loads each value once, however many ask for it at the same time.
struct Cache<K, V>(Mutex<HashMap<K, Arc<OnceCell<Arc<V>>>>>);

impl<K: std::hash::Hash + Eq, V> Cache<K, V> {
    async fn get(&self, key: K, load: impl Future<Output = Result<V, Failure>>) -> Result<Arc<V>, Failure> {
        let cell = {
            let mut cells = self.0.lock();
            if cells.len() >= KEPT && !cells.contains_key(&key) {
                cells.retain(|_, cell| {
                    cell.get().is_none_or(|value| Arc::strong_count(value) > 1) && Arc::strong_count(cell) > 1
                });
            }
            cells.entry(key).or_default().clone()
        };
        cell.get_or_try_init(|| async { load.await.map(Arc::new) }).await.cloned()
    }
}

pub(super) struct Loaded {
    pub(super) runtime: Runtime,
    pub(super) program: Program,
    /// Its pipelines, by name.
    pub(super) steps: HashMap<String, Step>,
}

pub(super) struct Workload {
    pub(super) plan: Arc<Loaded>,
    pub(super) secrets: Arc<dyn Secrets>,
    pub(super) has_input: bool,
    pub(super) streams_output: bool,
}

pub(super) struct Plans {
    bucket: Bucket,
    settings: Arc<WorkerSettings>,
    /// For runs that are no tenant's.
    own: Runtime,
    /// Each with when the stint that gave it its policy began.
    tenants: Mutex<HashMap<String, (Runtime, i64)>>,
    plans: Cache<String, Loaded>,
    stints: Cache<StintRef, Workload>,
}

impl Plans {
    pub(super) fn new(runtime: Runtime, bucket: Bucket, settings: WorkerSettings) -> Result<Self, Failure> {
        let base = std::env::current_dir()
            .map_err(|error| Failure::of(Code::SetUp, "there is no current folder").because(&error))?;
        let policy =
            Policy { grants: settings.ceiling.clone(), base: Some(base), sqlite: true, ..Policy::default() };
        let own = runtime.confined(policy, runtime.secrets().clone());
        let (tenants, plans, stints) = Default::default();
        Ok(Self {
            bucket,
            settings: Arc::new(settings),
            own,
            tenants,
            plans: Cache(plans),
            stints: Cache(stints),
        })
    }

    pub(super) async fn workload(&self, stint: &StintRef) -> Result<Arc<Workload>, Failure> {
        let load = async {
            let Stint { mut frozen, started, policy, secrets, streams_output, .. } =
                self.bucket.read(&stint.path()).await?;
            let has_input = frozen.has_input;
            let Owner::Tenant(tenant) = stint.run.owner.clone() else {
                return Ok(Workload {
                    plan: self.own_plan(frozen).await?,
                    secrets: self.own.secrets().clone(),
                    has_input,
                    streams_output,
                });
            };
            let settings = self.settings.clone();
            if !secrets.is_empty()
                && secrets.iter().any(|(name, sealed)| {
                    settings.seal.as_ref().and_then(|seal| seal.open(&tenant, name, sealed)).is_none()
                })
            {
                return Err(Failure::processing(
                    Code::SecretKey,
                    "the worker does not have the key to the tenant's secrets",
                )
                .hint("the operator must give it the server's key in SLUICEGATE_SECRET_KEY"));
            }
            let runtime = self.tenant(&tenant, policy.unwrap_or_default(), started);
            frozen.folder = settings.tenant_files.clone().unwrap_or_default().join(&*tenant).join("files");
            let secrets =
                Arc::new(move |name: &str| settings.seal.as_ref()?.open(&tenant, name, secrets.get(name)?));
            Ok(Workload {
                plan: self.plan(&stint.run, runtime, frozen).await?,
                secrets,
                has_input,
                streams_output,
            })
        };
        self.stints.get(stint.clone(), Box::pin(load)).await
    }

    /// A tenant's runtime, under the latest policy that is known, as far as this worker offers what that grants.
    fn tenant(&self, id: &str, mut policy: Policy, since: i64) -> Runtime {
        policy.grants.net.retain(|destination| self.settings.ceiling.net.contains(destination));
        if self.settings.tenant_files.is_none() {
            (policy.grants.read, policy.grants.write) = Default::default();
        }
        let mut tenants = self.tenants.lock();
        let (runtime, known) = tenants
            .entry(id.to_owned())
            .or_insert_with(|| (self.own.confined(policy.clone(), Arc::new(|_: &str| None)), since));
        if since > *known {
            runtime.set_policy(policy);
            *known = since;
        }
        runtime.clone()
    }

    pub(super) async fn own_plan(&self, mut frozen: FrozenPlan) -> Result<Arc<Loaded>, Failure> {
        frozen.folder = self.settings.folder.clone().unwrap_or(frozen.folder);
        self.plan(&crate::records::own(""), self.own.clone(), frozen).await
    }

    /// Fetches the components by their digests, verifies them and compiles them.
    async fn plan(
        &self,
        run: &RunRef,
        runtime: Runtime,
        mut frozen: FrozenPlan,
    ) -> Result<Arc<Loaded>, Failure> {
        frozen.start = Default::default();
        let load = async {
            let blobs = run.blobs();
            let workflow = frozen.parse(&self.bucket.blob(&blobs, frozen.text).await?)?;
            let files = frozen.codes(&runtime, |digest| self.bucket.blob(&blobs, digest)).await?;
            let pipelines = workflow.enabled_steps().filter(|step| step.pipeline.is_some());
            let steps = pipelines.map(|step| (step.name.clone(), step.clone())).collect();
            Ok(Loaded { program: runtime.program(workflow, &files).await?, runtime, steps })
        };
        self.plans.get(serde_json::json!([run.owner, frozen]).to_string(), Box::pin(load)).await
    }
}
