//! What becomes of a bad row: it goes to the `rejects` output, or else it fails the load.

use serde_json::json;
use serde_json::value::RawValue;
use sluicegate_runtime::native::{Error, Output};
use sluicegate_workflow::{Code, Failure};

use super::chunk::{BadRow, Chunk, Row};

pub(super) struct Rejects<'a> {
    /// There is none unless something reads it.
    output: Option<Output<'a>>,
    limit: usize,
    count: usize,
    /// A copy of what has been sent, if there is to be a receipt.
    copy: Option<String>,
}

impl<'a> Rejects<'a> {
    pub(super) fn new(output: Option<Output<'a>>, limit: usize) -> Self {
        Self { output, limit, count: 0, copy: None }
    }

    /// From here on, keeps each reject for [`take_copy`](Self::take_copy).
    pub(super) fn keep_copy(&mut self) {
        self.copy = Some(String::new());
    }

    pub(super) fn take_copy(&mut self) -> String {
        self.copy.take().unwrap_or_default()
    }

    /// How many more bad rows there may be before the load fails.
    pub(super) fn room(&self) -> usize {
        if self.output.is_some() { self.limit - self.count } else { 0 }
    }

    /// Sets a bad row aside. It fails if there are too many, or if nothing would get to see this one.
    pub(super) async fn add(&mut self, chunk: &Chunk, bad: &BadRow) -> Result<(), Error> {
        let row = &chunk.rows[bad.index];
        if self.output.is_some() && self.room() == 0 {
            let reason = format!("{}; that is more than {} bad records", bad.reason, self.limit);
            return Err(row_failure(Code::TooManyRejects, row, &reason).into());
        }

        let reject = reject_json(chunk.record(bad.index), row, &bad.reason);
        match self.send(&reject).await {
            Err(Error::Closed) => return Err(row_failure(Code::BadRecord, row, &bad.reason).into()),
            sent => sent?,
        }
        self.count += 1;
        if let Some(copy) = &mut self.copy {
            copy.push_str(&reject);
            copy.push('\n');
        }
        Ok(())
    }

    /// Sends the rejects of a load that has been committed, if anything reads them.
    pub(super) async fn send_again(&mut self, rejects: &str) -> Result<(), Error> {
        for reject in rejects.lines() {
            match self.send(reject).await {
                Ok(()) | Err(Error::Closed) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// An output that was never connected counts as closed.
    async fn send(&mut self, reject: &str) -> Result<(), Error> {
        match &mut self.output {
            Some(output) => output.write_block(reject.as_bytes()).await,
            None => Err(Error::Closed),
        }
    }

    pub(super) async fn finish(self) -> Result<(), Error> {
        match self.output {
            Some(output) => output.finish().await,
            None => Ok(()),
        }
    }
}

/// A reject on one line. A record that is JSON is copied as it is, so that its numbers keep their digits.
fn reject_json(record: &str, row: &Row, reason: &str) -> String {
    let mut record = record.replace(['\r', '\n'], " ");
    if serde_json::from_str::<&RawValue>(&record).is_err() {
        record = json!(record).to_string();
    }
    let error = json!(reason);
    let source = json!(row.source.as_deref());
    format!(r#"{{"record":{record},"error":{error},"source":{source},"line":{}}}"#, row.number)
}

fn row_failure(code: Code, row: &Row, reason: &str) -> Failure {
    let message = match &row.source {
        Some(source) => format!("record {} of {source}: {reason}", row.number),
        None => format!("record {}: {reason}", row.number),
    };
    Failure::of(code, message).with_details(json!({ "source": row.source.as_deref(), "line": row.number }))
}
