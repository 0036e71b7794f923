//! One tenant while it is served: its part of the runtime and the store, and all that it has deployed.

mod agents;
mod components;
mod definitions;
mod files;
mod limits;
mod runs;
mod schedules;
mod secrets;
mod usage;
mod workflows;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parking_lot::{Mutex, RwLock};
use sluicegate_engine::{Engine, RunHandle, Store};
use sluicegate_runtime::{Failure, Runtime, Usage};
use sluicegate_store::runs::Runs;
use tokio_util::sync::CancellationToken;

pub(crate) use self::agents::AgentInfo;
pub(crate) use self::components::Bindings;
pub(crate) use self::files::FileInfo;
pub(crate) use self::limits::Limits;
pub(crate) use self::runs::Request;
pub(crate) use self::schedules::{Schedule, ScheduleInfo};
pub(crate) use self::usage::UsageInfo;
pub use self::workflows::Outline;
pub(crate) use self::workflows::{StoredWorkflow, WorkflowInfo};
use crate::host::Commons;
use crate::{Settings, TenantInfo};

pub(crate) struct Tenant {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) commons: Arc<Commons>,
    engine: Engine,
    home: PathBuf,
    limits: RwLock<Arc<Limits>>,
    /// Held while its definitions are checked and changed, so each check sees what it will run with.
    deploying: tokio::sync::Mutex<()>,
    scheduling: tokio::sync::Mutex<()>,
    workflows: RwLock<HashMap<String, Arc<workflows::Deployed>>>,
    agents: Mutex<HashMap<String, agents::Daemon>>,
    runs: Mutex<HashMap<String, RunHandle>>,
    /// The idempotency keys whose requests are under way.
    keys: Mutex<HashMap<String, std::sync::Weak<tokio::sync::Mutex<()>>>>,
    /// What it had used before this process, and what was last saved.
    used_before: Usage,
    saved_usage: Mutex<Usage>,
    measured: AtomicU64,
    /// Cancelled when it is removed, or when the server can wait no longer.
    pub(crate) abandoned: CancellationToken,
}

/// Does work that may keep a thread busy for long, without holding up other requests.
pub(crate) fn apart<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
}

impl Tenant {
    /// Begins to serve a tenant, and has it take up what was interrupted.
    pub(crate) fn start(
        commons: &Arc<Commons>,
        TenantInfo { name, id, settings, usage }: TenantInfo,
    ) -> Arc<Self> {
        let runtime = commons.runtime.confined(settings.policy(), secrets::of(commons, &id)).logging_to(drop);
        let tenant = Arc::new(Self {
            engine: Engine::new(runtime, commons.store.for_tenant(&id))
                .with_driver(commons.options.driver.clone()),
            home: commons.roster.home(&id),
            id,
            name,
            commons: commons.clone(),
            limits: Arc::new(Limits::new(settings, None)).into(),
            deploying: Default::default(),
            scheduling: Default::default(),
            workflows: Default::default(),
            agents: Default::default(),
            runs: Default::default(),
            keys: Default::default(),
            used_before: usage,
            saved_usage: usage.into(),
            measured: u64::MAX.into(),
            abandoned: CancellationToken::new(),
        });
        // Now, before any request can start a run that would be taken for an interrupted one.
        let unfinished = tenant.prepare_home().and_then(|()| Runs::of(tenant.store()).unfinished());
        let own = tenant.clone();
        tenant.in_background(async move {
            own.resume_runs(unfinished?).await?;
            own.resume_agents().await?;
            own.load_workflows().await
        });
        tenant
    }

    pub(crate) fn with_settings(self: Arc<Self>, settings: Settings) -> Arc<Self> {
        let before = self.limits();
        if before.settings != settings {
            self.runtime().set_policy(settings.policy());
            let grants_changed = before.settings.grants != settings.grants;
            *self.limits.write() = Arc::new(Limits::new(settings, Some(&before)));
            if grants_changed {
                // An agent has its grants for as long as it runs.
                let own = self.clone();
                self.in_background(async move { own.resume_agents().await });
            }
        }
        self
    }

    /// Ends all that it has running, now that it has been removed, and deletes what that held.
    pub(crate) fn retire(&self) {
        self.abandoned.cancel();
        let (commons, owner) = (self.commons.clone(), self.store().owner().clone());
        self.in_background(async move {
            commons.options.driver.forget_owner(&owner).await?;
            tokio::time::sleep(4 * sluicegate_runtime::advanced::GRACE).await;
            apart(commons.roster.purge())
        });
    }

    fn in_background(&self, work: impl Future<Output = Result<(), Failure>> + Send + 'static) {
        let tenant = self.name.clone();
        tokio::spawn(async move { work.await.inspect_err(|failure| tracing::error!(tenant, "{failure}")) });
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

    /// Runs `work` to its end even if the client goes away, with no other change to the tenant's definitions meanwhile.
    async fn deploy<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let _alone = self.deploying.lock().await;
        let _turn = self.commons.checks.acquire().await;
        apart(work)
    }
}
