//! Stopping and watching a recorded run from the process that drives it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sluicegate_plan::{StepId, StopMode};
use sluicegate_runtime::{Control, Failure, Report};
use sluicegate_store::runs::{Detail, RunRecord};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How often the store is asked whether another process wants the run stopped.
const STOP_POLL: Duration = Duration::from_millis(100);

/// A handle on a recorded run. Cloning it is cheap, and the clones are equal.
#[derive(Clone)]
pub struct RunHandle {
    shared: Arc<Shared>,
}

struct Shared {
    record: RunRecord,
    stop: watch::Sender<Option<StopMode>>,
    suspend: CancellationToken,
    local_steps: Mutex<HashMap<StepId, LocalStep>>,
    /// What steps on other machines last said of themselves, by their stored names.
    remote_steps: Mutex<HashMap<String, Report>>,
}

/// A step whose pipeline is running in this process, or is about to.
#[derive(Clone)]
struct LocalStep {
    stored_name: String,
    control: Control,
}

impl PartialEq for RunHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }
}

impl RunHandle {
    /// Starts no more steps. [`StopMode::Now`], or `true`, terminates those that are running too.
    pub fn stop(&self, mode: impl Into<StopMode>) {
        let mode = Some(mode.into());
        self.shared.stop.send_if_modified(|requested| {
            let goes_further = mode > *requested;
            if goes_further {
                *requested = mode;
            }
            goes_further
        });
    }

    /// Lets the running steps finish, and then leaves the run `interrupted`, to go on exactly from there.
    pub fn suspend(&self) {
        self.shared.suspend.cancel();
    }

    /// The report so far, with the activities of running steps and, with `details`, of all others.
    pub fn report(&self, details: bool) -> Result<Report, Failure> {
        let mut live = self.shared.remote_steps.lock().clone();
        let local_steps = self.shared.local_steps.lock().clone();
        for step in local_steps.into_values() {
            if let Some(report) = step.control.report() {
                live.insert(step.stored_name, report);
            }
        }
        self.record().report(if details { Detail::Full } else { Detail::Status }, live)
    }
}

/// The driver's side.
impl RunHandle {
    pub(super) fn new(record: RunRecord) -> Self {
        let shared = Shared {
            record,
            stop: watch::Sender::new(None),
            suspend: CancellationToken::new(),
            local_steps: Mutex::default(),
            remote_steps: Mutex::default(),
        };
        Self { shared: Arc::new(shared) }
    }

    pub(crate) fn record(&self) -> &RunRecord {
        &self.shared.record
    }

    pub(crate) fn requested_stop(&self) -> Option<StopMode> {
        *self.shared.stop.borrow()
    }

    pub(crate) fn watch_stops(&self) -> watch::Receiver<Option<StopMode>> {
        self.shared.stop.subscribe()
    }

    /// Waits until a stop is asked for that goes further than `known`.
    pub(crate) async fn next_stop(&self, known: Option<StopMode>) -> StopMode {
        let mut stops = self.watch_stops();
        loop {
            if let Some(mode) = self.requested_stop().filter(|mode| Some(*mode) > known) {
                return mode;
            }
            stops.changed().await.expect("this handle holds the sender");
        }
    }

    /// Passes on the stops that other processes ask for through the store. It ends only if that fails.
    pub(crate) async fn relay_stops(&self) -> Failure {
        // Only its server can stop a tenant's run, and that has the handle.
        if self.record().store().owner().is_tenant() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(STOP_POLL).await;
            match self.record().requested_stop() {
                Ok(Some(mode)) => self.stop(mode),
                Ok(None) => {}
                Err(failure) => return failure,
            }
        }
    }

    pub(crate) fn is_suspended(&self) -> bool {
        self.shared.suspend.is_cancelled()
    }

    pub(crate) async fn suspended(&self) {
        self.shared.suspend.cancelled().await;
    }

    /// Notes a step that is about to run in this process, and gives the control for its pipeline.
    pub(crate) fn add_step(&self, step: StepId, stored_name: &str) -> Control {
        let control = Control::new();
        let local = LocalStep { stored_name: stored_name.to_owned(), control: control.clone() };
        self.shared.local_steps.lock().insert(step, local);
        control
    }

    pub(crate) fn remove_step(&self, step: StepId) {
        self.shared.local_steps.lock().remove(&step);
    }

    pub(crate) fn terminate_step(&self, step: StepId, cause: &str) {
        if let Some(step) = self.shared.local_steps.lock().get(&step) {
            step.control.stop_because(cause);
        }
    }

    pub(crate) fn terminate_all_steps(&self) {
        for (_, step) in self.shared.local_steps.lock().drain() {
            step.control.stop();
        }
    }

    pub(crate) fn show_remote_steps(&self, reports: HashMap<String, Report>) {
        *self.shared.remote_steps.lock() = reports;
    }
}
