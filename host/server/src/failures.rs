//! The failures that several parts of the server give.

use sluicegate_runtime::{Code, Failure};

pub(crate) fn bad_request(message: impl Into<String>) -> Failure {
    Failure::of(Code::BadRequest, message)
}

/// `kind` is a word such as "workflow". The name is a client's, so only its start is repeated.
pub(crate) fn not_found(kind: &str, name: &str) -> Failure {
    Failure::of(Code::NotFound, format!("there is no {kind} `{name:.200}`"))
}

/// The server's own fault. Its cause goes to the log, and a client is not shown it.
pub(crate) fn disk_failure(error: impl std::error::Error) -> Failure {
    Failure::of(Code::StoreFailed, "the server cannot use its disk").because(&error)
}
