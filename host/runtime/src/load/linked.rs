//! A compiled component that has been linked against the sandbox: making instances of it, and asking
//! it to describe itself.

use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_workflow::{Activity, ErrorKind, Failure, Span};
use wasmtime::Store;
use wasmtime::component::{Component, InstancePre};

use super::manifest::read_description;
use super::{Description, Wasm, identify};
use crate::budget::Demand;
use crate::sandbox::bindings::errors::Fault;
use crate::sandbox::bindings::{consumer, manifest, stage};
use crate::sandbox::engine::TABLES_PER_INSTANCE;
use crate::sandbox::{ActivitySettings, ActivityState, Attempt, Guest, RunState, Sandbox};
use crate::secrets::Vault;
use crate::{Runtime, limits};

const WASM_PAGE: usize = 64 << 10;

#[derive(Clone)]
pub(crate) struct LinkedComponent {
    instance: InstancePre<Guest>,
    exports: Exports,
    pub(crate) demand: Demand,
}

/// Which of the contract's worlds it is built for, and where that world's functions are.
#[derive(Clone)]
enum Exports {
    Activity(stage::GuestIndices),
    Agent(consumer::GuestIndices),
}

impl Exports {
    /// If it is neither, the error says why it is no activity.
    fn find(instance: &InstancePre<Guest>) -> wasmtime::Result<Self> {
        match stage::GuestIndices::new(instance) {
            Ok(indices) => Ok(Self::Activity(indices)),
            Err(error) => consumer::GuestIndices::new(instance).map(Self::Agent).map_err(|_| error),
        }
    }
}

impl LinkedComponent {
    pub(super) fn new(sandbox: &Sandbox, wasm: &Wasm, compiled: &Component) -> Result<Self, Failure> {
        // The explanation quotes the guest's own names, so it is cut to size.
        let explain =
            |error| Vault::default().clean(identify::explain(wasm, compiled, &sandbox.linker, &error));
        let instance = sandbox.linker.instantiate_pre(compiled).map_err(explain)?;
        let exports = Exports::find(&instance).map_err(explain)?;
        Ok(Self { instance, exports, demand: demand_of(compiled) })
    }

    pub(super) fn is_agent(&self) -> bool {
        matches!(self.exports, Exports::Agent(_))
    }

    pub(crate) async fn instantiate_activity(
        &self,
        store: &mut Store<Guest>,
    ) -> wasmtime::Result<stage::Guest> {
        let Exports::Activity(indices) = &self.exports else { wasmtime::bail!("it is not an activity") };
        let instance = self.instance.instantiate_async(&mut *store).await?;
        indices.load(store, &instance)
    }

    pub(crate) async fn instantiate_agent(
        &self,
        store: &mut Store<Guest>,
    ) -> wasmtime::Result<consumer::Guest> {
        let Exports::Agent(indices) = &self.exports else { wasmtime::bail!("it is not an agent") };
        let instance = self.instance.instantiate_async(&mut *store).await?;
        indices.load(store, &instance)
    }

    /// Calls `describe` in a sandbox of its own, with no grants and a short deadline.
    pub(super) async fn describe(
        &self,
        runtime: &Runtime,
        label: &str,
        config: Option<String>,
    ) -> Result<Description, Failure> {
        let account = runtime.account();
        account.budget.check(self.demand)?;
        // It does not queue among its tenant's activities, which may all be busy for an hour.
        let admission = runtime.sandbox().budget.admit(self.demand).await;

        let describe_limits = Activity {
            timeout: Some(Span(limits::DESCRIBE_TIME)),
            memory: Some(limits::DESCRIBE_MEMORY),
            ..Activity::default()
        };
        let settings = ActivitySettings::of(label, &describe_limits, PathBuf::new());
        let run = RunState::new(Attempt::first(String::new()), Vault::default(), Arc::new(drop), account);
        let activity = ActivityState::new(Arc::new(settings), Arc::new(run));

        let component = self.clone();
        let own_runtime = runtime.clone();
        let work = async move {
            let _admission = admission;
            component.describe_in(own_runtime.sandbox(), &activity, config.as_deref()).await
        };
        runtime.executor().start(work).await.map_err(|failure| Vault::default().clean(failure))
    }

    async fn describe_in(
        &self,
        sandbox: &Sandbox,
        activity: &Arc<ActivityState>,
        config: Option<&str>,
    ) -> Result<Description, Failure> {
        let mut store = sandbox.store(activity, limits::BLOCK.bytes())?;
        match sandbox.supervise(activity, |_| None, self.call_describe(&mut store, config)).await {
            Ok(Ok(description)) => read_description(description),
            Ok(Err(refusal)) => Err(activity.failure(ErrorKind::User, refusal)),
            Err(abort) => {
                let mut failure = abort.into_failure();
                let label = &activity.settings.name;
                failure.message = format!("`{label}` failed to describe itself: {}", failure.message);
                Err(failure)
            }
        }
    }

    async fn call_describe(
        &self,
        store: &mut Store<Guest>,
        config: Option<&str>,
    ) -> wasmtime::Result<Result<manifest::Description, Fault>> {
        if self.is_agent() {
            let agent = self.instantiate_agent(store).await?;
            Ok(Ok(agent.call_describe(store).await?))
        } else {
            let activity = self.instantiate_activity(store).await?;
            activity.call_describe(store, config).await
        }
    }
}

/// A component with several memories or many tables takes the pool's room for several instances.
fn demand_of(compiled: &Component) -> Demand {
    let Some(required) = compiled.resources_required() else { return Demand::default() };
    Demand {
        instances: required.num_memories.max(required.num_tables.div_ceil(TABLES_PER_INSTANCE)).max(1),
        memory: required.max_initial_memory_size.unwrap_or(0) as usize * WASM_PAGE,
    }
}
