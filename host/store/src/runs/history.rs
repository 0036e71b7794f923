//! Reading what runs did: the list of runs, their earlier attempts, and their logs.

use jiff::Timestamp;
use rusqlite::{Connection, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Failure, LogLine, Report, RunStatus};

use super::{RunRecord, Runs, unknown_run};
use crate::Store;
use crate::sql::{Json, Queries};
use crate::time::{now, timestamp};

/// Which runs to list. What is absent lets all pass.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// The id of the last run of the page before.
    pub after: Option<String>,
    /// The workflow's file or name.
    pub workflow: Option<String>,
    /// The status, where `running` takes in `interrupted`.
    pub status: Option<RunStatus>,
}

/// One line of a list of runs.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunSummary {
    /// Its id.
    pub id: String,
    /// The workflow's file or name.
    pub workflow: String,
    /// Its latest start or restart.
    #[serde(flatten)]
    pub latest: RunAttempt,
}

/// A start or a restart of a run, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Try")]
pub struct RunAttempt {
    /// How it ended.
    pub status: RunStatus,
    /// When it began.
    #[schemars(with = "String")]
    pub started: Timestamp,
    /// When it ended, if it did.
    #[schemars(with = "Option<String>")]
    pub ended: Option<Timestamp>,
    /// The root cause, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// One attempt at a pipeline step.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Attempt {
    /// The step. An exception step is `NAME@FAILED-STEP`.
    pub step: String,
    /// Counts from 1. An attempt during which the process died leaves a gap.
    pub number: u32,
    /// When it ended.
    #[schemars(with = "String")]
    pub ended: Timestamp,
    /// What its activities did.
    pub report: Report,
}

/// A log line of a recorded run.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StoredLine {
    /// When it was logged.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// The step that it came from.
    pub step: String,
    /// The number of that step's attempt.
    pub attempt: u32,
    /// The line.
    pub line: LogLine,
}

impl StoredLine {
    /// The line as it is shown while the run goes on, with its step before its activity.
    pub fn shown(&self) -> LogLine {
        LogLine { activity: format!("{}/{}", self.step, self.line.activity), ..self.line.clone() }
    }

    pub(super) fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        db.run("INSERT INTO logs VALUES (?, ?)", params![run, Json(self)])?;
        Ok(())
    }
}

/// All that is known of a run besides its report.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// Its start and each restart, oldest first.
    pub tries: Vec<RunAttempt>,
    /// Every attempt at a pipeline, in the order in which they ended.
    pub attempts: Vec<Attempt>,
}

impl TryFrom<&Row<'_>> for RunAttempt {
    type Error = rusqlite::Error;

    fn try_from(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            status: row.get::<_, Json<_>>("status")?.into_inner(),
            started: timestamp(row.get("started")?),
            ended: row.get::<_, Option<i64>>("ended")?.map(timestamp),
            error: row.get::<_, Option<Json<_>>>("error")?.map(Json::into_inner),
        })
    }
}

impl TryFrom<&Row<'_>> for RunSummary {
    type Error = rusqlite::Error;

    fn try_from(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self { id: row.get("id")?, workflow: row.get("workflow")?, latest: row.try_into()? })
    }
}

impl TryFrom<&Row<'_>> for Attempt {
    type Error = rusqlite::Error;

    fn try_from(row: &Row<'_>) -> rusqlite::Result<Self> {
        Ok(Self {
            step: row.get("step")?,
            number: row.get("number")?,
            ended: timestamp(row.get("ended")?),
            report: row.get::<_, Json<_>>("report")?.into_inner(),
        })
    }
}

impl RunAttempt {
    /// How long it took, or has taken so far. For one that was interrupted, nobody knows.
    pub fn elapsed_ms(&self) -> Option<f64> {
        let until = match self.ended {
            Some(ended) => ended.as_millisecond(),
            None if self.status == RunStatus::Running => now(),
            None => return None,
        };
        Some((until - self.started.as_millisecond()) as f64)
    }
}

impl Store {
    /// Up to `limit` of the runs that pass `filter`, newest first.
    pub fn runs(&self, filter: &RunFilter, limit: u32) -> Result<Vec<RunSummary>, Failure> {
        // The run that a page ended with may have been deleted since. Then its id, which sorts by time, serves.
        let sql = "SELECT seq, id FROM runs WHERE tenant = ?1
            AND seq < coalesce((SELECT seq FROM runs WHERE id = ?2 AND tenant = ?1), 1e18)
            AND (?2 IS NULL OR id < ?2 OR EXISTS (SELECT 1 FROM runs WHERE id = ?2 AND tenant = ?1))
            AND workflow = coalesce(?3, workflow) AND status = coalesce(?4, status) ORDER BY seq DESC LIMIT ?5";
        let RunFilter { after, workflow, status } = filter;
        let found =
            self.read(|db| db.rows(sql, params![self.owner(), after, workflow, status.map(Json), limit]))?;
        let mut runs = Vec::new();
        for (seq, id) in found {
            runs.extend(RunRecord::new(self, seq, id).summary_unless_deleted()?);
        }
        Ok(runs)
    }

    /// One run's line of the list. Any unique start of an id will do, here and in the other methods.
    pub fn run(&self, id: &str) -> Result<RunSummary, Failure> {
        Runs::of(self).find(id)?.summary()
    }

    /// A run's earlier starts, and every attempt at its steps.
    pub fn history(&self, id: &str) -> Result<History, Failure> {
        let run = Runs::of(self).find(id)?;
        let latest = run.summary()?.latest;
        run.check_report_size()?;
        self.read(|db| {
            let sql = "SELECT status, started, ended, error FROM tries WHERE run = ? ORDER BY rowid";
            let mut tries = db.rows(sql, [run.seq])?;
            tries.push(latest);
            let sql = "SELECT step, number, ended, report FROM attempts WHERE run = ? ORDER BY serial";
            Ok(History { tries, attempts: db.rows(sql, [run.seq])? })
        })
    }

    /// Up to `limit` of a run's log lines, each with the number to pass as `after` to go on from it.
    pub fn logs(&self, id: &str, after: i64, limit: u32) -> Result<Vec<(i64, StoredLine)>, Failure> {
        let run = Runs::of(self).find(id)?;
        let sql = "SELECT rowid, line FROM logs WHERE run = ? AND rowid > ? ORDER BY rowid LIMIT ?";
        let lines = self.read(|db| db.rows(sql, params![run.seq, after, limit]))?;
        Ok(lines.into_iter().map(|(number, Json(line))| (number, line)).collect())
    }
}

impl RunRecord {
    pub(super) fn summary(&self) -> Result<RunSummary, Failure> {
        self.summary_unless_deleted()?.ok_or_else(|| unknown_run(self.id()))
    }

    fn summary_unless_deleted(&self) -> Result<Option<RunSummary>, Failure> {
        let sql = "SELECT id, workflow, status, started, ended, error FROM runs WHERE seq = ?";
        let read = || self.store.read(|db| db.row::<RunSummary>(sql, [self.seq]));
        let says_running = |run: &RunSummary| run.latest.status == RunStatus::Running;

        let summary = read()?;
        if !summary.as_ref().is_some_and(says_running) || self.is_driven() {
            return Ok(summary);
        }
        // Its driver may have finished and let go between those two looks, so there is a third.
        let mut summary = read()?;
        if let Some(run) = &mut summary
            && says_running(run)
        {
            run.latest.status = RunStatus::Interrupted;
        }
        Ok(summary)
    }
}
