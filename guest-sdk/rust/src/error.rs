//! How an activity fails, and says whose fault it was.

use std::time::Duration;
use std::{fmt, io};

use crate::bindings::errors::{ActivityError, Fault, TemporaryFault};

/// The result of an activity, or of a call that it makes.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request or its data is wrong. The same request will fail again.
    User,
    /// A resource, the set-up or the activity itself is broken.
    Processing,
    /// A retry may cure it.
    Temporary,
    /// An agent is in the wrong state for the call. From an activity, it is a processing error.
    IllegalState,
    /// The run is ending because of something elsewhere.
    Terminated,
    /// Nothing reads any output any more. Returned from the activity, it counts as success.
    Closed,
}

/// A failure. Any `std::error::Error` converts to a processing error with `?`.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug)]
struct Inner {
    kind: ErrorKind,
    fault: Fault,
    retry_after: Option<Duration>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, code: &str, message: impl fmt::Display) -> Self {
        let fault =
            Fault { code: code.to_owned(), message: message.to_string(), causes: Vec::new(), details: None };
        Self::from_fault(kind, fault)
    }

    pub(crate) fn from_fault(kind: ErrorKind, fault: Fault) -> Self {
        Self(Box::new(Inner { kind, fault, retry_after: None }))
    }

    /// The request or its data is wrong. `code` is a stable name such as `bad-row`.
    pub fn user(code: &str, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::User, code, message)
    }

    /// A resource, the set-up or the activity itself is broken.
    pub fn processing(code: &str, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Processing, code, message)
    }

    /// Something failed that a retry may cure.
    pub fn temporary(code: &str, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Temporary, code, message)
    }

    /// An agent is in the wrong state to be started or stopped.
    pub fn illegal_state(code: &str, message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::IllegalState, code, message)
    }

    /// Says how long a retry of a temporary error should wait at least.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.0.retry_after = Some(delay);
        self
    }

    /// Adds `error` and its sources to the causes.
    #[must_use]
    pub fn because(mut self, error: &(dyn std::error::Error + 'static)) -> Self {
        self.0.fault.causes.extend(chain(error).map(ToString::to_string));
        self
    }

    /// Sets a JSON object of facts for programs, such as `json!({ "line": 7 })`.
    #[must_use]
    pub fn with_details(mut self, details: serde_json::Value) -> Self {
        self.0.fault.details = Some(details.to_string());
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Its stable name.
    pub fn code(&self) -> &str {
        &self.0.fault.code
    }

    /// What happened, without the causes.
    pub fn message(&self) -> &str {
        &self.0.fault.message
    }

    pub(crate) fn into_fault(self) -> Fault {
        self.0.fault
    }

    pub(crate) fn into_temporary_fault(self) -> TemporaryFault {
        let retry_after_ms = self.0.retry_after.map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX));
        TemporaryFault { fault: self.0.fault, retry_after_ms }
    }

    pub(crate) fn into_activity_error(self) -> ActivityError {
        match self.kind() {
            ErrorKind::User => ActivityError::User(self.into_fault()),
            ErrorKind::Temporary => ActivityError::Temporary(self.into_temporary_fault()),
            ErrorKind::Terminated => ActivityError::Terminated,
            ErrorKind::Processing | ErrorKind::IllegalState | ErrorKind::Closed => {
                ActivityError::Processing(self.into_fault())
            }
        }
    }

    /// The pipe error inside `error`, if it came through one of the `std::io` adapters.
    fn carried_by(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        let carried =
            chain(error).find_map(|link| link.downcast_ref::<io::Error>()?.get_ref()?.downcast_ref());
        carried.map(|Carried(error)| error.clone())
    }
}

fn chain<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |link| (*link).source())
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self::carried_by(&error).unwrap_or_else(|| {
            let converted = Self::processing("error", &error);
            error.source().into_iter().fold(converted, Self::because)
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        self.0.fault.causes.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error `{}`: {self}", self.kind(), self.code())
    }
}

/// An [`Error`] on its way through code that only knows `io::Error`.
#[derive(Debug)]
struct Carried(Error);

impl fmt::Display for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Carried {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(Carried(error))
    }
}

/// Says whose fault another library's error is: `text.parse::<u32>().or_user("bad-count")?`.
///
/// A pipe error that the library was only passing on keeps its own kind.
pub trait Blame<T> {
    /// Makes it a user error.
    fn or_user(self, code: &str) -> Result<T>;
    /// Makes it a processing error.
    fn or_processing(self, code: &str) -> Result<T>;
    /// Makes it a temporary error.
    fn or_temporary(self, code: &str) -> Result<T>;
}

impl<T, E: std::error::Error + 'static> Blame<T> for Result<T, E> {
    fn or_user(self, code: &str) -> Result<T> {
        self.map_err(|error| blame(ErrorKind::User, code, error))
    }

    fn or_processing(self, code: &str) -> Result<T> {
        self.map_err(|error| blame(ErrorKind::Processing, code, error))
    }

    fn or_temporary(self, code: &str) -> Result<T> {
        self.map_err(|error| blame(ErrorKind::Temporary, code, error))
    }
}

fn blame(kind: ErrorKind, code: &str, error: impl std::error::Error + 'static) -> Error {
    Error::carried_by(&error).unwrap_or_else(|| {
        let mut blamed = Error::from(error);
        (blamed.0.kind, blamed.0.fault.code) = (kind, code.to_owned());
        blamed
    })
}
