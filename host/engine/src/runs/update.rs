//! What one turn of a driver changes in the record of a run.

use serde::{Deserialize, Serialize};
use sluicegate_plan::{End, Plan, Record, State, StepId};
use sluicegate_runtime::{Failure, Report, RunStatus};
use sluicegate_workflow::Body;

use crate::StoredLine;

/// All that one turn changes. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Update {
    /// When, in milliseconds since 1970.
    pub time: i64,
    /// The records that changed.
    pub steps: Vec<StepRow>,
    /// The attempts that came to an end.
    pub attempts: Vec<Ended>,
    /// How the run ended, if it has.
    pub end: Option<(RunStatus, Option<Failure>)>,
}

impl Update {
    /// Notes the reducer's last word.
    pub fn ends(&mut self, end: End) {
        self.end = Some(match end {
            End::Done => (RunStatus::Done, None),
            End::Stopped => (RunStatus::Stopped, None),
            End::Failed(error) => (RunStatus::Failed, Some(error)),
        });
    }

    /// Whether there is nothing to record.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.attempts.is_empty() && self.end.is_none()
    }
}

/// A step's record, and its place in the plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepRow {
    pub(crate) position: i64,
    pub(crate) name: String,
    pub(crate) kind: String,
    pub(crate) parent: Option<i64>,
    pub(crate) record: Record,
}

impl StepRow {
    /// A step as it is now.
    pub fn of(plan: &Plan<'_>, state: &State, id: StepId) -> Self {
        let kind = match plan.step(state, id).body() {
            Body::Pipeline(_) => "pipeline",
            Body::Serial => "serial",
            Body::Parallel => "parallel",
            Body::Case(_) => "case",
        };
        Self {
            position: id as i64,
            name: state.name(id).to_owned(),
            kind: kind.to_owned(),
            parent: state.parent(id).map(|parent| parent as i64),
            record: state.record(id).clone(),
        }
    }

    /// Every step as it is now.
    pub fn all(plan: &Plan<'_>, state: &State) -> Vec<Self> {
        state.steps().map(|id| Self::of(plan, state, id)).collect()
    }
}

/// An attempt at a pipeline that has come to an end.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ended {
    /// The name that the step's record is stored under.
    pub step: String,
    /// The attempt's number.
    pub number: u32,
    /// What its activities did.
    pub report: Report,
    /// Its log lines, unless they were recorded as they came.
    pub logs: Vec<StoredLine>,
}
