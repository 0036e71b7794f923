//! Change-log agents: long-lived consumers of an Atom feed.

use std::any::Any;
use std::cell::RefCell;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::bindings::consumer::{self, EntryError, ServiceError};
use crate::bindings::manifest;
use crate::export::{parse_config, report_panics};
use crate::{Description, Error, ErrorKind, Result};

/// An entry or a tombstone of the feed.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// The entry's `id`, or the tombstone's `ref`.
    pub id: &'a str,
    /// The element, as a document of its own.
    pub xml: &'a str,
}

/// A consumer of a change log. Put [`#[agent]`](macro@crate::agent) on its implementation.
///
/// A change may be delivered more than once. From the two `consume` calls, a user error sets the
/// entry aside, a temporary one has it resubmitted, and any other stops the daemon.
pub trait Agent: Sized + 'static {
    /// Its configuration. See [`#[config]`](macro@crate::config).
    type Config: DeserializeOwned + JsonSchema;

    /// Runs once, before any entry. A user error means that the configuration is wrong.
    fn start(config: Self::Config) -> Result<Self>;

    /// Takes a new or changed entry.
    fn consume(&mut self, entry: Entry<'_>) -> Result;

    /// Takes a deletion.
    fn consume_deleted(&mut self, entry: Entry<'_>) -> Result;

    /// Runs at shutdown.
    fn stop(self) -> Result {
        Ok(())
    }
}

/// What `#[agent]` implements.
pub trait ExportedAgent {
    /// The author's type.
    type Agent: Agent;
    /// Its description.
    fn describe() -> Description;
}

thread_local! {
    static RUNNING: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

fn illegal_state(why: &str) -> Error {
    Error::illegal_state("illegal-state", why)
}

fn service_error(error: Error) -> ServiceError {
    match error.kind() {
        ErrorKind::IllegalState => ServiceError::IllegalState(error.into_fault()),
        ErrorKind::User => ServiceError::IllegalArgument(error.into_fault()),
        _ => ServiceError::Other(error.into_fault()),
    }
}

fn deliver<A: Agent>(
    entry: &consumer::Entry,
    call: fn(&mut A, Entry<'_>) -> Result,
) -> Result<(), EntryError> {
    let outcome = RUNNING.with_borrow_mut(|running| {
        let agent = running
            .as_mut()
            .and_then(|agent| agent.downcast_mut())
            .ok_or_else(|| illegal_state("it is not running"))?;
        call(agent, Entry { id: &entry.id, xml: &entry.xml })
    });
    outcome.map_err(|error| match error.kind() {
        ErrorKind::User => EntryError::Permanent(error.into_fault()),
        ErrorKind::Temporary => EntryError::Temporary(error.into_temporary_fault()),
        _ => EntryError::Other(error.into_fault()),
    })
}

impl<E: ExportedAgent> consumer::Guest for E {
    fn describe() -> manifest::Description {
        let mut description = E::describe();
        description.configured_by::<<E::Agent as Agent>::Config>();
        description.into_manifest()
    }

    fn start_service(config: String) -> Result<(), ServiceError> {
        report_panics();
        if RUNNING.with_borrow(Option::is_some) {
            return Err(service_error(illegal_state("it is running already")));
        }
        RUNNING.set(Some(Box::new(parse_config(&config).and_then(E::Agent::start).map_err(service_error)?)));
        Ok(())
    }

    fn consume_entry(entry: consumer::Entry) -> Result<(), EntryError> {
        deliver(&entry, E::Agent::consume)
    }

    fn consume_deleted_entry(entry: consumer::Entry) -> Result<(), EntryError> {
        deliver(&entry, E::Agent::consume_deleted)
    }

    fn stop_service() -> Result<(), ServiceError> {
        let agent = RUNNING.take().and_then(|agent| agent.downcast::<E::Agent>().ok());
        agent
            .ok_or_else(|| illegal_state("it is not running"))
            .and_then(|agent| agent.stop())
            .map_err(service_error)
    }
}
