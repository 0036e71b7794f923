//! What one turn of a driver changes in the record of a run.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use sluicegate_plan::{End, Plan, Record, State, StepId};
use sluicegate_runtime::{Failure, Report, RunStatus};
use sluicegate_workflow::Body;

use super::StoredLine;
use crate::sql::{Json, Queries};

/// All that one turn changes. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Update {
    /// When, in milliseconds since 1970.
    pub time: i64,
    /// The records that changed.
    pub steps: Vec<StepRow>,
    /// The attempts that came to an end.
    pub attempts: Vec<EndedAttempt>,
    /// How the run ended, if it has.
    pub end: Option<(RunStatus, Option<Failure>)>,
}

impl Update {
    /// Notes that the reducer has ended the run.
    pub fn set_end(&mut self, end: End) {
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

    pub(super) fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        for step in &self.steps {
            step.save(db, run)?;
        }
        for attempt in &self.attempts {
            let sql = "INSERT INTO attempts
                VALUES (?1, coalesce((SELECT max(serial) + 1 FROM attempts WHERE run = ?1), 0), ?2, ?3, ?4, ?5)";
            db.run(sql, params![run, attempt.step, attempt.number, self.time, Json(&attempt.report)])?;
            for line in &attempt.logs {
                line.save(db, run)?;
            }
        }
        if let Some((status, error)) = &self.end {
            let sql = "UPDATE runs SET status = ?, error = ?, ended = ?, bytes = NULL WHERE seq = ?";
            db.run(sql, params![Json(status), error.as_ref().map(Json), self.time, run])?;
        }
        Ok(())
    }
}

/// A step's record, and its place in the plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepRow {
    pub(super) position: i64,
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) parent: Option<i64>,
    pub(super) record: Record,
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

    /// The step as it was before its latest attempt was counted, for an attempt that will not be made.
    #[must_use]
    pub fn without_latest_attempt(mut self) -> Self {
        self.record.attempts -= 1;
        self
    }

    fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?)";
        db.run(sql, params![run, self.position, self.name, self.parent, Json(&self.record), self.kind])?;
        Ok(())
    }

    /// Replaces all the steps of a run, whose places may be other than they were.
    pub(super) fn replace_all(db: &Connection, run: i64, steps: &[Self]) -> rusqlite::Result<()> {
        db.run("DELETE FROM steps WHERE run = ?", [run])?;
        for step in steps {
            step.save(db, run)?;
        }
        Ok(())
    }
}

/// An attempt at a pipeline that has come to an end.
#[derive(Clone, Serialize, Deserialize)]
pub struct EndedAttempt {
    /// The name that the step's record is stored under.
    pub step: String,
    /// The attempt's number.
    pub number: u32,
    /// What its activities did.
    pub report: Report,
    /// Its log lines, unless they were recorded as they came.
    pub logs: Vec<StoredLine>,
}
