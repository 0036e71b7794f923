//! Exit codes.

use sluicegate_runtime::{ErrorKind, Report, RunStatus};

pub const HELP: &str =
    "Exit codes: 0 done, 1 processing error, 2 user error, 75 temporary error, 130 stopped.";

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    Processing = 1,
    User = 2,
    Temporary = 75,
    Stopped = 130,
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::User => Self::User,
            ErrorKind::Processing => Self::Processing,
            ErrorKind::Temporary => Self::Temporary,
        }
    }
}

impl From<&Report> for Exit {
    fn from(report: &Report) -> Self {
        match (report.status, &report.error) {
            (RunStatus::Done, _) => Self::Done,
            (RunStatus::Failed, Some(error)) => error.kind.into(),
            _ => Self::Stopped,
        }
    }
}
