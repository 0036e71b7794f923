//! The runtime, which is where an embedder starts.
//!
//! Its methods for finding code are in `load/fetch.rs`, and those for tenants are in `tenancy/`.

use std::path::Path;
use std::sync::Arc;

use sluicegate_workflow::{Activity, Failure, Variables, Workflow};

use crate::executor::{Executor, Started};
use crate::load::{ActivityCodes, Loader};
use crate::native::Native;
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::tenancy::CurrentAccount;
use crate::{ActivityCode, Builder, Component, LogLine, Logger, Network, Pipeline, Secrets};

/// Loads and runs pipelines. Make one for the process; cloning it is cheap.
///
/// Most programs need only [`load`](Self::load) or [`pipeline`](Self::pipeline), each of which gives
/// a [`Pipeline`] to run.
///
/// Its methods need a tokio runtime with timers and I/O, of any flavour. Guests run on threads of
/// their own, so they use every core and never hold up the caller's tasks for long.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) shared: Arc<Shared>,
}

/// It is cloned to make a runtime that differs in a few parts and shares the rest.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) account: CurrentAccount,
    pub(crate) executor: Executor,
    pub(crate) secrets: Arc<dyn Secrets>,
    pub(crate) logger: Logger,
    pub(crate) loader: Arc<Loader>,
    pub(crate) natives: Arc<[Native]>,
    pub(crate) registry: Option<Arc<dyn Registry>>,
}

impl Runtime {
    /// A runtime with the default settings.
    pub fn new() -> Result<Self, Failure> {
        Self::builder().build()
    }

    /// The default settings, to be changed.
    pub fn builder() -> Builder {
        Builder::with_defaults()
    }

    /// Loads a workflow file that is a pipeline, or a `.wasm` file as a pipeline of one activity.
    pub async fn load(&self, path: impl AsRef<Path>) -> Result<Pipeline, Failure> {
        let path = path.as_ref();
        let workflow = if path.extension().is_some_and(|extension| extension == "wasm") {
            Workflow::of([Activity { component: path.display().to_string(), ..Activity::default() }])
        } else {
            Workflow::read(path)
        };
        self.pipeline(workflow?, &Variables::new()).await
    }

    /// Loads a workflow that is a pipeline, with `variables` in place of its defaults.
    ///
    /// This compiles any component that is not in the cache, and checks every configuration, grant
    /// and pipe. It is the slow part, so keep the result and run that many times.
    pub async fn pipeline(&self, workflow: Workflow, variables: &Variables) -> Result<Pipeline, Failure> {
        let codes = self.fetch_all(&workflow, ActivityCodes::new()).await?;
        self.program(workflow, &codes).await?.pipeline(variables).await
    }

    /// Runs `work`, such as a run, on the threads that guests run on. A host of tenants uses this for
    /// its own work on a tenant's behalf, which then comes out of that tenant's share of the processors.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.executor().spawn(work)
    }

    /// As [`spawn`](Self::spawn), but it may run on the calling thread until it first has to wait.
    /// That is faster for work that is likely to end at once.
    pub fn start<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.executor().start(work)
    }

    /// Compiles a component, unless that has been done before, and checks it against the contract.
    /// A native activity is only asked for its description. Use this to inspect a component, or to
    /// check an upload, without running it.
    pub async fn component(&self, code: impl Into<ActivityCode>) -> Result<Component, Failure> {
        match code.into() {
            ActivityCode::Component(wasm) => self.loader().load(self, &wasm).await,
            ActivityCode::Native(native) => Ok(Component::native(native)),
        }
    }

    /// The way out of the process, which enforces `allow.net`. Use it for requests that you make
    /// yourself on a workflow's behalf.
    pub fn network(&self) -> &Network {
        &self.sandbox().network
    }

    /// Where log lines go, unless a run says otherwise.
    pub fn logger(&self) -> &Logger {
        &self.shared.logger
    }

    /// The same runtime, whose log lines go elsewhere. A host uses this to keep the logs of each
    /// tenant or agent apart.
    #[must_use]
    pub fn logging_to(&self, logger: impl Fn(LogLine) + Send + Sync + 'static) -> Self {
        Self { shared: Arc::new(Shared { logger: Arc::new(logger), ..Shared::clone(&self.shared) }) }
    }

    /// Where secrets come from, unless a run says otherwise.
    pub fn secrets(&self) -> &Arc<dyn Secrets> {
        &self.shared.secrets
    }

    pub(crate) fn sandbox(&self) -> &Sandbox {
        &self.shared.sandbox
    }

    pub(crate) fn executor(&self) -> &Executor {
        &self.shared.executor
    }

    pub(crate) fn loader(&self) -> &Loader {
        &self.shared.loader
    }

    pub(crate) fn natives(&self) -> &[Native] {
        &self.shared.natives
    }

    pub(crate) fn registry(&self) -> Option<&dyn Registry> {
        self.shared.registry.as_deref()
    }
}
