//! A recorded run, as its driver sees it.

use std::collections::HashMap;

use indexmap::IndexMap;
use sluicegate_plan::{Plan, State, StopMode};
use sluicegate_runtime::advanced::Program;
use sluicegate_runtime::{Pipeline, Report, Runtime, Workflow};
use sluicegate_store::Owner;
use sluicegate_store::runs::{FrozenPlan, RunRecord, StepRow};

use crate::RunHandle;

/// A run whose turn has come. Whoever is given one holds the run's lock.
pub struct ActiveRun {
    pub(crate) runtime: Runtime,
    pub(crate) frozen: FrozenPlan,
    pub(crate) program: Program,
    /// Each step's pipeline, as far as it could be prepared before the run, by the step's name.
    pub(crate) pipelines: IndexMap<String, Pipeline>,
    pub(crate) state: State,
    pub(crate) handle: RunHandle,
}

impl ActiveRun {
    /// Its whole id.
    pub fn id(&self) -> &str {
        self.record().id()
    }

    /// Whose it is.
    pub fn owner(&self) -> &Owner {
        self.record().store().owner()
    }

    /// Its owner's runtime, with the policy and the meter that hold for it.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Its rows in the store.
    pub fn record(&self) -> &RunRecord {
        self.handle.record()
    }

    /// All that was fixed when it began.
    pub fn frozen(&self) -> &FrozenPlan {
        &self.frozen
    }

    /// Its workflow, parsed.
    pub fn workflow(&self) -> &Workflow {
        self.program.workflow()
    }

    /// The reducer's state, from which it is to go on.
    pub fn state(&self) -> &State {
        &self.state
    }

    /// That state as rows.
    pub fn steps(&self) -> Vec<StepRow> {
        StepRow::all(&Plan::new(self.workflow(), self.frozen.start.clone()), &self.state)
    }

    /// The stop that has been asked for, if one has.
    pub fn requested_stop(&self) -> Option<StopMode> {
        self.handle.requested_stop()
    }

    /// Waits until a stop is asked for that goes further than `known`.
    pub async fn next_stop(&self, known: Option<StopMode>) -> StopMode {
        self.handle.next_stop(known).await
    }

    /// Waits until it is told to [suspend](RunHandle::suspend).
    pub async fn suspended(&self) {
        self.handle.suspended().await;
    }

    /// Has its live report show what steps are doing on other machines, by their stored names.
    pub fn show_remote_steps(&self, reports: HashMap<String, Report>) {
        self.handle.show_remote_steps(reports);
    }
}
