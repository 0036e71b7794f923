//! Putting a run's report together from the rows of its steps and attempts.

use std::collections::{HashMap, HashSet};

use rusqlite::{Row, params};
use sluicegate_plan::StepStatus;
use sluicegate_runtime::{Code, Failure, Report, RunStatus, Size, StepReport};

use super::{Attempt, RunRecord, Runs, StepRow};
use crate::Store;
use crate::sql::{Json, Queries};

/// The most that the reports of a tenant's run may hold together, and still be read.
const LARGEST_HOSTED: Size = Size::mib(64);

/// How much a report says of the steps that are not running.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Their status and their errors, which is cheap enough to show many times a second.
    Status,
    /// Also the activities and the outputs of their last attempts.
    Full,
}

impl TryFrom<&Row<'_>> for StepRow {
    type Error = rusqlite::Error;

    fn try_from(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (position, name, kind, parent, Json(record)) = row.try_into()?;
        Ok(Self { position, name, kind, parent, record })
    }
}

impl Store {
    /// A run's report, as far as it is on disk.
    pub fn report(&self, id: &str) -> Result<Report, Failure> {
        Runs::of(self).find(id)?.report(Detail::Full, HashMap::new())
    }
}

impl RunRecord {
    /// The run's report. `live` has the reports of the steps that are running, by their stored names.
    pub fn report(&self, detail: Detail, mut live: HashMap<String, Report>) -> Result<Report, Failure> {
        let latest = self.summary()?.latest;
        self.check_report_size()?;
        let (steps, attempts) = self.store.read(|db| {
            let sql =
                "SELECT position, name, kind, parent, record FROM steps WHERE run = ? ORDER BY position";
            let steps: Vec<StepRow> = db.rows(sql, [self.seq])?;
            let sql = "SELECT step, number, ended, report FROM attempts
                WHERE run = ?1 AND serial IN (SELECT max(serial) FROM attempts WHERE run = ?1 GROUP BY step)";
            let attempts: Vec<Attempt> = match detail {
                Detail::Status => Vec::new(),
                Detail::Full => db.rows(sql, [self.seq])?,
            };
            Ok((steps, attempts))
        })?;
        let mut last_attempts: HashMap<String, Attempt> =
            attempts.into_iter().map(|attempt| (attempt.step.clone(), attempt)).collect();

        let mut report = Report::new(self.id().to_owned());
        report.elapsed_ms = latest.elapsed_ms().unwrap_or(0.0);
        report.status = latest.status;
        report.error = latest.error;
        for Listed { step, name, parent } in in_order_of_the_file(&steps) {
            // An attempt during which the process died has no row, and the one before it is not shown in its place.
            let stored =
                last_attempts.remove(&step.name).filter(|attempt| attempt.number == step.record.attempts);
            let attempt = live.remove(&step.name).or(stored.map(|attempt| attempt.report));
            report.steps.insert(name.to_owned(), step_report(step, parent, attempt, report.status));
        }
        // Where the file is one pipeline, its report has these at the top, as that of an unrecorded run does.
        if let Some(whole) = report.steps.values().next() {
            report.activities = whole.activities.clone();
            report.outputs = whole.outputs.clone();
        }
        Ok(report)
    }

    /// A report is put together in memory, which a server shares among its tenants.
    pub(super) fn check_report_size(&self) -> Result<(), Failure> {
        if !self.store.owner().is_tenant() {
            return Ok(());
        }
        let sql = "SELECT total(octet_length(report)) FROM attempts WHERE run = ?";
        let bytes: f64 = self.store.read(|db| db.value(sql, params![self.seq]))?;
        if bytes as u64 <= LARGEST_HOSTED.0 {
            return Ok(());
        }
        let message = format!("the reports of the run {} are more than {LARGEST_HOSTED} together", self.id());
        Err(Failure::of(Code::ReportTooLarge, message).hint(
            "the list of runs has its status; connect large outputs to an activity such as `write-file`",
        ))
    }
}

/// A step, with the names under which the report lists it and its parent.
struct Listed<'a> {
    step: &'a StepRow,
    name: &'a str,
    parent: Option<&'a str>,
}

/// Each step before its children. An exception step is stored last, and is listed under the step that failed.
fn in_order_of_the_file(steps: &[StepRow]) -> Vec<Listed<'_>> {
    let mut children = vec![Vec::new(); steps.len()];
    for (position, step) in steps.iter().enumerate() {
        if let Some(siblings) = step.parent.and_then(|parent| children.get_mut(parent as usize)) {
            siblings.push(position);
        }
    }

    let mut listed = Vec::with_capacity(steps.len());
    let mut plain_names = HashSet::new();
    let mut to_visit = vec![(0, None)];
    while let Some((position, parent)) = to_visit.pop()
        && let Some(step) = steps.get(position)
    {
        // An exception step is stored as `NAME@FAILED-STEP`, and its first use goes by its own name.
        let plain = step.name.split('@').next().unwrap_or_default();
        let name = if plain_names.insert(plain) { plain } else { &step.name };
        to_visit.extend(children[position].iter().rev().map(|child| (*child, Some(name))));
        listed.push(Listed { step, name, parent });
    }
    listed
}

fn step_report(step: &StepRow, parent: Option<&str>, attempt: Option<Report>, run: RunStatus) -> StepReport {
    let record = &step.record;
    let was_interrupted = record.status.is_active() && run != RunStatus::Running;
    let mut report = StepReport::default();
    report.status = if was_interrupted { StepStatus::Interrupted } else { record.status };
    report.kind = step.kind.clone();
    report.parent = parent.map(str::to_owned);
    report.attempts = record.attempts;
    report.error = record.error.clone();
    report.exception_error = record.exception_error.clone();
    // A step that a restart has made pending again no longer shows what it did before.
    if let Some(attempt) = attempt
        && record.status != StepStatus::Pending
    {
        report.elapsed_ms = Some(attempt.elapsed_ms);
        report.activities = attempt.activities;
        report.outputs = attempt.outputs;
    }
    report
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_step_is_listed_under_the_step_that_failed() {
        let stored =
            [("main", None), ("a", Some(0)), ("b", Some(0)), ("alert@b", Some(2)), ("alert@a", Some(1))];
        let steps = stored.map(|(name, parent)| StepRow {
            position: 0,
            name: name.to_owned(),
            kind: String::new(),
            parent,
            record: Default::default(),
        });
        let listed: Vec<_> =
            in_order_of_the_file(&steps).iter().map(|step| (step.name, step.parent)).collect();
        assert_eq!(
            listed,
            [
                ("main", None),
                ("a", Some("main")),
                ("alert", Some("a")),
                ("b", Some("main")),
                ("alert@b", Some("b"))
            ]
        );
    }
}
