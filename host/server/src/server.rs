//! Starting a server, and stopping it without losing work.
//!
//! A server takes its data folder for itself, starts every tenant, and then accepts connections until
//! it is told to stop. It then *drains*, in three stages:
//!
//! 1. [`Shared::draining`] is cancelled. No connection is accepted, idle ones are closed, agents are
//!    told to stop, and recorded runs start no further step.
//! 2. Calls, running steps and agents get [`Options::drain`] to finish. They are all tracked in
//!    [`Shared::tasks`], so the wait ends as soon as the last of them does.
//! 3. Each tenant's `abandoned` token is cancelled, which terminates whatever is left.
//!
//! A recorded run that did not finish stays on disk as it was, and resumes at the next start.

use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Resource, getrlimit};
use sluicegate_engine::driver::Driver;
use sluicegate_runtime::advanced::GRACE;
use sluicegate_runtime::{Code, Failure, Runtime};
use sluicegate_store::hosting::SecretKey;
use sluicegate_store::{Lock, LockName, Store};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::live_tenants::LiveTenants;
use crate::{TenantDirectory, api, background, connections};

/// How many tenants may be deploying at once. Each may hold an upload in memory.
const CONCURRENT_DEPLOYS: usize = 8;
const MAX_DESCRIPTOR_SHARE: u64 = 20_000;

/// How a server behaves.
#[derive(Clone)]
pub struct Options {
    /// How long calls and running steps get to finish, once the server is told to stop.
    pub drain: Duration,
    /// How long a run is kept after its end.
    pub keep_for: Duration,
    /// How many of each tenant's recorded runs are kept. A tenth as many failed calls are kept.
    pub keep_runs: u32,
    /// What drives recorded runs.
    pub driver: Arc<dyn Driver>,
}

/// What all tenants share.
pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) runtime: Runtime,
    pub(crate) directory: TenantDirectory,
    pub(crate) secret_key: SecretKey,
    pub(crate) options: Options,
    pub(crate) deploy_slots: Semaphore,
    /// Each recorded run holds one of these until it ends.
    pub(crate) run_slots: Arc<Semaphore>,
    /// Cancelled when the server is told to stop.
    pub(crate) draining: CancellationToken,
    /// The connections, runs and agents that a drain waits for.
    pub(crate) tasks: TaskTracker,
}

/// A server that has its store to itself.
pub struct Server {
    pub(crate) shared: Arc<Shared>,
    pub(crate) tenants: Arc<LiveTenants>,
    _lock: Lock,
}

impl Server {
    /// Takes the store, unless another server has it.
    pub fn open(runtime: Runtime, store: Store, options: Options) -> Result<Self, Failure> {
        let Some(lock) = Lock::try_take(&store, LockName::Server)? else {
            let message = format!("a server is using {} already", store.folder().display());
            return Err(Failure::user(Code::AlreadyRunning, message));
        };
        let directory = TenantDirectory::open(store.clone())?;
        let secret_key = SecretKey::of_folder(store.folder())?;
        secret_key.check_against(&store)?;
        let shared = Arc::new(Shared {
            store,
            runtime,
            directory,
            secret_key,
            options,
            deploy_slots: Semaphore::new(CONCURRENT_DEPLOYS),
            // A run that has not ended holds one descriptor.
            run_slots: Arc::new(Semaphore::new(descriptor_share())),
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
        });
        let tenants = Arc::new(LiveTenants::new(shared.clone()));
        Ok(Self { shared, tenants, _lock: lock })
    }

    /// Resumes what was interrupted, serves until `stop` completes, and then drains.
    ///
    /// It must run on tokio's multi-threaded runtime.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        // The first look at the tenants is what starts them.
        if self.tenants.all()?.is_empty() {
            tracing::info!(
                "there are no tenants yet; `sluicegate tenant add NAME` makes one and prints its token"
            );
        }
        let background = tokio::spawn(background::run(self.shared.clone(), self.tenants.clone()));
        let router = api::router(self.shared.clone(), self.tenants.clone());
        tokio::select! {
            () = connections::accept(listener, router, &self.shared) => {}
            () = stop => {}
        }
        tracing::info!("draining");
        background.abort();
        self.drain().await?;
        background::save_usage(&self.shared, &self.tenants).await
    }

    async fn drain(&self) -> Result<(), Failure> {
        let Shared { draining, tasks, options, .. } = &*self.shared;
        draining.cancel();
        tasks.close();
        if timeout(options.drain, tasks.wait()).await.is_err() {
            tracing::warn!("the time to drain is over; the runs that are left resume at the next start");
        }
        for tenant in self.tenants.all()? {
            tenant.abandoned.cancel();
        }
        // Terminated guests get a moment to clean up. The server stops whether or not they have.
        let _ = timeout(2 * GRACE, tasks.wait()).await;
        Ok(())
    }
}

/// A quarter of the file descriptors that the process may have. Recorded runs get one such share, and
/// connections another.
pub(crate) fn descriptor_share() -> usize {
    let share = match getrlimit(Resource::Nofile).current {
        Some(limit) => (limit / 4).min(MAX_DESCRIPTOR_SHARE),
        None => MAX_DESCRIPTOR_SHARE,
    };
    share as usize
}
