//! What the user is told when the store fails.

use std::path::Path;

use rusqlite::{Error, ErrorCode};
use sluicegate_runtime::{Code, Failure};

use crate::store::FILE;

/// A statement has failed inside a write. Passing it on undoes the write, whose caller gets a [`Failure`].
#[derive(Debug)]
pub struct QueryError(pub(crate) Error);

impl From<Error> for QueryError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

pub(crate) fn damaged(folder: &Path) -> Failure {
    let message = format!("the store {} is damaged, or is not Sluicegate's", folder.join(FILE).display());
    Failure::of(Code::StoreDamaged, message)
        .hint("restore it from a backup, or move its folder aside to start an empty one")
}

fn unwritable(folder: &Path) -> Failure {
    Failure::of(Code::StoreFailed, format!("cannot use the store in {}", folder.display()))
        .hint("check that its disk has room and that it can be written, or set SLUICEGATE_DATA_DIR")
}

pub(crate) fn io(folder: &Path, error: &std::io::Error) -> Failure {
    unwritable(folder).because(error)
}

pub(crate) fn sqlite(folder: &Path, error: &Error) -> Failure {
    let is_unreadable_row =
        matches!(error, Error::FromSqlConversionFailure(..) | Error::InvalidColumnType(..));
    let mut failure = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            Failure::of(Code::StoreFull, format!("the disk of the store in {} is full", folder.display()))
                .hint("make room, then restart the run: all that was recorded is kept")
        }
        Some(ErrorCode::DatabaseBusy) => {
            Failure::of(Code::StoreBusy, "another process has kept the store locked")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(folder),
        _ if is_unreadable_row => damaged(folder),
        _ => unwritable(folder),
    };
    // The error's source would only say the same again.
    failure.causes.push(error.to_string());
    failure
}
