//! An agent's component: one long-lived instance, whose calls are each supervised like a run.
//!
//! The limits on time, on logs and on disk start afresh with each call. A call that does not return,
//! because it trapped, timed out or was abandoned, leaves the instance in an unknown state. The instance
//! is then dropped, and the service has to be started again.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sluicegate_workflow::template::Lookup;
use sluicegate_workflow::{Activity, Code, ErrorKind, Failure, Pointer, Source};
use tokio_util::sync::CancellationToken;
use wasmtime::Store;

use crate::budget::Admission;
use crate::load::Implementation;
use crate::prepare::{Config, failure_hints, unmet_need};
use crate::report::new_run_id;
use crate::sandbox::bindings::consumer::{self, Entry, EntryError, ServiceError};
use crate::sandbox::{ActivitySettings, ActivityState, Attempt, Guest, RunState};
use crate::secrets::Vault;
use crate::{ActivityCode, Component, Runtime, Secrets, limits};

/// A component of the `agent` world, loaded and configured.
pub struct Service {
    runtime: Runtime,
    component: Component,
    config: Config,
    settings: Arc<ActivitySettings>,
    unmet_needs: Vec<Failure>,
    /// It is there from a start that succeeded until the stop, a trap or an interrupted call.
    instance: Option<Box<Instance>>,
}

struct Instance {
    store: Store<Guest>,
    /// Instantiating runs the guest's code, so it is part of the first call, which sets this.
    exports: Option<consumer::Guest>,
    activity: Arc<ActivityState>,
    // This is last, so that the store is gone before its place is given to another.
    _admission: Admission,
}

/// The outer error is a trap, and the inner one is what the guest returned.
type CallResult = wasmtime::Result<Result<(), Failure>>;

/// One attempt to have an agent consume a change.
pub struct Delivery<'a> {
    /// The id of the entry.
    pub id: &'a str,
    /// The element.
    pub xml: &'a str,
    /// Whether the element is a tombstone.
    pub deleted: bool,
    /// What the idempotency key is made from. It is the same for each attempt at this change.
    pub key: String,
    /// Counts from 1.
    pub attempt: u32,
}

impl Runtime {
    /// Loads the component that an agent's file names, for a host of agents. `activity` holds that
    /// file's keys, and `known` the component, if it has been fetched already.
    pub async fn service(
        &self,
        source: &Source,
        activity: &Activity,
        known: Option<ActivityCode>,
    ) -> Result<Service, Failure> {
        let at = |key: &str| Pointer::default().child(key);
        let load = async {
            let code = match known {
                Some(code) => code,
                None => self.fetch(&activity.component, &source.folder).await?,
            };
            self.component(code).await?.require_agent()
        };
        let component = load.await.map_err(|failure| source.locate(&at("use"), failure))?;
        let config = Config::new(activity, &component, &|_| Ok(Lookup::Later))
            .map_err(|mistake| mistake.within(&at("with")).locate_in(source))?;
        self.permit(&activity.allow, &source.folder)
            .map_err(|failure| source.locate(&at("allow"), failure))?;

        let unmet = unmet_need(activity, component.description());
        let mut settings =
            ActivitySettings::of(&component.description().name, activity, source.folder.clone());
        if let Some(policy) = self.policy() {
            settings.timeout = policy.cap_timeout(settings.timeout);
        }
        settings.hints = failure_hints(activity, &component, unmet.as_ref());
        Ok(Service {
            runtime: self.clone(),
            component,
            config,
            settings: Arc::new(settings),
            unmet_needs: unmet.into_iter().map(|failure| source.locate(&at("allow"), failure)).collect(),
            instance: None,
        })
    }
}

impl Service {
    /// Where it says that it needs more than it is granted.
    pub fn unmet_needs(&self) -> &[Failure] {
        &self.unmet_needs
    }

    /// Whether it has started and can still be called.
    pub fn is_usable(&self) -> bool {
        self.instance.is_some()
    }

    /// Makes a fresh instance and calls `start-service`.
    pub async fn start(&mut self, secrets: &dyn Secrets) -> Result<(), Failure> {
        let Implementation::Sandboxed(component) = self.component.implementation() else {
            return Err(Failure::of(Code::NotAnAgent, "a native activity is not an agent"));
        };
        let component = component.clone();
        let vault = Vault::open(secrets, &self.settings.grants.secrets);
        let config = self.config.with_secrets(&vault)?.into_owned();
        let logger = self.runtime.logger().clone();
        let run = RunState::new(Attempt::first(new_run_id()), vault, logger, self.runtime.account());
        let activity = ActivityState::new(self.settings.clone(), Arc::new(run));

        let budget = &activity.run.account.budget;
        budget.check(component.demand)?;
        let admission = budget.admit(component.demand).await;
        let store = self.runtime.sandbox().store(&activity, limits::BLOCK.bytes())?;
        self.instance = Some(Box::new(Instance { store, exports: None, activity, _admission: admission }));

        let call = self.call(|Instance { store, exports, activity, .. }| {
            Box::pin(async move {
                let exports = exports.insert(component.instantiate_agent(store).await?);
                let result = exports.call_start_service(store, &config).await?;
                Ok(result.map_err(|error| service_failure("start", error, activity)))
            })
        });
        let started = call.await;
        if started.is_err() {
            self.instance = None;
        }
        started
    }

    /// Calls `consume-entry` or `consume-deleted-entry`. `permanent` comes back as a user error, and
    /// `other` as a processing one.
    pub async fn consume(&mut self, delivery: Delivery<'_>) -> Result<(), Failure> {
        let Delivery { id, xml, deleted, key, attempt: number } = delivery;
        let entry = Entry { id: id.to_owned(), xml: xml.to_owned() };
        self.call(move |Instance { store, exports, activity, .. }| {
            Box::pin(async move {
                *activity.run.attempt.lock() = Attempt { key, number };
                let exports = exports.as_ref().ok_or_else(not_running)?;
                let result = if deleted {
                    exports.call_consume_deleted_entry(store, &entry).await?
                } else {
                    exports.call_consume_entry(store, &entry).await?
                };
                Ok(result.map_err(|error| entry_failure(error, activity)))
            })
        })
        .await
    }

    /// Calls `stop-service`, and drops the instance.
    pub async fn stop(&mut self) -> Result<(), Failure> {
        let call = self.call(|Instance { store, exports, activity, .. }| {
            Box::pin(async move {
                let result = exports.as_ref().ok_or_else(not_running)?.call_stop_service(store).await?;
                Ok(result.map_err(|error| service_failure("stop", error, activity)))
            })
        });
        let stopped = call.await;
        self.instance = None;
        stopped
    }

    /// Makes one call on the guests' threads. The instance goes with it, and comes back if it returns.
    async fn call<F>(&mut self, call: F) -> Result<(), Failure>
    where
        F: for<'a> FnOnce(&'a mut Instance) -> BoxFuture<'a, CallResult> + Send + 'static,
    {
        let mut instance = self.instance.take().ok_or_else(not_running)?;
        let runtime = self.runtime.clone();
        let abandoned = CancellationToken::new();
        let _abandon_if_dropped = abandoned.clone().drop_guard();
        let work = async move {
            let activity = instance.activity.clone();
            instance.store.data_mut().begin_call();
            let supervised = runtime.sandbox().supervise(&activity, |_| None, call(&mut instance));
            match abandoned.run_until_cancelled(supervised).await {
                Some(Ok(result)) => (Some(instance), result),
                Some(Err(abort)) => (None, Err(abort.into_failure())),
                None => (None, Err(not_running())),
            }
        };
        let (instance, result) = self.runtime.executor().start(work).await;
        self.instance = instance;
        result.map_err(|failure| failure.in_activity(&self.settings.name))
    }
}

fn not_running() -> Failure {
    Failure::of(Code::IllegalState, "the service is not running")
}

fn entry_failure(error: EntryError, activity: &ActivityState) -> Failure {
    match error {
        EntryError::Permanent(fault) => activity.failure(ErrorKind::User, fault),
        EntryError::Temporary(fault) => activity.temporary_failure(fault),
        EntryError::Other(fault) => activity.failure(ErrorKind::Processing, fault),
    }
}

fn service_failure(call: &str, error: ServiceError, activity: &ActivityState) -> Failure {
    let (kind, case, fault) = match error {
        ServiceError::IllegalState(fault) => (ErrorKind::Processing, "illegal-state", fault),
        ServiceError::IllegalArgument(fault) => (ErrorKind::User, "illegal-argument", fault),
        ServiceError::Other(fault) => (ErrorKind::Processing, "other", fault),
    };
    let mut failure = activity.failure(kind, fault);
    failure.message = format!("{call}-service failed with {case}: {}", failure.message);
    failure
}
