//! What a server records besides the runs that it drives: calls that failed, and requests that were repeated.

use rusqlite::params;
use sluicegate_plan::{Record, StepStatus};
use sluicegate_runtime::advanced::input_failure;
use sluicegate_runtime::{Code, Digest, Failure, Report, RunStatus, Variables};
use tokio::io::AsyncBufRead;

use super::{Json, Queries, Store, StoredLine, now};
use crate::runs::{Ended, StepRow, Update};

/// Stands for what a request asked for, other than its input.
pub(crate) fn request_digest(workflow: &str, variables: &Variables) -> String {
    let sorted: std::collections::BTreeMap<_, _> = variables.iter().collect();
    Digest::of(serde_json::json!([workflow, sorted]).to_string().as_bytes()).to_string()
}

#[doc(hidden)]
impl Store {
    /// The id of the run that was started with `key`. It is an error if that asked for something else.
    pub async fn repeated(
        &self,
        key: &str,
        workflow: &str,
        variables: &Variables,
        input: impl AsyncBufRead,
    ) -> Result<Option<String>, Failure> {
        let sql = "SELECT id, request, frozen ->> 'has_input' FROM runs WHERE tenant = ? AND request_key = ?";
        let Some((id, request, has_input)) =
            self.read(|db| db.first::<(String, String, bool)>(sql, params![self.tenant, key]))?
        else {
            return Ok(None);
        };
        let stored = self.input(&id);
        let same_input = async { Ok(Digest::of_stream(input).await? == Digest::of_stream(stored).await?) };
        if request == request_digest(workflow, variables)
            && (!has_input || same_input.await.map_err(|error| input_failure(&error))?)
        {
            return Ok(Some(id));
        }
        Err(Failure::of(
            Code::IdempotencyKeyReused,
            "that key was used for another workflow, variables or input",
        ))
    }

    /// Records a call that failed, as a run of the one step `step`.
    pub async fn record_call(
        &self,
        workflow: &str,
        step: &str,
        report: Report,
        logs: Vec<StoredLine>,
    ) -> Result<(), Failure> {
        let (tenant, workflow, id, time) = (self.tenant(), workflow.to_owned(), report.id.clone(), now());
        let (started, error) = (time - report.elapsed_ms as i64, report.error.clone());
        let record =
            Record { status: StepStatus::Failed, attempts: 1, error: error.clone(), ..Record::default() };
        let update = Update {
            time,
            steps: vec![StepRow {
                position: 0,
                name: step.to_owned(),
                kind: "pipeline".to_owned(),
                parent: None,
                record,
            }],
            attempts: vec![Ended { step: step.to_owned(), number: 1, report, logs }],
            end: Some((RunStatus::Failed, error)),
        };
        self.write(move |db| {
            let sql = "INSERT INTO runs (id, tenant, workflow, status, started, frozen, is_call) VALUES (?, ?, ?, ?, ?, 'null', 1)";
            db.run(sql, params![id, tenant, workflow, Json(RunStatus::Running), started])?;
            update.save(db, db.last_insert_rowid())
        })
        .await
    }

    /// The tenant's runs that have not ended, oldest first, each with any stop that was asked for.
    pub fn unfinished(&self) -> Result<Vec<(String, Option<bool>)>, Failure> {
        let sql = "SELECT id, stop_now FROM runs WHERE tenant = ? AND ended IS NULL ORDER BY seq";
        self.read(|db| db.all(sql, [&self.tenant]))
    }

    /// Ends a run that cannot go on, so that it waits for a restart.
    pub async fn give_up(&self, id: &str, failure: Failure) -> Result<(), Failure> {
        let end = Some((RunStatus::Failed, Some(failure)));
        self.update(self.find(id)?.seq, Update { end, ..Update::default() }).await
    }
}
