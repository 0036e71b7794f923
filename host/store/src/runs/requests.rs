//! What a server records and asks besides the runs that it drives: requests that were repeated, calls
//! that failed, and runs that it has to resume.

use std::collections::BTreeMap;

use rusqlite::{Connection, params};
use sluicegate_plan::{Record, StepStatus, StopMode};
use sluicegate_runtime::advanced::input_failure;
use sluicegate_runtime::{Code, Digest, Failure, Report, RunStatus, Variables};
use tokio::io::AsyncBufRead;

use super::inputs::read_stream;
use super::{EndedAttempt, Runs, StepRow, StoredLine, Update};
use crate::sql::{Json, Queries};
use crate::time::now;

/// A run that has not ended.
#[derive(Debug, PartialEq)]
pub struct UnfinishedRun {
    /// Its whole id.
    pub id: String,
    /// The stop that was asked for, if one was.
    pub stop: Option<StopMode>,
}

/// Stands for what a request asked for, other than its input.
pub(super) fn request_digest(workflow: &str, variables: &Variables) -> String {
    let sorted: BTreeMap<_, _> = variables.iter().collect();
    Digest::of(serde_json::json!([workflow, sorted]).to_string().as_bytes()).to_string()
}

impl Runs<'_> {
    /// Whether a run was started with this idempotency key.
    pub fn has_key(&self, key: &str) -> Result<bool, Failure> {
        let sql = "SELECT 1 FROM runs WHERE tenant = ? AND request_key = ?";
        self.store.read(|db| db.exists(sql, params![self.store.owner(), key]))
    }

    /// The id of the run that was started with `key`. It is an error if that asked for something else.
    pub async fn repeated(
        &self,
        key: &str,
        workflow: &str,
        variables: &Variables,
        input: impl AsyncBufRead,
    ) -> Result<Option<String>, Failure> {
        let sql = "SELECT id, request, frozen ->> 'has_input' FROM runs WHERE tenant = ? AND request_key = ?";
        let found: Option<(String, String, bool)> =
            self.store.read(|db| db.row(sql, params![self.store.owner(), key]))?;
        let Some((id, request, has_input)) = found else { return Ok(None) };

        let mut is_same = request == request_digest(workflow, variables);
        if is_same && has_input {
            let unreadable = |error| input_failure(&error);
            let given = Digest::of_stream(input).await.map_err(unreadable)?;
            is_same = given == Digest::of_stream(read_stream(self.store, &id)).await.map_err(unreadable)?;
        }
        if !is_same {
            let message = "that key was used for another workflow, variables or input";
            return Err(Failure::of(Code::IdempotencyKeyReused, message));
        }
        Ok(Some(id))
    }

    /// Records a call that failed, as a run of the one step `step`.
    pub async fn record_failed_call(
        &self,
        workflow: &str,
        step: &str,
        report: Report,
        logs: Vec<StoredLine>,
    ) -> Result<(), Failure> {
        let ended = now();
        let started = ended - report.elapsed_ms as i64;
        let id = report.id.clone();
        let owner = self.store.owner().clone();
        let workflow = workflow.to_owned();
        let error = report.error.clone();
        let record =
            Record { status: StepStatus::Failed, attempts: 1, error: error.clone(), ..Record::default() };
        let update = Update {
            time: ended,
            steps: vec![StepRow {
                position: 0,
                name: step.to_owned(),
                kind: "pipeline".to_owned(),
                parent: None,
                record,
            }],
            attempts: vec![EndedAttempt { step: step.to_owned(), number: 1, report, logs }],
            end: Some((RunStatus::Failed, error)),
        };
        let record = move |db: &Connection| {
            let sql = "INSERT INTO runs (id, tenant, workflow, status, started, frozen, is_call)
                VALUES (?, ?, ?, ?, ?, 'null', 1) RETURNING seq";
            let run = db.value(sql, params![id, owner, workflow, Json(RunStatus::Running), started])?;
            update.save(db, run)
        };
        self.store.write(record).await
    }

    /// The runs that have not ended, oldest first.
    pub fn unfinished(&self) -> Result<Vec<UnfinishedRun>, Failure> {
        let sql = "SELECT id, stop_now FROM runs WHERE tenant = ? AND ended IS NULL ORDER BY seq";
        let rows: Vec<(String, Option<bool>)> = self.store.read(|db| db.rows(sql, [self.store.owner()]))?;
        Ok(rows.into_iter().map(|(id, now)| UnfinishedRun { id, stop: now.map(StopMode::from) }).collect())
    }
}
