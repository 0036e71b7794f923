//! An agent's component: one long-lived instance, whose calls are each supervised like a run.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sluicegate_workflow::{Activity, Code, ErrorKind, Failure, Pointer, Source};
use tokio_util::sync::CancellationToken;
use wasmtime::Store;

use crate::advanced::Vault;
use crate::budget::Admission;
use crate::load::Implementation;
use crate::prepare::{Config, advice, unmet_need};
use crate::sandbox::bindings::consumer::{self, Entry, EntryError, ServiceError};
use crate::sandbox::{ActivitySettings, ActivityState, Guest, RunState};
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
    guest: Option<consumer::Guest>,
    activity: Arc<ActivityState>,
    // Last, so that the store is gone before its place is given to another.
    _admission: Admission,
}

impl Runtime {
    /// Loads the component that an agent's file names. `activity` holds that file's keys, and
    /// `known` the component, if it has been fetched already.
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
            self.component(code).await?.of_kind(true)
        };
        let component = load.await.map_err(|failure| source.locate(&at("use"), failure))?;
        let config = Config::new(activity, &component, &|_| Ok(sluicegate_workflow::template::Lookup::Later))
            .map_err(|(inner, failure)| source.locate(&at("with").join(inner.as_str()), failure))?;
        self.permit(&activity.allow, &source.folder)
            .map_err(|failure| source.locate(&at("allow"), failure))?;
        let unmet = unmet_need(activity, component.description());
        let mut settings =
            ActivitySettings::of(&component.description().name, activity, source.folder.clone());
        settings.timeout = self.policy().unwrap_or_default().cap_timeout(settings.timeout);
        settings.hints = advice(activity, &component, unmet.as_ref());
        let unmet_needs = unmet.into_iter().map(|failure| source.locate(&at("allow"), failure)).collect();
        Ok(Service {
            runtime: self.clone(),
            component,
            config,
            settings: Arc::new(settings),
            unmet_needs,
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
        let Implementation::Sandboxed(code) = self.component.implementation() else {
            return Err(Failure::of(Code::NotAnAgent, "a native activity is not an agent"));
        };
        let (shared, code) = (&self.runtime, code.clone());
        let vault = Vault::open(secrets, &self.settings.grants.secrets);
        let config = self.config.reveal(&vault)?.into_owned();
        let activity = ActivityState::new(
            self.settings.clone(),
            Arc::new(RunState::new(
                crate::sandbox::Attempt::first(crate::advanced::new_run_id()),
                vault,
                shared.logger().clone(),
                self.runtime.account(),
            )),
        );
        activity.run.account.budget.check(code.demand)?;
        let admission = activity.run.account.budget.admit(code.demand).await;
        let store = shared.sandbox().store(&activity, limits::BLOCK.bytes())?;
        self.instance = Some(Box::new(Instance { store, guest: None, activity, _admission: admission }));
        let started = self.call(|Instance { store, guest, activity, .. }| {
            Box::pin(async move {
                let answer =
                    guest.insert(code.consumer(store).await?).call_start_service(store, &config).await?;
                Ok(answer.map_err(|error| service_failure("start", error, activity)))
            })
        });
        started.await.inspect_err(|_| self.instance = None)
    }

    /// Calls `consume-entry` or `consume-deleted-entry`, as the given attempt at the named work.
    /// `permanent` comes back as a user error, and `other` as a processing one.
    pub async fn consume(
        &mut self,
        id: &str,
        xml: &str,
        deleted: bool,
        work: (String, u32),
    ) -> Result<(), Failure> {
        let entry = Entry { id: id.to_owned(), xml: xml.to_owned() };
        self.call(move |Instance { store, guest, activity, .. }| {
            Box::pin(async move {
                *activity.run.attempt.lock() = crate::sandbox::Attempt { key: work.0, number: work.1 };
                let guest = guest.as_ref().ok_or_else(not_running)?;
                let answer = if deleted {
                    guest.call_consume_deleted_entry(store, &entry).await
                } else {
                    guest.call_consume_entry(store, &entry).await
                };
                Ok(answer?.map_err(|error| match error {
                    EntryError::Permanent(fault) => activity.failure(ErrorKind::User, fault),
                    EntryError::Temporary(fault) => activity.temporary_failure(fault),
                    EntryError::Other(fault) => activity.failure(ErrorKind::Processing, fault),
                }))
            })
        })
        .await
    }

    /// Calls `stop-service`, and drops the instance.
    pub async fn stop(&mut self) -> Result<(), Failure> {
        let stopped = self.call(|Instance { store, guest, activity, .. }| {
            Box::pin(async move {
                let answer = guest.as_ref().ok_or_else(not_running)?.call_stop_service(store).await?;
                Ok(answer.map_err(|error| service_failure("stop", error, activity)))
            })
        });
        let stopped = stopped.await;
        self.instance = None;
        stopped
    }

    /// Makes one call on the guests' threads. If it does not return, the instance is dropped.
    async fn call<F>(&mut self, call: F) -> Result<(), Failure>
    where
        F: for<'a> FnOnce(&'a mut Instance) -> BoxFuture<'a, wasmtime::Result<Result<(), Failure>>>
            + Send
            + 'static,
    {
        let (mut instance, shared, abandoned) =
            (self.instance.take().ok_or_else(not_running)?, self.runtime.clone(), CancellationToken::new());
        let _abandon_if_dropped = abandoned.clone().drop_guard();
        let work = async move {
            let activity = instance.activity.clone();
            instance.store.data_mut().begin_call();
            match abandoned
                .run_until_cancelled(shared.sandbox().supervise(&activity, |_| None, call(&mut instance)))
                .await
            {
                Some(Ok(answer)) => (Some(instance), answer),
                Some(Err(abort)) => (None, Err(abort.into_failure())),
                None => (None, Err(not_running())),
            }
        };
        let answer;
        (self.instance, answer) = self.runtime.executor().start(work).await;
        answer.map_err(|failure| failure.in_activity(&self.settings.name))
    }
}

fn not_running() -> Failure {
    Failure::of(Code::IllegalState, "the service is not running")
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
