//! What a worker allows a run: its grants, its folder and its secrets.
//!
//! Anyone who can reach Temporal and the shared store can submit a run, so a worker's operator gives it
//! a *ceiling*: the most that a workflow may grant on it.
//!
//! A run of the command line gets the ceiling itself, and those of the worker's own secrets that the
//! ceiling names. Its paths are relative to the folder that it was submitted from, unless the worker has
//! another.
//!
//! A tenant's run brings the policy that the tenant had when it was submitted. Of that, it keeps the
//! origins that the ceiling has too, and its folders only if the worker has the tenants' files mounted.
//! It gets its own secrets, which the worker decrypts, and never the worker's. All runs of a tenant on
//! one worker share one runtime, so that they share the tenant's quotas. That runtime has the policy of
//! the run that was submitted last, of those that this worker has seen.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_runtime::{Code, Failure, Policy, Runtime, Secrets};

use super::WorkerSettings;

pub(super) struct Policies {
    settings: Arc<WorkerSettings>,
    local_runtime: Runtime,
    /// By the tenants' ids.
    tenants: Mutex<HashMap<String, TenantRuntime>>,
}

struct TenantRuntime {
    runtime: Runtime,
    /// When the run that gave it its policy was submitted, in milliseconds since 1970.
    policy_time: i64,
}

impl Policies {
    pub(super) fn new(runtime: &Runtime, settings: WorkerSettings) -> Result<Self, Failure> {
        let current_folder = std::env::current_dir()
            .map_err(|error| Failure::of(Code::SetUp, "there is no current folder").because(&error))?;
        let policy = Policy {
            grants: settings.ceiling.clone(),
            base: Some(current_folder),
            sqlite: true,
            ..Policy::default()
        };
        Ok(Self {
            settings: Arc::new(settings),
            local_runtime: runtime.confined(policy, runtime.secrets().clone()),
            tenants: Mutex::default(),
        })
    }

    /// The runtime for runs that are no tenant's, and for published pipelines.
    pub(super) fn local_runtime(&self) -> &Runtime {
        &self.local_runtime
    }

    /// What the paths of such a run are relative to.
    pub(super) fn local_folder(&self, submitted_from: PathBuf) -> PathBuf {
        self.settings.folder.clone().unwrap_or(submitted_from)
    }

    /// A tenant's runtime. It takes on `policy`, unless it has one from a later time.
    pub(super) fn tenant_runtime(&self, tenant: &str, policy: Policy, policy_time: i64) -> Runtime {
        let policy = narrow(policy, &self.settings);
        let mut tenants = self.tenants.lock();
        let Some(known) = tenants.get_mut(tenant) else {
            // Secrets belong to a run, and are given to each of its steps.
            let runtime = self.local_runtime.confined(policy, Arc::new(|_: &str| None));
            tenants.insert(tenant.to_owned(), TenantRuntime { runtime: runtime.clone(), policy_time });
            return runtime;
        };
        if policy_time > known.policy_time {
            known.runtime.set_policy(policy);
            known.policy_time = policy_time;
        }
        known.runtime.clone()
    }

    /// What the paths of a tenant's run are relative to. If no files are mounted, nothing in it is granted.
    pub(super) fn tenant_folder(&self, tenant: &str) -> PathBuf {
        self.settings.tenant_files.clone().unwrap_or_default().join(tenant).join("files")
    }

    /// The secrets of a tenant's run. They stay encrypted until a step asks for one, but this fails
    /// unless the worker can decrypt them all.
    pub(super) fn tenant_secrets(
        &self,
        tenant: Arc<str>,
        encrypted: BTreeMap<String, String>,
    ) -> Result<Arc<dyn Secrets>, Failure> {
        let settings = self.settings.clone();
        let decrypt = move |name: &str, value: &str| settings.secret_key.as_ref()?.open(&tenant, name, value);
        if encrypted.iter().any(|(name, value)| decrypt(name, value).is_none()) {
            let message = "the worker does not have the key to the tenant's secrets";
            return Err(Failure::processing(Code::SecretKey, message)
                .hint("the operator must give it the server's key in SLUICEGATE_SECRET_KEY"));
        }
        Ok(Arc::new(move |name: &str| decrypt(name, encrypted.get(name)?)))
    }
}

/// Takes from a tenant's policy the grants that this worker does not offer.
fn narrow(mut policy: Policy, settings: &WorkerSettings) -> Policy {
    policy.grants.net.retain(|destination| settings.ceiling.net.contains(destination));
    if settings.tenant_files.is_none() {
        policy.grants.read.clear();
        policy.grants.write.clear();
    }
    policy
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::{Value, json};
    use sluicegate_runtime::Grants;

    use super::*;

    fn grants(json: Value) -> Grants {
        serde_json::from_value(json).unwrap()
    }

    fn settings(ceiling: Grants) -> WorkerSettings {
        WorkerSettings {
            ceiling,
            folder: None,
            tenant_files: None,
            secret_key: None,
            slots: 1,
            drain: Duration::ZERO,
        }
    }

    #[test]
    fn a_tenant_keeps_only_the_origins_and_folders_that_the_worker_offers() {
        let wanted =
            json!({ "read": "in", "write": "out", "net": ["https://a.example", "https://b.example"] });
        let policy = Policy { grants: grants(wanted), ..Policy::default() };
        let mut worker =
            settings(grants(json!({ "write": "out", "net": ["https://b.example", "https://c.example"] })));
        assert_eq!(narrow(policy.clone(), &worker).grants, grants(json!({ "net": "https://b.example" })));

        worker.tenant_files = Some("/mnt/tenants".into());
        let with_files = grants(json!({ "read": "in", "write": "out", "net": "https://b.example" }));
        assert_eq!(narrow(policy, &worker).grants, with_files);
    }

    #[tokio::test]
    async fn a_tenants_runtime_has_the_latest_policy_in_whatever_order_runs_arrive() {
        let policies = Policies::new(&Runtime::new().unwrap(), settings(Grants::default())).unwrap();
        let quota_after = |tenant, activities, time| {
            let policy = Policy { activities: Some(activities), ..Policy::default() };
            policies.tenant_runtime(tenant, policy, time).policy().unwrap().activities.unwrap()
        };
        assert_eq!(quota_after("acme", 20, 2), 20);
        assert_eq!(quota_after("acme", 10, 1), 20);
        assert_eq!(quota_after("acme", 30, 3), 30);
        assert_eq!(quota_after("other", 10, 1), 10);
    }

    #[tokio::test]
    async fn a_worker_without_the_key_refuses_only_a_run_that_has_secrets() {
        let policies = Policies::new(&Runtime::new().unwrap(), settings(Grants::default())).unwrap();
        assert!(policies.tenant_secrets("acme".into(), BTreeMap::new()).is_ok());

        let secrets = BTreeMap::from([("TOKEN".to_owned(), "encrypted".to_owned())]);
        assert_eq!(policies.tenant_secrets("acme".into(), secrets).err().unwrap().code, Code::SecretKey);
    }
}
