//! Deleting runs, when the tenant asks for it or when they have been kept for long enough.

use sluicegate_runtime::{Code, Failure};
use sluicegate_store::runs::{Retention, RunKind, Runs};

use super::Tenant;

impl Tenant {
    pub(crate) async fn delete_run(&self, id: &str) -> Result<(), Failure> {
        let id = self.settled_summary(id).await?.id;
        if self.delete_runs(vec![id.clone()]).await? == 0 {
            let message = format!("the run {id} is still running");
            return Err(Failure::of(Code::StillRunning, message).hint("stop it first"));
        }
        self.measure_storage_soon();
        Ok(())
    }

    /// Deletes the runs and failed calls that are too old, or too many.
    pub(crate) async fn prune_runs(&self) -> Result<(), Failure> {
        let keep_runs = self.shared.options.keep_runs;
        self.prune(RunKind::Recorded, keep_runs).await?;
        self.prune(RunKind::FailedCall, keep_runs.div_ceil(10)).await
    }

    async fn prune(&self, kind: RunKind, keep_newest: u32) -> Result<(), Failure> {
        // Either reason is enough to delete a run, so each has a pass of its own.
        let by_age = Retention { age: self.shared.options.keep_for, ..Retention::default() };
        let by_count = Retention { newest: keep_newest, ..Retention::default() };
        for retention in [by_age, by_count] {
            let expired = Runs::of(self.store()).expired(kind, retention)?;
            self.delete_runs(expired).await?;
        }
        Ok(())
    }

    /// Deletes those of the runs that are not running, and says how many that was.
    async fn delete_runs(&self, ids: Vec<String>) -> Result<usize, Failure> {
        let deleted = Runs::of(self.store()).delete(ids).await?;
        for id in &deleted {
            self.shared.options.driver.forget_run(self.store().owner(), id).await?;
        }
        Ok(deleted.len())
    }
}
