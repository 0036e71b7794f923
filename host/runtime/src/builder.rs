//! The settings of a runtime, and setting one up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use sluicegate_workflow::{Code, Failure, Size};

use crate::budget::{self, Budget};
use crate::executor::Executor;
use crate::load::{Cache, CompileObserver, Compiler, Loader};
use crate::native::{Native, NativeActivity};
use crate::registry::Registry;
use crate::runtime::Shared;
use crate::sandbox::Sandbox;
use crate::tenancy::Account;
use crate::{LogLine, Logger, Network, Resolver, Runtime, Secrets, limits, log, net};

/// The start or the end of a compile, with the component's label.
#[derive(Clone, Copy, Debug)]
pub enum Compiling<'a> {
    /// It was not in the cache.
    Began(&'a str),
    /// It compiled, or failed to.
    Ended(&'a str),
}

/// The settings of a [`Runtime`]. Get one from [`Runtime::builder`].
#[must_use]
pub struct Builder {
    instances: u32,
    memory: Option<Size>,
    cache: Option<PathBuf>,
    cache_limit: Size,
    compiler: Compiler,
    on_compile: CompileObserver,
    secrets: Arc<dyn Secrets>,
    logger: Logger,
    resolver: Resolver,
    extra_roots: Vec<CertificateDer<'static>>,
    natives: Vec<Native>,
    registry: Option<Arc<dyn Registry>>,
}

impl Builder {
    pub(crate) fn with_defaults() -> Self {
        Self {
            instances: limits::INSTANCES,
            memory: None,
            cache: default_cache_folder(),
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
            extra_roots: Vec::new(),
            natives: Vec::new(),
            registry: None,
        }
    }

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

    /// Calls `observer` as each compile begins and ends, so that you can show progress.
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
        self.extra_roots.push(certificate.into());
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

    /// Sets the runtime up. It fails only if the system refuses threads or memory.
    pub fn build(self) -> Result<Runtime, Failure> {
        let memory = match self.memory {
            Some(memory) => memory,
            None => budget::default_memory().map_err(|error| cannot_set_up(&error))?,
        };
        let budget = Arc::new(Budget::new(self.instances, memory));
        let executor = Executor::new().map_err(|error| cannot_set_up(&error))?;
        let account = Account::open(budget.clone(), &executor);
        let network = Network::new(self.resolver, self.extra_roots);
        let sandbox = Sandbox::new(budget, network).map_err(|error| cannot_set_up(error.root_cause()))?;
        let cache = self.cache.map(|folder| Cache::new(&folder, self.cache_limit, &sandbox.engine));
        let shared = Shared {
            sandbox: Arc::new(sandbox),
            account,
            executor,
            secrets: self.secrets,
            logger: self.logger,
            loader: Arc::new(Loader::new(cache, self.compiler, self.on_compile)),
            natives: Native::with_built_in(self.natives).into(),
            registry: self.registry,
        };
        Ok(Runtime { shared: Arc::new(shared) })
    }
}

fn default_cache_folder() -> Option<PathBuf> {
    match std::env::var_os("SLUICEGATE_CACHE_DIR") {
        Some(folder) if !folder.is_empty() => Some(folder.into()),
        _ => Some(directories::ProjectDirs::from("", "", "sluicegate")?.cache_dir().to_owned()),
    }
}

fn cannot_set_up(error: &dyn std::error::Error) -> Failure {
    Failure::of(Code::SetUp, "cannot set up the sandbox").because(error)
}
