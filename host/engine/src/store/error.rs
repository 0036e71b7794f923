//! What the user is told when the store fails.

use std::path::Path;

use rusqlite::{Error, ErrorCode};
use sluicegate_runtime::{Code, Failure};

pub(super) const FILE: &str = "sluicegate.db";

pub(super) fn damaged(folder: &Path) -> Failure {
    Failure::of(
        Code::StoreDamaged,
        format!("the store {} is damaged, or is not Sluicegate's", folder.join(FILE).display()),
    )
    .hint("restore it from a backup, or move its folder aside to start an empty one")
}

fn unwritable(folder: &Path) -> Failure {
    Failure::of(Code::StoreFailed, format!("cannot use the store in {}", folder.display()))
        .hint("check that its disk has room and that it can be written, or set SLUICEGATE_DATA_DIR")
}

pub(super) fn io(folder: &Path, error: &std::io::Error) -> Failure {
    unwritable(folder).because(error)
}

pub(super) fn sqlite(folder: &Path, error: &Error) -> Failure {
    let mut failure = match (error, error.sqlite_error_code()) {
        (_, Some(ErrorCode::DiskFull)) => {
            Failure::of(Code::StoreFull, format!("the disk of the store in {} is full", folder.display()))
                .hint("make room, then restart the run: all that was recorded is kept")
        }
        (_, Some(ErrorCode::DatabaseBusy)) => {
            Failure::of(Code::StoreBusy, "another process has kept the store locked")
        }
        (_, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
        | (Error::FromSqlConversionFailure(..) | Error::InvalidColumnType(..), _) => damaged(folder),
        _ => unwritable(folder),
    };
    failure.causes.push(error.to_string());
    failure
}
