//! Seeing a recorded run through to its end, for `run` and `restart`.
//!
//! Whichever backend has the run, a person sees the same: its id, a live tree of its steps, the summary
//! and, unless it succeeded, the command that restarts it. A signal stops the run at once.

use std::convert::Infallible;
use std::future::pending;

use sluicegate_engine::{Recorded, StopMode};
use sluicegate_runtime::{Code, Report, RunStatus};

#[cfg(feature = "temporal")]
use crate::backend::temporal::MirroredRun;
use crate::backend::{self, Client, server};
use crate::exit::Exit;
use crate::report_file::ReportFile;
use crate::show::{Screen, steps};
use crate::signals::Signals;

/// A run whose start or restart has been recorded.
pub enum StartedRun {
    Local(Box<Recorded>),
    Server {
        client: Client,
        id: String,
    },
    #[cfg(feature = "temporal")]
    Temporal(Box<MirroredRun>),
}

impl StartedRun {
    /// Shows the run until it ends, and gives its report.
    pub async fn follow(self, screen: &Screen, signals: &mut Signals) -> anyhow::Result<Report> {
        match self {
            Self::Local(run) => {
                let handle = run.handle();
                let stop_at_signal = async {
                    signals.next().await;
                    handle.stop(StopMode::Now);
                };
                Ok(drive(*run, screen, stop_at_signal).await)
            }
            Self::Server { client, id } => Ok(server::follow(&client, &id, screen, signals).await?),
            #[cfg(feature = "temporal")]
            Self::Temporal(run) => run.follow(screen, signals).await,
        }
    }
}

/// Drives a run to its end under a live tree of its steps.
///
/// `stop_at_signal` is polled meanwhile. When it has finished, the run is still waited for.
pub async fn drive(run: Recorded, screen: &Screen, stop_at_signal: impl Future<Output = ()>) -> Report {
    screen.note(&format!("Run {}", run.id()));
    for warning in run.warnings() {
        screen.warning(warning);
    }
    let handle = run.handle();
    let live_tree = |height| {
        let with_details = false;
        let report = handle.report(with_details).ok()?;
        Some(steps::tree(&report, Some(height)))
    };
    let stop = async {
        stop_at_signal.await;
        pending::<Infallible>().await
    };
    tokio::select! {
        biased;
        never = stop => match never {},
        report = run.drive() => report,
        never = screen.animate(live_tree) => never,
    }
}

/// Ends the command once a recorded run has ended: shows the summary and how to restart, and writes the
/// report.
pub fn finish(report: &Report, screen: &Screen, report_file: &ReportFile) -> anyhow::Result<Exit> {
    screen.summary(report);
    if can_be_restarted(report) {
        let flags = backend::repeat_flags(std::env::args());
        screen.say(&format!("To go on from here: sluicegate restart {}{flags}", report.id));
    }
    report_file.write(report)?;
    Ok(Exit::from(report))
}

fn can_be_restarted(report: &Report) -> bool {
    let was_refused_by_temporal = report
        .error
        .as_ref()
        .is_some_and(|error| matches!(error.code, Code::TemporalRefused | Code::WrongStore));
    !matches!(report.status, RunStatus::Done | RunStatus::Running) && !was_refused_by_temporal
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Failure;

    use super::*;

    #[test]
    fn a_restart_is_suggested_only_where_it_can_help() {
        let failed = |code| Report::refused("id".into(), Failure::of(code, "it broke"));
        assert!(can_be_restarted(&failed(Code::StoreFailed)));
        assert!(can_be_restarted(&Report::stopped("id".into())));
        assert!(!can_be_restarted(&failed(Code::WrongStore)));
        assert!(!can_be_restarted(&Report::new("id".into())));
    }
}
