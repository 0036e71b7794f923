//! Stopping and watching a recorded run from the process that drives it.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_plan::StepId;
use sluicegate_runtime::{Control, Failure, Report};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Store;

/// A handle on a recorded run. Cloning it is cheap.
#[derive(Clone)]
pub struct RunHandle(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    store: Store,
    id: String,
    pub(super) stop: watch::Sender<Option<bool>>,
    suspend: CancellationToken,
    /// The pipelines that are running, each with its step's stored name.
    pub(super) running: Mutex<HashMap<StepId, (String, Control)>>,
    pub(crate) elsewhere: Mutex<HashMap<String, Report>>,
}

impl PartialEq for RunHandle {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl RunHandle {
    pub(super) fn new(store: Store, id: String) -> Self {
        let (stop, suspend, running, elsewhere) = Default::default();
        Self(Arc::new(Shared { store, id, stop, suspend, running, elsewhere }))
    }

    /// Starts no more steps. With `now`, it terminates those that are running too.
    pub fn stop(&self, now: bool) {
        self.0.stop.send_if_modified(|asked| Some(now) > std::mem::replace(asked, Some(now).max(*asked)));
    }

    /// Lets the running steps finish, and then leaves the run `interrupted`, to go on exactly from there.
    pub fn suspend(&self) {
        self.0.suspend.cancel();
    }

    /// Whether it has been told to suspend.
    pub fn is_suspended(&self) -> bool {
        self.0.suspend.is_cancelled()
    }

    /// Whether a stop has been asked for and, if so, whether it is to be at once.
    pub fn asked_stop(&self) -> Option<bool> {
        *self.0.stop.borrow()
    }

    /// Waits until it is told to suspend.
    pub async fn suspended(&self) {
        self.0.suspend.cancelled().await;
    }

    /// Waits until more of a stop is asked for than `known`, and says whether it is to be at once.
    pub async fn stop_beyond(&self, known: Option<bool>) -> bool {
        self.0.stop.subscribe().wait_for(|asked| *asked > known).await.is_ok_and(|asked| *asked == Some(true))
    }

    /// The report so far, with the activities of running steps and, with `details`, of all others.
    pub fn report(&self, details: bool) -> Result<Report, Failure> {
        let mut live = self.0.elsewhere.lock().clone();
        let running = self.0.running.lock().clone();
        live.extend(running.into_values().filter_map(|(name, control)| Some((name, control.report()?))));
        self.0.store.report_with(&self.0.id, details, live)
    }
}
