//! Exit codes.
//!
//! The code tells a script whose fault a failure was, and so whether to try again. It depends only on
//! the failure's kind, and is the same whether the run was on this machine, on a server or on Temporal.
//!
//! A command ends in one of two ways. It gives an [`Exit`] once it has shown all that there is to say,
//! as it does for a run that failed. Or it gives an error, which `main` shows and turns into an [`Exit`].
//! Arguments that cannot be parsed never get that far: clap exits with 2, which is [`Exit::User`] too.

use sluicegate_runtime::{ErrorKind, Report, RunStatus};

pub const HELP: &str =
    "Exit codes: 0 done, 1 processing error, 2 user error, 75 temporary error, 130 stopped.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done = 0,
    Processing = 1,
    User = 2,
    /// This is `EX_TEMPFAIL` of sysexits.h.
    Temporary = 75,
    /// This is what a shell reports after Ctrl-C. It stands for every run that ended early without failing.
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

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Failure;

    use super::*;

    #[test]
    fn a_report_gives_the_documented_exit_code() {
        let code = |status, kind: Option<ErrorKind>| {
            let mut report = Report::new("id".into());
            report.status = status;
            report.error = kind.map(|kind| Failure::new(kind, "oops", "it broke"));
            Exit::from(&report) as i32
        };
        assert_eq!(code(RunStatus::Done, None), 0);
        assert_eq!(code(RunStatus::Failed, Some(ErrorKind::Processing)), 1);
        assert_eq!(code(RunStatus::Failed, Some(ErrorKind::User)), 2);
        assert_eq!(code(RunStatus::Failed, Some(ErrorKind::Temporary)), 75);
        assert_eq!(code(RunStatus::Stopped, Some(ErrorKind::User)), 130);
        assert_eq!(code(RunStatus::Interrupted, None), 130);
    }
}
