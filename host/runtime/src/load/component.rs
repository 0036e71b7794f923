//! A component that is ready to run, and asking it to describe itself.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use sluicegate_workflow::{Activity, Code, ErrorKind, Failure, Span};
use wasmtime::Store;
use wasmtime::component::InstancePre;

use super::{Description, Digest, Wasm, identify};
use crate::advanced::Vault;
use crate::budget::Demand;
use crate::native::Native;
use crate::prepare::Schema;
use crate::sandbox::bindings::{consumer, stage};
use crate::sandbox::engine::TABLES_PER_INSTANCE;
use crate::sandbox::{ActivitySettings, ActivityState, Guest, RunState};
use crate::{Runtime, limits};

const MOST_CACHED_ANSWERS: usize = 64;

/// An activity or an agent that is ready to run: a compiled and linked component, or a native activity.
/// Cloning it is cheap.
#[derive(Clone)]
pub struct Component(pub(super) Arc<Loaded>);

pub(super) struct Loaded {
    digest: Digest,
    implementation: Implementation,
    description: Arc<Description>,
    imports: Vec<String>,
    schema: OnceLock<Result<Option<Schema>, Failure>>,
    /// What `describe` said of each configuration, by its digest.
    answers: Mutex<HashMap<Digest, Arc<Description>>>,
}

pub(crate) enum Implementation {
    Sandboxed(LinkedComponent),
    Native(Native),
}

#[derive(Clone)]
pub(crate) struct LinkedComponent {
    instance: InstancePre<Guest>,
    exports: Exports,
    pub(crate) demand: Demand,
}

#[derive(Clone)]
enum Exports {
    Stage(stage::GuestIndices),
    Consumer(consumer::GuestIndices),
}

impl Exports {
    fn find(instance: &InstancePre<Guest>) -> wasmtime::Result<Self> {
        let as_agent = |error| consumer::GuestIndices::new(instance).map(Self::Consumer).map_err(|_| error);
        stage::GuestIndices::new(instance).map(Self::Stage).or_else(as_agent)
    }
}

impl LinkedComponent {
    pub(crate) async fn stage(&self, store: &mut Store<Guest>) -> wasmtime::Result<stage::Guest> {
        let Exports::Stage(stage) = &self.exports else { wasmtime::bail!("it is not an activity") };
        let instance = self.instance.instantiate_async(&mut *store).await?;
        stage.load(store, &instance)
    }

    pub(crate) async fn consumer(&self, store: &mut Store<Guest>) -> wasmtime::Result<consumer::Guest> {
        let Exports::Consumer(consumer) = &self.exports else { wasmtime::bail!("it is not an agent") };
        let instance = self.instance.instantiate_async(&mut *store).await?;
        consumer.load(store, &instance)
    }

    /// Calls `describe` in a sandbox of its own, with no grants and a short deadline.
    async fn describe(
        &self,
        runtime: &Runtime,
        label: &str,
        config: Option<String>,
    ) -> Result<Description, Failure> {
        let limits = Activity {
            timeout: Some(Span(limits::DESCRIBE_TIME)),
            memory: Some(limits::DESCRIBE_MEMORY),
            ..Activity::default()
        };
        let account = runtime.account();
        account.budget.check(self.demand)?;
        // Not among its tenant's activities, which may all be busy for an hour.
        let admission = runtime.sandbox().budget.admit(self.demand).await;
        let run_state = RunState::new(
            crate::sandbox::Attempt::first(String::new()),
            Vault::default(),
            Arc::new(drop),
            account,
        );
        let activity = ActivityState::new(
            Arc::new(ActivitySettings::of(label, &limits, Default::default())),
            Arc::new(run_state),
        );
        let (code, shared) = (self.clone(), runtime.clone());
        let work = async move {
            let _admission = admission;
            let mut store = shared.sandbox().store(&activity, limits::BLOCK.bytes())?;
            let call = async {
                match code.exports {
                    Exports::Stage(_) => {
                        code.stage(&mut store).await?.call_describe(&mut store, config.as_deref()).await
                    }
                    Exports::Consumer(_) => {
                        code.consumer(&mut store).await?.call_describe(&mut store).await.map(Ok)
                    }
                }
            };
            match shared.sandbox().supervise(&activity, |_| None, call).await {
                Ok(answer) => {
                    answer.map_err(|refusal| activity.failure(ErrorKind::User, refusal))?.try_into()
                }
                Err(abort) => {
                    let mut failure = abort.into_failure();
                    failure.message = format!(
                        "`{}` failed to describe itself: {}",
                        activity.settings.name, failure.message
                    );
                    Err(failure)
                }
            }
        };
        runtime.executor().start(work).await.map_err(|failure| Vault::default().clean(failure))
    }
}

impl Component {
    pub(super) async fn link(
        runtime: &Runtime,
        wasm: &Wasm,
        compiled: wasmtime::component::Component,
    ) -> Result<Self, Failure> {
        let sandbox = runtime.sandbox();
        let (instance, exports) = sandbox
            .linker
            .instantiate_pre(&compiled)
            .and_then(|instance| Exports::find(&instance).map(|exports| (instance, exports)))
            .map_err(|error| {
                Vault::default().clean(identify::explain(wasm, &compiled, &sandbox.linker, &error))
            })?;
        let demand = compiled.resources_required().map_or_else(Demand::default, |needs| Demand {
            instances: needs.num_memories.max(needs.num_tables.div_ceil(TABLES_PER_INSTANCE)).max(1),
            memory: (needs.max_initial_memory_size.unwrap_or(0) as usize) << 16,
        });
        let code = LinkedComponent { instance, exports, demand };
        let description = code.describe(runtime, wasm.label(), None).await?;
        let imports =
            compiled.component_type().imports(&sandbox.engine).map(|(name, _)| name.to_owned()).collect();
        Ok(Self::new(wasm.digest(), Implementation::Sandboxed(code), description, imports))
    }

    pub(crate) fn native(native: Native) -> Self {
        let description = native.activity.describe();
        Self::new(native.digest(), Implementation::Native(native), description, Vec::new())
    }

    fn new(
        digest: Digest,
        implementation: Implementation,
        description: Description,
        imports: Vec<String>,
    ) -> Self {
        let (schema, answers) = Default::default();
        Self(Arc::new(Loaded {
            digest,
            implementation,
            description: Arc::new(description),
            imports,
            schema,
            answers,
        }))
    }

    /// The digest of its `.wasm` file.
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// What it says about itself when it is given no configuration.
    pub fn description(&self) -> &Description {
        &self.0.description
    }

    /// The interfaces that it imports.
    pub fn imports(&self) -> &[String] {
        &self.0.imports
    }

    /// Whether it consumes a change log, and so cannot be part of a pipeline.
    pub fn is_agent(&self) -> bool {
        matches!(
            self.0.implementation,
            Implementation::Sandboxed(LinkedComponent { exports: Exports::Consumer(_), .. })
        )
    }

    /// Itself, if it is an agent where one is wanted, or an activity where one is not.
    pub(crate) fn of_kind(self, agent: bool) -> Result<Self, Failure> {
        let name = &self.description().name;
        match (self.is_agent(), agent) {
            (true, false) => {
                Err(Failure::of(Code::NotAnActivity, format!("`{name}` is an agent, not an activity"))
                    .hint("name it in an agent's file, for `sluicegate agent run`"))
            }
            (false, true) => {
                Err(Failure::of(Code::NotAnAgent, format!("`{name}` is an activity, not an agent"))
                    .hint("list it under `pipeline`, to run it for each entry"))
            }
            _ => Ok(self),
        }
    }

    pub(crate) fn implementation(&self) -> &Implementation {
        &self.0.implementation
    }

    pub(crate) fn demand(&self) -> Demand {
        match &self.0.implementation {
            Implementation::Sandboxed(code) => code.demand,
            Implementation::Native(_) => Native::DEMAND,
        }
    }

    pub(crate) fn schema(&self) -> Result<Option<&Schema>, Failure> {
        let schema = self
            .0
            .schema
            .get_or_init(|| self.description().config_schema.clone().map(Schema::new).transpose());
        schema.as_ref().map(Option::as_ref).map_err(Failure::clone)
    }

    /// What it says about itself when it is given `config`, or no configuration.
    pub(crate) async fn describe(
        &self,
        runtime: &Runtime,
        config: Option<&str>,
    ) -> Result<Arc<Description>, Failure> {
        let Some(config) = config else { return Ok(self.0.description.clone()) };
        let key = Digest::of(config.as_bytes());
        if let Some(answer) = self.0.answers.lock().get(&key) {
            return Ok(answer.clone());
        }
        let answer = Arc::new(match &self.0.implementation {
            Implementation::Sandboxed(code) => {
                code.describe(runtime, &self.description().name, Some(config.to_owned())).await?
            }
            Implementation::Native(native) => {
                let mut description = self.description().clone();
                description.needs.grants = native.activity.check(config)?;
                description
            }
        });
        let mut answers = self.0.answers.lock();
        if answers.len() >= MOST_CACHED_ANSWERS {
            answers.clear();
        }
        answers.insert(key, answer.clone());
        Ok(answer)
    }
}
