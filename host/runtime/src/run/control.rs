//! Stopping a run from outside, and looking at it while it is under way.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use crate::pipes::PipeSet;
use crate::sandbox::ActivityState;
use crate::{Report, RunStatus};

/// A handle on one run. Cloning it is cheap.
#[derive(Clone, Default)]
pub struct Control(Arc<Shared>);

#[derive(Default)]
struct Shared {
    stopping: CancellationToken,
    cause: OnceLock<String>,
    active: OnceLock<Arc<ActiveRun>>,
}

/// A run whose activities have been admitted.
pub(super) struct ActiveRun {
    pub(super) id: String,
    pub(super) began: Instant,
    pub(super) pipe_set: Arc<PipeSet>,
    pub(super) activities: Vec<Arc<ActivityState>>,
}

impl Control {
    /// A handle to give to [`Run::control`](crate::Run::control).
    pub fn new() -> Self {
        Self::default()
    }

    /// Terminates the run's activities. It then ends as `stopped`, unless it had already failed.
    pub fn stop(&self) {
        self.stop_because("stop");
    }

    /// As [`stop`](Self::stop), with another word for each activity's `caused_by`.
    pub fn stop_because(&self, cause: &str) {
        self.0.cause.get_or_init(|| cause.to_owned());
        self.0.stopping.cancel();
    }

    /// Whether it has been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// The report so far, without outputs, once the run has begun.
    pub fn report(&self) -> Option<Report> {
        let mut report = self.0.active.get()?.report();
        report.status = RunStatus::Running;
        Some(report)
    }

    pub(super) fn watch(&self, active: &Arc<ActiveRun>) {
        self.0.active.get_or_init(|| active.clone());
    }

    /// Waits until the run is told to stop, and gives the cause.
    pub(super) async fn stopped(control: Option<&Self>) -> &str {
        let Some(control) = control else { return std::future::pending().await };
        control.0.stopping.cancelled().await;
        control.0.cause.get().map_or("stop", String::as_str)
    }
}

impl ActiveRun {
    pub(super) fn report(&self) -> Report {
        let mut report = Report::new(self.id.clone());
        let outcome = self.pipe_set.outcome();
        for (mut measured, activity) in outcome.activities.into_iter().zip(&self.activities) {
            activity.add_figures(&mut measured);
            measured.error = measured.error.map(|error| activity.run.vault.clean(error));
            report.activities.insert(activity.settings.name.clone(), measured);
        }
        report.status = outcome.status;
        report.error = outcome.error.map(|failure| self.activities[0].run.vault.clean(failure));
        report.elapsed_ms = self.began.elapsed().as_micros() as f64 / 1000.0;
        report
    }
}
