//! The server's state: the tenants that it serves, kept abreast of the roster.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use sluicegate_engine::driver::Driver;
use sluicegate_runtime::{Code, Digest, Failure, Runtime};
use sluicegate_store::hosting::SecretKey;
use sluicegate_store::{Lock, LockName, Store};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::tenant::Tenant;
use crate::{Roster, Scope, api, listen, upkeep};

/// How many uploads, of all tenants, are in memory and being checked at once.
const CHECKS: usize = 8;
/// Each recorded run that has not ended holds a descriptor, and each connection two.
const MOST_OPEN: u64 = 20_000;

/// How a server behaves.
#[derive(Clone)]
pub struct Options {
    /// How long calls and running steps get to finish, once it is told to stop.
    pub drain: Duration,
    /// How long a run is kept after its end.
    pub keep_for: Duration,
    /// How many of each tenant's recorded runs are kept, and a tenth as many failed calls.
    pub keep_runs: u32,
    /// What drives recorded runs.
    pub driver: Arc<dyn Driver>,
}

/// What all tenants share.
pub(crate) struct Commons {
    pub(crate) store: Store,
    pub(crate) runtime: Runtime,
    pub(crate) roster: Roster,
    pub(crate) seal: SecretKey,
    pub(crate) options: Options,
    pub(crate) checks: Semaphore,
    /// One for each recorded run that has not ended.
    pub(crate) accepted: Arc<Semaphore>,
    pub(crate) draining: CancellationToken,
    /// Runs and agents, which a drain waits for.
    pub(crate) tasks: TaskTracker,
}

/// Who a token stands for.
pub(crate) struct Bearer {
    pub(crate) digest: Digest,
    /// The operator is none.
    pub(crate) tenant: Option<Arc<Tenant>>,
    pub(crate) scope: Scope,
}

#[derive(Default)]
pub(crate) struct Known {
    version: Option<u64>,
    /// By name.
    pub(crate) tenants: HashMap<String, Arc<Tenant>>,
    pub(crate) bearers: HashMap<Digest, Arc<Bearer>>,
}

pub(crate) struct Host {
    pub(crate) commons: Arc<Commons>,
    known: RwLock<Known>,
}

/// A server that has its store to itself.
pub struct Server {
    host: Arc<Host>,
    _lock: Lock,
}

/// A quarter of the descriptors that the process may have.
pub(crate) fn descriptor_share() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.map_or(MOST_OPEN, |limit| (limit / 4).min(MOST_OPEN)) as usize
}

impl Server {
    /// Takes the store, unless another server has it.
    pub fn open(runtime: Runtime, store: Store, options: Options) -> Result<Self, Failure> {
        let busy = || {
            Failure::user(
                Code::AlreadyRunning,
                format!("a server is using {} already", store.folder().display()),
            )
        };
        let lock = Lock::try_take(&store, LockName::Server)?.ok_or_else(busy)?;
        let commons = Commons {
            roster: Roster::open(store.clone())?,
            seal: SecretKey::of_folder(store.folder())?,
            store,
            runtime,
            options,
            checks: Semaphore::new(CHECKS),
            accepted: Arc::new(Semaphore::new(descriptor_share())),
            draining: CancellationToken::new(),
            tasks: TaskTracker::new(),
        };
        commons.seal.check_against(&commons.store)?;
        Ok(Self {
            host: Arc::new(Host { commons: Arc::new(commons), known: RwLock::default() }),
            _lock: lock,
        })
    }

    /// Resumes what was interrupted, serves until `stop`, and drains. It needs tokio's runtime of many threads.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        let (host, commons) = (&self.host, &self.host.commons);
        if host.tenants()?.is_empty() {
            tracing::info!(
                "there are no tenants yet; `sluicegate tenant add NAME` makes one and prints its token"
            );
        }
        let upkeep = tokio::spawn(upkeep::run(host.clone()));
        tokio::select! {
            () = listen::accept(listener, api::router(host), commons) => {}
            () = stop => {}
        }
        tracing::info!("draining");
        upkeep.abort();
        commons.draining.cancel();
        commons.tasks.close();
        if tokio::time::timeout(commons.options.drain, commons.tasks.wait()).await.is_err() {
            tracing::warn!("the time to drain is over; the runs that are left resume at the next start");
        }
        host.tenants()?.iter().for_each(|tenant| tenant.abandoned.cancel());
        let _ = tokio::time::timeout(2 * sluicegate_runtime::advanced::GRACE, commons.tasks.wait()).await;
        upkeep::save_usage(host).await
    }
}

impl Host {
    /// Looks at the tenants and tokens as they are on disk at this moment.
    pub(crate) fn with_known<T>(&self, look: impl FnOnce(&Known) -> T) -> Result<T, Failure> {
        let version = Some(self.commons.roster.version()?);
        let known = self.known.read();
        if known.version >= version {
            return Ok(look(&known));
        }
        drop(known);
        let mut known = self.known.write();
        if known.version < version {
            self.reload(&mut known)?;
            known.version = version;
        }
        Ok(look(&known))
    }

    pub(crate) fn tenants(&self) -> Result<Vec<Arc<Tenant>>, Failure> {
        self.with_known(|known| known.tenants.values().cloned().collect())
    }

    fn reload(&self, known: &mut Known) -> Result<(), Failure> {
        let (listed, tokens) = (self.commons.roster.tenants()?, self.commons.roster.tokens()?);
        let mut gone = std::mem::take(&mut known.tenants);
        for info in listed {
            let is_same = gone.get(&info.name).is_some_and(|tenant| tenant.id == info.id);
            let tenant = match is_same.then(|| gone.remove(&info.name)).flatten() {
                Some(tenant) => tenant.with_settings(info.settings),
                None => Tenant::start(&self.commons, info),
            };
            known.tenants.insert(tenant.name.clone(), tenant);
        }
        gone.values().for_each(|tenant| tenant.retire());
        let bearers = tokens.into_iter().filter_map(|token| {
            let tenant = match token.tenant {
                Some(name) => Some(
                    known
                        .tenants
                        .get(&name)
                        .filter(|tenant| Some(&tenant.id) == token.owner.as_ref())?
                        .clone(),
                ),
                None => None,
            };
            Some((token.digest, Arc::new(Bearer { digest: token.digest, tenant, scope: token.scope })))
        });
        known.bearers = bearers.collect();
        Ok(())
    }
}
