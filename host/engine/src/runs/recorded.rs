//! A run that has been recorded: its wait for its turn, and the report that it ends with.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use sluicegate_runtime::{Failure, Report, RunStatus, StepStatus, Workflow};
use sluicegate_store::runs::Detail;
use sluicegate_store::{Lock, LockName};

use super::RunHandle;
use crate::driver::{ActiveRun, Driver};

/// A run that is on disk, and that only this process can drive. Dropping it leaves it `interrupted`.
#[must_use = "a run makes progress only while it is driven"]
pub struct Recorded {
    pub(super) run: ActiveRun,
    pub(super) driver: Arc<dyn Driver>,
    pub(super) warnings: Vec<Failure>,
    pub(super) _run_lock: Lock,
    pub(super) turn: Turn,
}

/// Whether a run may begin.
pub(super) enum Turn {
    /// It may. If its workflow is `exclusive`, it holds the lock of the workflow's file.
    Granted { _workflow_lock: Option<Lock> },
    /// Another run of this file is under way.
    AwaitsWorkflow(PathBuf),
    /// The store failed while it waited.
    Failed(Failure),
}

impl Recorded {
    /// Its id, by which it is looked up and restarted.
    pub fn id(&self) -> &str {
        self.run.id()
    }

    /// The workflow that it was frozen with.
    pub fn workflow(&self) -> &Workflow {
        self.run.workflow()
    }

    /// Whether a step reads its input.
    pub fn reads_input(&self) -> bool {
        self.run.frozen.has_input
    }

    /// What the user should know before it goes on.
    pub fn warnings(&self) -> &[Failure] {
        &self.warnings
    }

    /// The way to stop it and watch it while it is driven.
    pub fn handle(&self) -> RunHandle {
        self.run.handle.clone()
    }

    /// Drives the run to its end. The report shows nothing that is not on disk.
    pub async fn drive(mut self) -> Report {
        self.wait_for_turn(async {}).await;
        let driven = match &self.turn {
            Turn::Failed(failure) => Err(failure.clone()),
            _ => self.driver.drive(&mut self.run).await,
        };
        self.final_report(driven)
    }

    /// Waits until `exclusive` lets it begin, and then for `permit`, such as a place under a limit of the
    /// caller's own. It gives nothing if the run is stopped or suspended meanwhile, or if the store fails.
    /// Driving the run then starts no step.
    pub async fn wait_for_turn<T>(&mut self, permit: impl Future<Output = T>) -> Option<T> {
        let handle = &self.run.handle;
        let wait = async {
            if let Turn::AwaitsWorkflow(file) = &self.turn {
                let lock = Lock::take(handle.record().store(), LockName::Workflow(file)).await?;
                self.turn = Turn::Granted { _workflow_lock: Some(lock) };
            }
            Ok(permit.await)
        };
        let waited = tokio::select! {
            biased;
            _ = handle.next_stop(None) => return None,
            () = handle.suspended() => return None,
            waited = wait => waited,
            failure = handle.relay_stops() => Err(failure),
        };
        match waited {
            Ok(permit) => Some(permit),
            Err(failure) => {
                self.turn = Turn::Failed(failure);
                None
            }
        }
    }

    /// The stored report or, if the driver could not go on, that report as a failure.
    fn final_report(&self, driven: Result<(), Failure>) -> Report {
        match (driven, self.run.record().report(Detail::Full, HashMap::new())) {
            (Ok(()), Ok(report)) => report,
            (Ok(()), Err(failure)) | (Err(failure), Err(_)) => Report::refused(self.id().to_owned(), failure),
            (Err(failure), Ok(mut report)) => {
                report.status = RunStatus::Failed;
                report.error = Some(failure);
                for step in report.steps.values_mut().filter(|step| step.status.is_active()) {
                    step.status = StepStatus::Interrupted;
                }
                report
            }
        }
    }
}
