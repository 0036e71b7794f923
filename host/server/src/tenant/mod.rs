//! One tenant while it is being served: its part of the runtime and the store, and all that it has deployed.
//!
//! A [`Tenant`] holds a runtime that is confined to the tenant's grants and quotas, and a view of the
//! store that shows only the tenant's rows. So the code here cannot reach another tenant's data by
//! mistake, and has no second copy of the rules for grants. Each file of this module adds the methods
//! for one kind of thing. None of them knows about HTTP.
//!
//! # Deploying
//!
//! Components, workflows and agents depend on one another, and the server promises that whatever is
//! stored has passed its checks against everything else that is stored. So each change to them is
//! checked and made inside [`Tenant::deploy`], which lets in one change at a time for the tenant, and
//! carries it through even if the client disconnects. A call of a workflow that is loaded never waits
//! for that: it runs the version that it found.

mod agents;
mod bindings;
mod calls;
mod components;
mod definitions;
mod files;
mod idempotency;
mod limits;
mod retention;
mod runs;
mod schedules;
mod secrets;
mod usage;
mod workflows;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use sluicegate_engine::{Engine, RunHandle, Store};
use sluicegate_runtime::advanced::GRACE;
use sluicegate_runtime::{Failure, Runtime};
use sluicegate_store::runs::Runs;
use tokio_util::sync::CancellationToken;

pub(crate) use self::agents::AgentInfo;
use self::agents::AgentTask;
pub(crate) use self::bindings::Bindings;
pub(crate) use self::calls::Call;
pub(crate) use self::components::Placement;
pub(crate) use self::definitions::{Change, Saved};
pub(crate) use self::files::FileInfo;
use self::idempotency::KeyLocks;
pub(crate) use self::limits::Limits;
pub(crate) use self::runs::{NewRun, StartedRun};
pub(crate) use self::schedules::{Schedule, ScheduleInfo};
pub(crate) use self::usage::UsageInfo;
use self::usage::UsageState;
use self::workflows::LoadedWorkflow;
pub use self::workflows::Outline;
pub(crate) use self::workflows::{StoredFile, WorkflowInfo};
use crate::blocking::run_blocking;
use crate::server::Shared;
use crate::{Settings, TenantInfo};

pub(crate) struct Tenant {
    pub(crate) id: String,
    pub(crate) name: String,
    /// Cancelled when the tenant is removed, or when a draining server can wait no longer.
    pub(crate) abandoned: CancellationToken,
    shared: Arc<Shared>,
    engine: Engine,
    /// The folder that holds its files, and its uploads while they arrive.
    home: PathBuf,
    limits: RwLock<Arc<Limits>>,
    deploy_lock: tokio::sync::Mutex<()>,
    /// Held while its schedules are run or changed.
    schedule_lock: tokio::sync::Mutex<()>,
    loaded_workflows: RwLock<HashMap<String, Arc<LoadedWorkflow>>>,
    agent_tasks: Mutex<HashMap<String, AgentTask>>,
    /// The recorded runs that are waiting or running, by id.
    active_runs: Mutex<HashMap<String, RunHandle>>,
    key_locks: KeyLocks,
    usage: UsageState,
}

impl Tenant {
    /// Begins to serve a tenant. Its interrupted runs and its agents resume in the background.
    pub(crate) fn start(shared: &Arc<Shared>, info: TenantInfo) -> Arc<Self> {
        let TenantInfo { name, id, settings, usage } = info;
        let secrets = secrets::of_tenant(shared, &id);
        // Guests' log lines belong to the tenant, and stay out of the server's log.
        let runtime = shared.runtime.confined(settings.policy(), secrets).logging_to(drop);
        let store = shared.store.for_tenant(&id);
        let tenant = Arc::new(Self {
            home: shared.directory.tenants_folder().join(&id),
            id,
            name,
            abandoned: CancellationToken::new(),
            shared: shared.clone(),
            engine: Engine::new(runtime, store).with_driver(shared.options.driver.clone()),
            limits: RwLock::new(Arc::new(Limits::new(settings))),
            deploy_lock: Default::default(),
            schedule_lock: Default::default(),
            loaded_workflows: Default::default(),
            agent_tasks: Default::default(),
            active_runs: Default::default(),
            key_locks: KeyLocks::default(),
            usage: UsageState::new(usage),
        });
        // They are listed here, before a request can start a run that would be taken for an interrupted one.
        let unfinished = tenant.prepare_home().and_then(|()| Runs::of(tenant.store()).unfinished());
        let resuming = tenant.clone();
        tenant.in_background(async move {
            resuming.resume_runs(unfinished?).await?;
            resuming.restart_agents().await?;
            resuming.load_workflows().await
        });
        tenant
    }

    /// Applies the operator's settings to everything that starts from here on.
    pub(crate) fn apply_settings(self: &Arc<Self>, settings: Settings) {
        let old = self.limits();
        if old.settings == settings {
            return;
        }
        let grants_changed = old.settings.grants != settings.grants;
        self.runtime().set_policy(settings.policy());
        *self.limits.write() = Arc::new(old.changed_to(settings));
        if grants_changed {
            // An agent keeps its grants for as long as it runs.
            let tenant = self.clone();
            self.in_background(async move { tenant.restart_agents().await });
        }
    }

    /// Ends all that a removed tenant has running, and then deletes the data that this was holding.
    pub(crate) fn shut_down_and_purge(&self) {
        self.abandoned.cancel();
        let shared = self.shared.clone();
        let owner = self.store().owner().clone();
        let tenant = self.name.clone();
        self.in_background(async move {
            // What is on this machine is deleted even if the driver cannot be reached.
            if let Err(failure) = shared.options.driver.forget_owner(&owner).await {
                tracing::error!(tenant, "the driver cannot forget a removed tenant: {failure}");
            }
            // Its guests need a moment to end and let go of their files.
            tokio::time::sleep(4 * GRACE).await;
            run_blocking(shared.directory.purge())
        });
    }

    pub(crate) fn runtime(&self) -> &Runtime {
        self.engine.runtime()
    }

    pub(crate) fn store(&self) -> &Store {
        self.engine.store()
    }

    pub(crate) fn limits(&self) -> Arc<Limits> {
        self.limits.read().clone()
    }

    /// Runs `work` to its end, with no other change to the tenant's components, workflows or agents meanwhile.
    async fn deploy<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let _lock = self.deploy_lock.lock().await;
        let _slot = self.shared.deploy_slots.acquire().await;
        run_blocking(work)
    }

    /// Starts work that nobody waits for, so its failure can only be logged.
    fn in_background(&self, work: impl Future<Output = Result<(), Failure>> + Send + 'static) {
        let tenant = self.name.clone();
        tokio::spawn(async move {
            if let Err(failure) = work.await {
                tracing::error!(tenant, "{failure}");
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use sluicegate_engine::driver::{ActiveRun, Driver};
    use sluicegate_runtime::native::async_trait;
    use sluicegate_store::Owner;

    use super::*;
    use crate::testing::TestServer;

    struct Unreachable;

    fn no_answer() -> Result<(), Failure> {
        Err(Failure::temporary("unreachable", "the driver does not answer"))
    }

    #[async_trait]
    impl Driver for Unreachable {
        async fn drive(&self, _: &mut ActiveRun) -> Result<(), Failure> {
            no_answer()
        }

        async fn forget_run(&self, _: &Owner, _: &str) -> Result<(), Failure> {
            no_answer()
        }

        async fn forget_owner(&self, _: &Owner) -> Result<(), Failure> {
            no_answer()
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_removed_tenant_is_purged_even_if_the_driver_fails() {
        let server = TestServer::with_driver(Arc::new(Unreachable)).await;
        let tenant = server.tenant();
        server.shared().directory.remove("acme").await.unwrap();
        // A run that is still going can write after the removal has deleted the folder.
        std::fs::create_dir_all(tenant.files_folder()).unwrap();

        assert!(server.tenants().all().unwrap().is_empty());
        let purged = async {
            while tenant.home.exists() {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), purged).await.expect("the tenant's folder is deleted");
    }
}
