//! Reading recorded runs: lists, reports, earlier tries and logs.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rusqlite::params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_plan::{Record, StepStatus};
use sluicegate_runtime::{Code, Failure, LogLine, Report, RunStatus, Size, StepReport};

use super::{Json, Queries, RunKey, Store, now, timestamp};

const LARGEST_HOSTED: Size = Size::mib(64);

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
    /// Its latest try.
    #[serde(flatten)]
    pub latest: Try,
}

/// A start or a restart of a run, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Try {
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
}

/// All that is known of a run besides its report.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct History {
    /// Its start and each restart, oldest first.
    pub tries: Vec<Try>,
    /// Every attempt at a pipeline, in the order in which they ended.
    pub attempts: Vec<Attempt>,
}

type TryRow = (Json<RunStatus>, i64, Option<i64>, Option<Json<Failure>>);

impl From<TryRow> for Try {
    fn from((Json(status), started, ended, error): TryRow) -> Self {
        Self {
            status,
            started: timestamp(started),
            ended: ended.map(timestamp),
            error: error.map(|Json(error)| error),
        }
    }
}

impl Try {
    /// How long it took, or has taken so far.
    pub fn elapsed_ms(&self) -> Option<f64> {
        let until = self
            .ended
            .map(Timestamp::as_millisecond)
            .or_else(|| (self.status == RunStatus::Running).then(now));
        until.map(|until| (until - self.started.as_millisecond()) as f64)
    }
}

impl Store {
    /// Up to `limit` of the runs that pass `filter`, newest first.
    pub fn runs(&self, filter: &RunFilter, limit: u32) -> Result<Vec<RunSummary>, Failure> {
        // The run that a page ended with may have been deleted since.
        let sql = "SELECT seq, id FROM runs WHERE tenant = ?1
            AND seq < coalesce((SELECT seq FROM runs WHERE id = ?2 AND tenant = ?1), 1e18)
            AND (?2 IS NULL OR id < ?2 OR EXISTS (SELECT 1 FROM runs WHERE id = ?2 AND tenant = ?1))
            AND workflow = coalesce(?3, workflow) AND status = coalesce(?4, status) ORDER BY seq DESC LIMIT ?5";
        let RunFilter { after, workflow, status } = filter;
        let runs =
            self.read(|db| db.all(sql, params![self.tenant, after, workflow, status.map(Json), limit]))?;
        runs.into_iter().filter_map(|(seq, id)| self.summary(RunKey { seq, id }).transpose()).collect()
    }

    /// `None` if it has been pruned meanwhile.
    fn summary(&self, RunKey { seq, id }: RunKey) -> Result<Option<RunSummary>, Failure> {
        let read = || {
            let row = self.read(|db| {
                db.first("SELECT workflow, status, started, ended, error FROM runs WHERE seq = ?", [seq])
            })?;
            Ok(row.map(|(workflow, status, started, ended, error)| RunSummary {
                id: id.clone(),
                workflow,
                latest: (status, started, ended, error).into(),
            }))
        };
        match read()? {
            // Its driver may have finished and let go between the two looks, so there is a third.
            Some(run) if run.latest.status == RunStatus::Running && !self.is_locked(&Self::run_lock(&id)) => {
                Ok(read()?.map(|mut run| {
                    if run.latest.status == RunStatus::Running {
                        run.latest.status = RunStatus::Interrupted;
                    }
                    run
                }))
            }
            run => Ok(run),
        }
    }

    /// One run's line of the list. Any unique start of an id will do, here and below.
    pub fn run(&self, id: &str) -> Result<RunSummary, Failure> {
        self.summary(self.find(id)?)?
            .ok_or_else(|| Failure::of(Code::UnknownRun, format!("there is no run `{id}`")))
    }

    /// A run's report, as far as it is on disk.
    pub fn report(&self, id: &str) -> Result<Report, Failure> {
        self.report_with(id, true, HashMap::new())
    }

    /// Without `details`, a step has only the activities that `live` gives it, by its stored name.
    pub(crate) fn report_with(
        &self,
        id: &str,
        details: bool,
        mut live: HashMap<String, Report>,
    ) -> Result<Report, Failure> {
        let (run, summary) = (self.find(id)?, self.run(id)?);
        self.check_size(&run)?;
        let (rows, attempts) = self.read(|db| {
            let rows = db.all::<(String, Option<u32>, Json<Record>, String)>("SELECT name, parent, record, kind FROM steps WHERE run = ? ORDER BY position", [run.seq])?;
            let sql = "SELECT step, number, report FROM attempts
                WHERE ?2 AND run = ?1 AND serial IN (SELECT max(serial) FROM attempts WHERE run = ?1 GROUP BY step)";
            Ok((rows, db.all::<(String, u32, Json<Report>)>(sql, params![run.seq, details])?))
        })?;
        let mut attempts: HashMap<_, _> =
            attempts.into_iter().map(|(step, number, Json(report))| ((step, number), report)).collect();
        let mut children = vec![Vec::new(); rows.len()];
        for (position, (_, parent, ..)) in rows.iter().enumerate() {
            parent
                .and_then(|parent| children.get_mut(parent as usize))
                .into_iter()
                .for_each(|siblings| siblings.push(position));
        }

        let mut report = Report::new(run.id);
        (report.elapsed_ms, report.status, report.error) =
            (summary.latest.elapsed_ms().unwrap_or(0.0), summary.latest.status, summary.latest.error);
        let (mut waiting, mut plain_names) = (vec![(0, None)], HashSet::new());
        while let Some(((name, _, Json(record), kind), inside, parent)) =
            waiting.pop().and_then(|(at, parent)| Some((rows.get(at)?, &children[at], parent)))
        {
            // The first use of an exception step goes by the step's own name.
            let plain = name.split('@').next().filter(|plain| plain_names.insert(*plain));
            let key = plain.unwrap_or(name).to_owned();
            waiting.extend(inside.iter().rev().map(|child| (*child, Some(key.clone()))));
            let attempt = live.remove(name).or_else(|| attempts.remove(&(name.clone(), record.attempts)));
            let mut step = step_report(record, parent, attempt, report.status);
            step.kind.clone_from(kind);
            report.steps.insert(key, step);
        }
        // Where the file is one pipeline, it has these at its top as an unrecorded run does.
        if let Some(whole) = report.steps.values().next() {
            (report.activities, report.outputs) = (whole.activities.clone(), whole.outputs.clone());
        }
        Ok(report)
    }

    /// A report is put together in memory, which a server shares among its tenants.
    fn check_size(&self, run: &RunKey) -> Result<(), Failure> {
        let sql = "SELECT 1 WHERE ?1 != '' AND (SELECT total(octet_length(report)) FROM attempts WHERE run = ?2) > ?3";
        let over =
            self.read(|db| db.first::<(i64,)>(sql, params![self.tenant, run.seq, LARGEST_HOSTED.0 as i64]))?;
        over.map_or(Ok(()), |_| {
            let message =
                format!("the reports of the run {} are more than {LARGEST_HOSTED} together", run.id);
            Err(Failure::of(Code::ReportTooLarge, message).hint(
                "the list of runs has its status; connect large outputs to an activity such as `write-file`",
            ))
        })
    }

    /// A run's earlier tries and attempts.
    pub fn history(&self, id: &str) -> Result<History, Failure> {
        let (run, latest) = (self.find(id)?, self.run(id)?.latest);
        self.check_size(&run)?;
        self.read(|db| {
            let tries = db.all::<TryRow>(
                "SELECT status, started, ended, error FROM tries WHERE run = ? ORDER BY rowid",
                [run.seq],
            )?;
            let attempts = db.all(
                "SELECT step, number, ended, report FROM attempts WHERE run = ? ORDER BY serial",
                [run.seq],
            )?;
            let attempt = |(step, number, ended, Json(report))| Attempt {
                step,
                number,
                ended: timestamp(ended),
                report,
            };
            Ok(History {
                tries: tries.into_iter().map(Try::from).chain([latest]).collect(),
                attempts: attempts.into_iter().map(attempt).collect(),
            })
        })
    }

    /// Up to `limit` of a run's log lines, each with the number to pass as `after` to go on from it.
    pub fn logs(&self, id: &str, after: i64, limit: u32) -> Result<Vec<(i64, StoredLine)>, Failure> {
        let (run, sql) = (
            self.find(id)?,
            "SELECT rowid, line FROM logs WHERE run = ? AND rowid > ? ORDER BY rowid LIMIT ?",
        );
        let lines = self.read(|db| db.all(sql, params![run.seq, after, limit]))?;
        Ok(lines.into_iter().map(|(number, Json(line))| (number, line)).collect())
    }
}

fn step_report(
    record: &Record,
    parent: Option<String>,
    attempt: Option<Report>,
    run: RunStatus,
) -> StepReport {
    let mut step = StepReport::default();
    step.status = if record.status.is_active() && run != RunStatus::Running {
        StepStatus::Interrupted
    } else {
        record.status
    };
    (step.parent, step.attempts) = (parent, record.attempts);
    (step.error, step.exception_error) = (record.error.clone(), record.exception_error.clone());
    if let Some(attempt) = attempt.filter(|_| record.status != StepStatus::Pending) {
        (step.elapsed_ms, step.activities, step.outputs) =
            (Some(attempt.elapsed_ms), attempt.activities, attempt.outputs);
    }
    step
}
