//! Stopping a run from outside, and looking at it while it is under way.

use std::sync::{Arc, OnceLock};

use tokio_util::sync::CancellationToken;

use super::active::RunningPipeline;
use crate::{Report, RunStatus};

/// A handle with which another task stops or watches one run. Cloning it is cheap.
///
/// Make a new one for each run, and give it to [`Run::control`](crate::Run::control).
#[derive(Clone, Default)]
pub struct Control {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    stopping: CancellationToken,
    cause: OnceLock<String>,
    run: OnceLock<Arc<RunningPipeline>>,
}

impl Control {
    /// A handle that belongs to no run yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Terminates the run's activities. It then ends as `stopped`, unless it had already failed.
    /// A run that has not been admitted yet never begins.
    pub fn stop(&self) {
        self.stop_because("stop");
    }

    /// As [`stop`](Self::stop), with another word for each activity's `caused_by`. A host of plans uses
    /// this to say that one step was stopped because of another.
    pub fn stop_because(&self, cause: &str) {
        self.shared.cause.get_or_init(|| cause.to_owned());
        self.shared.stopping.cancel();
    }

    /// Whether it has been told to stop.
    pub fn is_stopping(&self) -> bool {
        self.shared.stopping.is_cancelled()
    }

    /// The report so far, without outputs, once the run has begun.
    pub fn report(&self) -> Option<Report> {
        let mut report = self.shared.run.get()?.report();
        report.status = RunStatus::Running;
        Some(report)
    }

    pub(super) fn attach(&self, run: &Arc<RunningPipeline>) {
        self.shared.run.get_or_init(|| run.clone());
    }

    /// Waits until the run is told to stop, and gives the cause. Without a handle, that is never.
    pub(super) async fn stopped(control: Option<&Self>) -> &str {
        let Some(control) = control else { return std::future::pending().await };
        control.shared.stopping.cancelled().await;
        control.shared.cause.get().map_or("stop", String::as_str)
    }
}
