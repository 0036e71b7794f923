//! Change-log agents: long-lived consumers of an Atom feed.
//!
//! `#[agent]` implements [`ExportedAgent`], and through it the contract's `consumer` interface. The
//! host calls that interface as free functions, so the value that [`Agent::start`] makes is kept in
//! a thread-local until `stop-service`. A call that does not fit, such as an entry before the
//! start, fails with the code `illegal-state` and never reaches the author's code.
//!
//! The author returns the same [`Error`] everywhere, but the contract has one error type for
//! starting and stopping and another for entries. [`to_service_error`] and [`to_entry_error`] map it.

use std::any::Any;
use std::cell::RefCell;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::bindings::consumer::{self, EntryError, ServiceError};
use crate::bindings::manifest;
use crate::config::parse_config;
use crate::error::install_panic_hook;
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
    /// A static cannot be generic, so the agent's type is erased here and recovered at each call.
    static RUNNING_AGENT: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

impl<E: ExportedAgent> consumer::Guest for E {
    fn describe() -> manifest::Description {
        let mut description = E::describe();
        description.configured_by::<<E::Agent as Agent>::Config>();
        description.into_manifest()
    }

    fn start_service(config: String) -> Result<(), ServiceError> {
        install_panic_hook();
        start::<E::Agent>(&config).map_err(to_service_error)
    }

    fn consume_entry(entry: consumer::Entry) -> Result<(), EntryError> {
        deliver(&entry, E::Agent::consume).map_err(to_entry_error)
    }

    fn consume_deleted_entry(entry: consumer::Entry) -> Result<(), EntryError> {
        deliver(&entry, E::Agent::consume_deleted).map_err(to_entry_error)
    }

    fn stop_service() -> Result<(), ServiceError> {
        stop::<E::Agent>().map_err(to_service_error)
    }
}

fn start<A: Agent>(config: &str) -> Result {
    if RUNNING_AGENT.with_borrow(Option::is_some) {
        return Err(Error::illegal_state("illegal-state", "it is running already"));
    }
    let agent = A::start(parse_config(config)?)?;
    RUNNING_AGENT.set(Some(Box::new(agent)));
    Ok(())
}

fn deliver<A: Agent>(entry: &consumer::Entry, consume: fn(&mut A, Entry<'_>) -> Result) -> Result {
    RUNNING_AGENT.with_borrow_mut(|running| {
        let agent = running.as_mut().and_then(|agent| agent.downcast_mut()).ok_or_else(not_running)?;
        consume(agent, Entry { id: &entry.id, xml: &entry.xml })
    })
}

fn stop<A: Agent>() -> Result {
    let agent = RUNNING_AGENT.take().and_then(|agent| agent.downcast::<A>().ok()).ok_or_else(not_running)?;
    agent.stop()
}

fn not_running() -> Error {
    Error::illegal_state("illegal-state", "it is not running")
}

fn to_service_error(error: Error) -> ServiceError {
    match error.kind() {
        ErrorKind::IllegalState => ServiceError::IllegalState(error.into_fault()),
        ErrorKind::User => ServiceError::IllegalArgument(error.into_fault()),
        _ => ServiceError::Other(error.into_fault()),
    }
}

fn to_entry_error(error: Error) -> EntryError {
    match error.kind() {
        ErrorKind::User => EntryError::Permanent(error.into_fault()),
        ErrorKind::Temporary => EntryError::Temporary(error.into_temporary_fault()),
        _ => EntryError::Other(error.into_fault()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes as many entries as its configuration says, and then asks for a pause.
    struct Limited {
        room: u32,
    }

    impl Agent for Limited {
        type Config = u32;

        fn start(room: u32) -> Result<Self> {
            Ok(Self { room })
        }

        fn consume(&mut self, _: Entry<'_>) -> Result {
            self.room = self.room.checked_sub(1).ok_or_else(|| Error::temporary("full", "no room"))?;
            Ok(())
        }

        fn consume_deleted(&mut self, _: Entry<'_>) -> Result {
            Ok(())
        }
    }

    fn consume() -> Result {
        deliver(&consumer::Entry { id: "urn:1".to_owned(), xml: "<entry/>".to_owned() }, Limited::consume)
    }

    #[test]
    fn an_agent_keeps_its_state_from_its_start_to_its_stop() {
        assert_eq!(consume().unwrap_err().message(), "it is not running");
        start::<Limited>("1").unwrap();
        assert_eq!(start::<Limited>("9").unwrap_err().message(), "it is running already");
        consume().unwrap();
        assert_eq!(consume().unwrap_err().code(), "full");
        stop::<Limited>().unwrap();
        assert_eq!(stop::<Limited>().unwrap_err().message(), "it is not running");
    }

    #[test]
    fn a_wrong_configuration_is_an_illegal_argument_and_starts_nothing() {
        let error = start::<Limited>("{}").unwrap_err();
        assert!(matches!(to_service_error(error), ServiceError::IllegalArgument(_)));
        assert!(matches!(to_service_error(stop::<Limited>().unwrap_err()), ServiceError::IllegalState(_)));
    }

    #[test]
    fn an_error_s_kind_says_what_becomes_of_the_entry() {
        let case = |kind| to_entry_error(Error::new(kind, "code", "message"));
        assert!(matches!(case(ErrorKind::User), EntryError::Permanent(_)));
        assert!(matches!(case(ErrorKind::Temporary), EntryError::Temporary(_)));
        assert!(matches!(case(ErrorKind::Processing), EntryError::Other(_)));
    }
}
