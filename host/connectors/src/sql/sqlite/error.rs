//! Sorts SQLite's errors by whose fault they are.

use rusqlite::{Error, ErrorCode};
use sluicegate_workflow::{Code, Failure};

pub(super) fn to_failure(error: Error) -> Failure {
    if error == Error::MultipleStatement {
        return Failure::of(Code::SqlError, "this is more than one statement").hint("`before` takes a list");
    }
    let message = error.to_string();
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Failure::of(Code::DatabaseBusy, message),
        Some(
            ErrorCode::DatabaseCorrupt
            | ErrorCode::DiskFull
            | ErrorCode::OutOfMemory
            | ErrorCode::SystemIoFailure
            | ErrorCode::CannotOpen,
        ) => Failure::of(Code::DatabaseFailed, message),
        Some(ErrorCode::AuthorizationForStatementDenied) => {
            Failure::of(Code::SqlError, "SQL may not attach a file, set a pragma or end the transaction")
        }
        _ => Failure::of(Code::SqlError, message),
    }
}

/// Whether an insert failed because of the row, so that other rows may still succeed.
pub(super) fn is_about_a_row(error: &Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig)
    )
}
