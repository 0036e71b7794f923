//! Recording that a run begins, or begins again.

use bytes::Bytes;
use rusqlite::{Connection, params};
use sluicegate_runtime::{Digest, Failure, RunStatus};

use super::requests::request_digest;
use super::{FrozenPlan, RunRecord, Runs, StepRow};
use crate::sql::{Json, Queries};
use crate::{Owner, blobs};

/// All that is recorded as a run begins, or begins again.
pub struct RunStart {
    /// Its plan, which holds its id.
    pub frozen: FrozenPlan,
    /// The workflow's text and its components, each with its digest. They are kept as long as the run is.
    pub blobs: Vec<(Digest, Bytes)>,
    /// The state that it begins from.
    pub steps: Vec<StepRow>,
    /// When it begins.
    pub time: i64,
    /// What [`Runs::repeated`] finds it by.
    pub idempotency_key: Option<String>,
}

impl Runs<'_> {
    /// Records that a run begins. If it has begun before, how that went is kept in its history.
    pub async fn begin(&self, start: RunStart) -> Result<RunRecord, Failure> {
        let id = start.frozen.start.id.clone();
        let owner = self.store.owner().clone();
        let seq = self.store.write(move |db| start.save(db, &owner)).await?;
        Ok(RunRecord::new(self.store, seq, id))
    }
}

impl RunStart {
    fn save(&self, db: &Connection, owner: &Owner) -> rusqlite::Result<i64> {
        let frozen = &self.frozen;
        let id = &frozen.start.id;
        let running = Json(RunStatus::Running);
        let sql = "INSERT INTO tries SELECT seq, started, ended, iif(status = ?2, ?3, status), error
            FROM runs WHERE id = ?1";
        db.run(sql, params![id, running, Json(RunStatus::Interrupted)])?;

        // A run that was interrupted keeps its bookmark, since other machines may have gone on with it.
        let sql = "INSERT INTO runs (id, tenant, workflow, status, started, frozen, request_key, request)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
            ON CONFLICT (id) DO UPDATE SET status = ?4, started = ?5, frozen = ?6, error = NULL, ended = NULL,
                stop_now = NULL, bookmark = iif(status = ?4, bookmark, NULL)
            RETURNING seq";
        let key = &self.idempotency_key;
        let request = key.as_ref().map(|_| request_digest(frozen.title(), &frozen.start.variables));
        let seq = db
            .value(sql, params![id, owner, frozen.title(), running, self.time, Json(frozen), key, request])?;

        db.run("DELETE FROM run_blobs WHERE run = ?", [seq])?;
        for (digest, bytes) in &self.blobs {
            blobs::insert(db, *digest, bytes)?;
            db.run("INSERT OR IGNORE INTO run_blobs VALUES (?, ?)", params![seq, digest.to_string()])?;
        }
        StepRow::replace_all(db, seq, &self.steps)?;
        Ok(seq)
    }
}
