//! How an activity fails, and says whose fault it was.
//!
//! An [`Error`] is the contract's `fault` together with an [`ErrorKind`]. When it leaves an activity,
//! the kind chooses the case of the contract's `activity-error`, and so what the host does next. An
//! agent's calls have other cases, and [`agent`](mod@crate::agent) maps the kinds to those.
//!
//! Any other library's error becomes a processing error through `?`, or an error of the author's
//! choice through [`Blame`]. That blanket conversion is why `Error` cannot itself implement
//! `std::error::Error`.
//!
//! Pipes are often read and written through `std::io`, by a decoder or an encoder that wraps
//! whatever error it meets. A `terminated` from the pipe must not come out of that as the decoder's
//! "bad file". So an `Error` travels inside an `io::Error` as a [`WrappedError`], and each conversion
//! first searches the chain of sources for one, and gives it back unchanged.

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
pub struct Error {
    // Boxed, so that the `Result` of every read and write stays small.
    inner: Box<Inner>,
}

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
        Self { inner: Box::new(Inner { kind, fault, retry_after: None }) }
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
        self.inner.retry_after = Some(delay);
        self
    }

    /// Adds `error` and its sources to the causes.
    #[must_use]
    pub fn because(mut self, error: &(dyn std::error::Error + 'static)) -> Self {
        self.inner.fault.causes.extend(error_chain(error).map(ToString::to_string));
        self
    }

    /// Sets a JSON object of facts for programs, such as `json!({ "line": 7 })`.
    #[must_use]
    pub fn with_details(mut self, details: serde_json::Value) -> Self {
        self.inner.fault.details = Some(details.to_string());
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.inner.kind
    }

    /// Its stable name.
    pub fn code(&self) -> &str {
        &self.inner.fault.code
    }

    /// What happened, without the causes.
    pub fn message(&self) -> &str {
        &self.inner.fault.message
    }

    pub(crate) fn into_fault(self) -> Fault {
        self.inner.fault
    }

    pub(crate) fn into_temporary_fault(self) -> TemporaryFault {
        let retry_after_ms =
            self.inner.retry_after.map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX));
        TemporaryFault { fault: self.inner.fault, retry_after_ms }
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

    /// The SDK's own error inside `error`, if one came through the `std::io` adapters.
    fn find_wrapped(error: &(dyn std::error::Error + 'static)) -> Option<Self> {
        for link in error_chain(error) {
            if let Some(io_error) = link.downcast_ref::<io::Error>()
                && let Some(payload) = io_error.get_ref()
                && let Some(WrappedError(wrapped)) = payload.downcast_ref()
            {
                return Some(wrapped.clone());
            }
        }
        None
    }

    /// Converts another library's error. `kind` and `code` apply unless it only wraps one of the SDK's.
    fn from_foreign(kind: ErrorKind, code: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        if let Some(wrapped) = Self::find_wrapped(error) {
            return wrapped;
        }
        let converted = Self::new(kind, code, error);
        match error.source() {
            Some(source) => converted.because(source),
            None => converted,
        }
    }
}

/// `error`, its source, that error's source, and so on.
fn error_chain<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |link| (*link).source())
}

impl<E: std::error::Error + 'static> From<E> for Error {
    fn from(error: E) -> Self {
        Self::from_foreign(ErrorKind::Processing, "error", &error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())?;
        for cause in &self.inner.fault.causes {
            write!(f, ": {cause}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} error `{}`: {self}", self.kind(), self.code())
    }
}

/// An [`Error`] on its way through code that only knows `io::Error`.
#[derive(Debug)]
struct WrappedError(Error);

impl fmt::Display for WrappedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for WrappedError {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(WrappedError(error))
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
        self.map_err(|error| Error::from_foreign(ErrorKind::User, code, &error))
    }

    fn or_processing(self, code: &str) -> Result<T> {
        self.map_err(|error| Error::from_foreign(ErrorKind::Processing, code, &error))
    }

    fn or_temporary(self, code: &str) -> Result<T> {
        self.map_err(|error| Error::from_foreign(ErrorKind::Temporary, code, &error))
    }
}

/// Makes a panic print only its place and message. The host quotes standard error in its report,
/// and the usual hook adds advice about backtraces that does not apply in the sandbox.
pub(crate) fn install_panic_hook() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" at {place}")).unwrap_or_default();
        eprintln!("panicked{place}: {}", panic.payload_as_str().unwrap_or("with no message"));
    }));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A library's error, with the error that it met as its source.
    #[derive(Debug)]
    struct DecodeError(io::Error);

    impl fmt::Display for DecodeError {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("cannot decode")
        }
    }

    impl std::error::Error for DecodeError {
        fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
            Some(&self.0)
        }
    }

    #[test]
    fn another_library_s_error_is_a_processing_error_with_its_causes() {
        let error = Error::from(DecodeError(io::Error::other("bad checksum")));
        assert_eq!(format!("{error:?}"), "Processing error `error`: cannot decode: bad checksum");
    }

    #[test]
    fn blame_does_not_change_a_pipe_error_that_a_library_has_wrapped() {
        let terminated = Error::new(ErrorKind::Terminated, "terminated", "the run is ending");
        let error = Err::<(), _>(DecodeError(terminated.into())).or_user("bad-file").unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Terminated);
        assert_eq!(error.code(), "terminated");
    }

    #[test]
    fn each_kind_has_its_case_in_the_contract() {
        let case = |kind| Error::new(kind, "code", "message").into_activity_error();
        assert!(matches!(case(ErrorKind::User), ActivityError::User(_)));
        assert!(matches!(case(ErrorKind::Temporary), ActivityError::Temporary(_)));
        assert!(matches!(case(ErrorKind::Terminated), ActivityError::Terminated));
        for kind in [ErrorKind::Processing, ErrorKind::IllegalState, ErrorKind::Closed] {
            assert!(matches!(case(kind), ActivityError::Processing(_)));
        }
    }

    #[test]
    fn a_retry_delay_is_given_in_milliseconds_and_never_wraps() {
        let delay_ms = |delay| {
            Error::temporary("busy", "later").retry_after(delay).into_temporary_fault().retry_after_ms
        };
        assert_eq!(delay_ms(Duration::from_secs_f64(1.5)), Some(1500));
        assert_eq!(delay_ms(Duration::MAX), Some(u64::MAX));
    }
}
