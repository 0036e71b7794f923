//! The runtime and its settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rustls::pki_types::CertificateDer;
use sluicegate_workflow::{Activity, Code, Failure, Size, Variables, Workflow};

use crate::advanced::Started;
use crate::budget::{self, Budget};
use crate::executor::Executor;
use crate::load::{Cache, Compiler, Loader};
use crate::native::{Native, NativeActivity};
use crate::registry::Registry;
use crate::sandbox::Sandbox;
use crate::tenancy::{Account, Meter};
use crate::{
    ActivityCode, Component, LogLine, Logger, Network, Pipeline, Resolver, Secrets, limits, log, net,
};

/// Loads and runs pipelines. Make one for the process; cloning it is cheap.
///
/// Its methods need a tokio runtime with timers and I/O, of any flavour. Guests run on threads of
/// their own, so they use every core and never hold up the caller's tasks for long.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) shared: Arc<Shared>,
}

#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) sandbox: Arc<Sandbox>,
    pub(crate) account: Arc<RwLock<Arc<Account>>>,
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
        let usual = || {
            directories::ProjectDirs::from("", "", "sluicegate").map(|folders| folders.cache_dir().to_owned())
        };
        Builder {
            instances: limits::INSTANCES,
            memory: None,
            cache: std::env::var_os("SLUICEGATE_CACHE_DIR")
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from)
                .or_else(usual),
            cache_limit: limits::CACHE,
            compiler: Compiler {
                in_background: false,
                program: None,
                time: limits::COMPILE_TIME,
                memory: limits::COMPILE_MEMORY,
            },
            on_compile: Arc::new(|_| ()),
            secrets: Arc::new(|_: &str| None),
            logger: Arc::new(log::to_tracing),
            resolver: net::system_resolver(),
            roots: Vec::new(),
            natives: Native::built_in(),
            registry: None,
        }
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
    pub async fn pipeline(&self, workflow: Workflow, variables: &Variables) -> Result<Pipeline, Failure> {
        let files = self.fetch_all(&workflow, Default::default()).await?;
        self.program(workflow, &files).await?.pipeline(variables).await
    }

    /// Runs `work`, such as a run, on the threads that guests run on.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.executor().spawn(work)
    }

    /// As [`spawn`](Self::spawn), but it runs here until it first has to wait.
    pub fn start<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.executor().start(work)
    }

    /// Compiles a component, unless that has been done before, and checks it against the contract.
    /// A native activity is only asked for its description.
    pub async fn component(&self, code: impl Into<ActivityCode>) -> Result<Component, Failure> {
        match code.into() {
            ActivityCode::Component(wasm) => self.loader().load(self, &wasm).await,
            ActivityCode::Native(native) => Ok(Component::native(native)),
        }
    }

    /// The way out of the process, which enforces `allow.net`.
    pub fn network(&self) -> &Network {
        &self.sandbox().network
    }

    /// Where log lines go, unless a run says otherwise.
    pub fn logger(&self) -> &Logger {
        &self.shared.logger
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

/// The start or the end of a compile, with the component's label.
#[derive(Clone, Copy, Debug)]
pub enum Compiling<'a> {
    /// It was not in the cache.
    Began(&'a str),
    /// It compiled, or failed to.
    Ended(&'a str),
}

/// The settings of a [`Runtime`].
#[must_use]
pub struct Builder {
    instances: u32,
    memory: Option<Size>,
    cache: Option<PathBuf>,
    cache_limit: Size,
    compiler: Compiler,
    on_compile: Arc<dyn Fn(Compiling<'_>) + Send + Sync>,
    secrets: Arc<dyn Secrets>,
    logger: Logger,
    resolver: Resolver,
    roots: Vec<CertificateDer<'static>>,
    natives: Vec<Native>,
    registry: Option<Arc<dyn Registry>>,
}

impl Builder {
    /// How many activities may exist at once. More wait their turn. The default is 6,000.
    pub fn instances(self, instances: u32) -> Self {
        Self { instances: instances.max(1), ..self }
    }

    /// The memory that all guests and pipes share. The default is three quarters of the machine's.
    pub fn memory(self, memory: Size) -> Self {
        Self { memory: Some(memory), ..self }
    }

    /// Where compiled code is kept, if anywhere. The default is `SLUICEGATE_CACHE_DIR`, or else
    /// the platform's usual folder.
    pub fn cache(self, folder: Option<PathBuf>) -> Self {
        Self { cache: folder, ..self }
    }

    /// How much compiled code is kept. The default is 2 GiB.
    pub fn cache_limit(self, cache_limit: Size) -> Self {
        Self { cache_limit, ..self }
    }

    /// The most that one compile may take. The defaults are 3 minutes and 4 GiB.
    pub fn compile_limits(self, time: Duration, memory: Size) -> Self {
        Self { compiler: Compiler { time, memory, ..self.compiler }, ..self }
    }

    /// The program to compile in, which is the current executable by default. Where this library is
    /// loaded into another program, name a `sluicegate` binary of the same version.
    pub fn compiler(self, program: impl Into<PathBuf>) -> Self {
        Self { compiler: Compiler { program: Some(program.into()), ..self.compiler }, ..self }
    }

    /// Has compiles give way to guests and to the machine's other work, as suits a server.
    pub fn compile_in_background(self) -> Self {
        Self { compiler: Compiler { in_background: true, ..self.compiler }, ..self }
    }

    /// Is told of each compile, in order to show progress.
    pub fn on_compile(self, observer: impl Fn(Compiling<'_>) + Send + Sync + 'static) -> Self {
        Self { on_compile: Arc::new(observer), ..self }
    }

    /// Where secrets come from. By default there are none.
    pub fn secrets(self, secrets: impl Secrets + 'static) -> Self {
        Self { secrets: Arc::new(secrets), ..self }
    }

    /// Where guests' log lines go. By default they become `tracing` events.
    pub fn on_log(self, logger: impl Fn(LogLine) + Send + Sync + 'static) -> Self {
        Self { logger: Arc::new(logger), ..self }
    }

    /// Resolves host names in place of the system. Its answers are checked all the same.
    pub fn resolver(self, resolver: Resolver) -> Self {
        Self { resolver, ..self }
    }

    /// Trusts a certificate authority, given in DER, as well as the system's.
    pub fn trust(mut self, certificate: Vec<u8>) -> Self {
        self.roots.push(certificate.into());
        self
    }

    /// Adds a [native activity](crate::native). It takes the place of any other of the same name.
    pub fn native(mut self, activity: impl NativeActivity) -> Self {
        self.natives.retain(|other| other.name() != activity.name());
        self.natives.push(Native::new(activity));
        self
    }

    /// Applies settings that another crate offers as a function, such as `sluicegate_connectors::add`.
    pub fn with(self, settings: impl FnOnce(Self) -> Self) -> Self {
        settings(self)
    }

    /// What fetches `oci://` references. Without one they are refused.
    pub fn registry(self, registry: impl Registry) -> Self {
        Self { registry: Some(Arc::new(registry)), ..self }
    }

    /// Sets the runtime up.
    pub fn build(self) -> Result<Runtime, Failure> {
        let failed = |error: &dyn std::error::Error| {
            Failure::of(Code::SetUp, "cannot set up the sandbox").because(error)
        };
        let memory = self.memory.map_or_else(budget::default_memory, Ok).map_err(|error| failed(&error))?;
        let budget = Arc::new(Budget::new(self.instances, memory));
        let executor = Executor::new().map_err(|error| failed(&error))?;
        let account =
            Account { policy: None, budget: budget.clone(), meter: Arc::new(Meter::new(&executor)) };
        let sandbox = Sandbox::new(budget, Network::new(self.resolver, self.roots))
            .map_err(|error| failed(error.root_cause()))?;
        let cache = self.cache.map(|folder| Cache::new(&folder, self.cache_limit, &sandbox.engine));
        let loader = Arc::new(Loader::new(cache, self.compiler, self.on_compile));
        Ok(Runtime {
            shared: Arc::new(Shared {
                sandbox: Arc::new(sandbox),
                account: Arc::new(Arc::new(account).into()),
                executor,
                secrets: self.secrets,
                logger: self.logger,
                loader,
                natives: self.natives.into(),
                registry: self.registry,
            }),
        })
    }
}
