//! A run that has been recorded, and its wait for its turn.

use std::time::Duration;

use futures_util::future::OptionFuture;
use sluicegate_plan::{State, StepStatus};
use sluicegate_runtime::{Failure, Report, RunStatus, Workflow};

use super::begin::Checked;
use super::{Frozen, RunHandle};
use crate::Engine;
use crate::store::{Lock, RunKey};

/// How often the store is asked whether another process wants the run stopped.
const STOP_POLL: Duration = Duration::from_millis(100);

/// A run that is on disk, and that only this process can drive. Dropping it leaves it `interrupted`.
#[must_use = "a run makes progress only while it is driven"]
pub struct Recorded {
    pub(crate) engine: Engine,
    pub(crate) key: RunKey,
    pub(crate) frozen: Frozen,
    pub(super) checked: Checked,
    pub(crate) state: State,
    pub(crate) handle: RunHandle,
    /// The key of the lock that `exclusive: wait` is still to get.
    pub(super) awaits: Option<String>,
    pub(super) locks: Vec<Lock>,
}

impl Recorded {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// Its workflow.
    pub fn workflow(&self) -> &Workflow {
        self.checked.program.workflow()
    }

    /// Whether a step reads its input.
    pub fn reads_input(&self) -> bool {
        self.frozen.has_input
    }

    /// What the user should know before it goes on.
    pub fn warnings(&self) -> &[Failure] {
        &self.checked.warnings
    }

    /// The way to stop it and watch it while it is driven.
    pub fn handle(&self) -> RunHandle {
        self.handle.clone()
    }

    /// Waits until `exclusive` lets it begin, and then for `place`. It gives nothing if the run is
    /// stopped or suspended meanwhile, and driving it then starts no step.
    pub async fn turn<T>(&mut self, place: impl Future<Output = T>) -> Result<Option<T>, Failure> {
        let (awaits, store) = (self.awaits.take(), &self.engine.store);
        let turn = async {
            let lock = OptionFuture::from(awaits.as_ref().map(|key| store.lock(key))).await.transpose()?;
            Ok((lock, place.await))
        };
        let (lock, place) = tokio::select! {
            biased;
            _ = self.handle.stop_beyond(None) => return Ok(None),
            () = self.handle.suspended() => return Ok(None),
            turn = turn => turn?,
            failure = self.relay_stops() => return Err(failure),
        };
        self.locks.extend(lock);
        Ok(Some(place))
    }

    /// Passes on the stops that other processes ask for. Only its server can stop a tenant's run.
    pub(super) fn relay_stops(&self) -> impl Future<Output = Failure> + use<> {
        let (store, seq, handle) = (self.engine.store.clone(), self.key.seq, self.handle());
        async move {
            while store.tenant().is_empty() {
                tokio::time::sleep(STOP_POLL).await;
                match store.requested_stop(seq) {
                    Ok(asked) => asked.into_iter().for_each(|now| handle.stop(now)),
                    Err(failure) => return failure,
                }
            }
            std::future::pending().await
        }
    }

    /// Lets go of the run, and gives its report once a driver has come to `driven`.
    pub fn conclude(self, driven: Result<(), Failure>) -> Report {
        match (driven, self.engine.store.report(&self.key.id)) {
            (Ok(()), Ok(report)) => report,
            (Ok(()), Err(failure)) | (Err(failure), Err(_)) => Report::refused(self.key.id, failure),
            (Err(failure), Ok(mut report)) => {
                (report.status, report.error) = (RunStatus::Failed, Some(failure));
                let active = report.steps.values_mut().filter(|step| step.status.is_active());
                active.for_each(|step| step.status = StepStatus::Interrupted);
                report
            }
        }
    }
}
