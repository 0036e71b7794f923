//! Stopping and watching a recorded run from the process that drives it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_plan::StepId;
use sluicegate_runtime::{Control, Failure, Report};
use tokio::sync::watch;

use crate::Store;

/// A handle on a recorded run. Cloning it is cheap.
#[derive(Clone)]
pub struct RunHandle(pub(super) Arc<Shared>);

pub(super) struct Shared {
    store: Store,
    id: String,
    stop: watch::Sender<Option<bool>>,
    /// The pipelines that are running, each with its step's stored name.
    pub(super) running: Mutex<HashMap<StepId, (String, Control)>>,
}

impl RunHandle {
    pub(super) fn new(store: Store, id: String) -> (Self, watch::Receiver<Option<bool>>) {
        let (stop, requests) = watch::channel(None);
        (Self(Arc::new(Shared { store, id, stop, running: Mutex::default() })), requests)
    }

    /// Starts no more steps. With `now`, it terminates those that are running too.
    pub fn stop(&self, now: bool) {
        self.0.stop.send_if_modified(|asked| Some(now) > std::mem::replace(asked, Some(now).max(*asked)));
    }

    /// The report so far, with the activities of running steps and, with `details`, of all others.
    pub fn report(&self, details: bool) -> Result<Report, Failure> {
        let live = self
            .0
            .running
            .lock()
            .values()
            .filter_map(|(name, control)| Some((name.clone(), control.report()?)))
            .collect();
        self.0.store.report_with(&self.0.id, details, live)
    }
}
