//! What the driver of a run writes and reads.

use std::collections::HashMap;

use bytes::Bytes;
use rusqlite::{Connection, params};
use sluicegate_plan::Record;
use sluicegate_runtime::{Code, Digest, Failure, RunStatus};

use super::{Json, Queries, Store, StoredLine, error, now, put_blob};
use crate::runs::{Ended, Frozen, StepRow, Update};

/// A run's row, and its public id.
#[derive(Clone)]
pub(crate) struct RunKey {
    pub(crate) seq: i64,
    pub(crate) id: String,
}

impl StepRow {
    fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?, ?)";
        db.run(sql, params![run, self.position, self.name, self.parent, Json(&self.record), self.kind])
            .map(drop)
    }
}

impl Update {
    pub(crate) fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        self.steps.iter().try_for_each(|step| step.save(db, run))?;
        for Ended { step, number, report, logs } in &self.attempts {
            let sql = "INSERT INTO attempts
                VALUES (?1, coalesce((SELECT max(serial) + 1 FROM attempts WHERE run = ?1), 0), ?2, ?3, ?4, ?5)";
            db.run(sql, params![run, step, number, self.time, Json(report)])?;
            logs.iter().try_for_each(|line| save_line(db, run, line))?;
        }
        if let Some((status, error)) = &self.end {
            let sql = "UPDATE runs SET status = ?, error = ?, ended = ?, bytes = NULL WHERE seq = ?";
            db.run(sql, params![Json(status), error.as_ref().map(Json), self.time, run])?;
        }
        Ok(())
    }
}

fn save_line(db: &Connection, run: i64, line: &StoredLine) -> rusqlite::Result<()> {
    db.run("INSERT INTO logs VALUES (?, ?)", params![run, Json(line)]).map(drop)
}

/// By the name of each step.
type Records = HashMap<String, Record>;

/// The one run among those whose ids begin with `start`.
pub fn only_run<T>(start: &str, mut matches: Vec<T>) -> Result<T, Failure> {
    match (matches.pop(), matches.is_empty()) {
        (Some(only), true) if !start.is_empty() => Ok(only),
        (_, false) => Err(Failure::of(Code::AmbiguousRun, format!("several runs begin with `{start}`"))),
        _ => Err(Failure::of(Code::UnknownRun, format!("there is no run `{start}`"))),
    }
}

impl Store {
    pub(crate) fn run_lock(id: &str) -> String {
        format!("run {id}")
    }

    /// The run whose id is, or begins with, `id`.
    pub(crate) fn find(&self, id: &str) -> Result<RunKey, Failure> {
        let sql = "SELECT seq, id FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND +tenant = ?2 LIMIT 2";
        let (seq, id) = only_run(id, self.read(|db| db.all(sql, params![id.to_lowercase(), self.tenant]))?)?;
        Ok(RunKey { seq, id })
    }

    /// Records that a run begins or begins again, with its plan and the state that it starts from.
    pub(crate) async fn begin(
        &self,
        frozen: &Frozen,
        blobs: Vec<(Digest, Bytes)>,
        steps: Vec<StepRow>,
        time: i64,
        request: Option<(String, String)>,
    ) -> Result<RunKey, Failure> {
        let (id, frozen, tenant) = (frozen.start.id.clone(), frozen.clone(), self.tenant());
        let (key, request) = request.unzip();
        self.write(move |db| {
            db.run(
                "INSERT INTO tries SELECT seq, started, ended, iif(status = ?2, ?3, status), error FROM runs WHERE id = ?1",
                params![id, Json(RunStatus::Running), Json(RunStatus::Interrupted)],
            )?;
            let sql = "INSERT INTO runs (id, tenant, workflow, status, started, frozen, request_key, request)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
                ON CONFLICT (id) DO UPDATE SET status = ?4, started = ?5, frozen = ?6, error = NULL, ended = NULL,
                    stop_now = NULL, bookmark = iif(status = ?4, bookmark, NULL)
                RETURNING seq";
            let values = params![id, tenant, frozen.title(), Json(RunStatus::Running), time, Json(&frozen), key, request];
            let seq: i64 = db.prepare_cached(sql)?.query_row(values, |row| row.get(0))?;
            db.run("DELETE FROM run_blobs WHERE run = ?", [seq])?;
            for (digest, bytes) in &blobs {
                put_blob(db, *digest, bytes)?;
                db.run("INSERT OR IGNORE INTO run_blobs VALUES (?, ?)", params![seq, digest.to_string()])?;
            }
            db.run("DELETE FROM steps WHERE run = ?", [seq])?;
            steps.iter().try_for_each(|step| step.save(db, seq))?;
            Ok(RunKey { seq, id })
        })
        .await
    }

    pub(crate) async fn update(&self, run: i64, update: Update) -> Result<(), Failure> {
        self.write(move |db| Update { time: now(), ..update }.save(db, run)).await
    }

    /// A line is on disk by the time that its step's end is, but nothing waits for it alone.
    pub(crate) fn log(&self, run: i64, line: StoredLine) {
        self.shared.writer.write_behind(move |db| save_line(db, run, &line));
    }

    /// What a restart starts from.
    pub(crate) fn thaw(&self, run: i64) -> Result<(RunStatus, Option<Frozen>, Records), Failure> {
        self.read(|db| {
            let (Json(status), Json(frozen)) =
                db.query_row("SELECT status, frozen FROM runs WHERE seq = ?", [run], |row| row.try_into())?;
            let records =
                db.all::<(String, Json<Record>)>("SELECT name, record FROM steps WHERE run = ?", [run])?;
            Ok((status, frozen, records.into_iter().map(|(name, Json(record))| (name, record)).collect()))
        })
    }

    /// The bytes that were stored under `digest`, checked against it.
    #[doc(hidden)]
    pub fn blob(&self, digest: Digest) -> Result<Vec<u8>, Failure> {
        let found = self.read(|db| {
            db.first::<(Vec<u8>,)>("SELECT bytes FROM blobs WHERE digest = ?", [digest.to_string()])
        })?;
        let whole = found.map(|(bytes,)| bytes).filter(|bytes| Digest::of(bytes) == digest);
        whole.ok_or_else(|| error::damaged(&self.shared.folder))
    }

    /// Asks whichever process drives a run to stop it, and returns the run's whole id.
    pub async fn request_stop(&self, id: &str, now: bool) -> Result<String, Failure> {
        let RunKey { seq, id } = self.find(id)?;
        let sql = "UPDATE runs SET stop_now = max(coalesce(stop_now, 0), ?) WHERE seq = ? AND status = ?";
        if self.is_locked(&Self::run_lock(&id))
            && self.write(move |db| db.run(sql, params![now, seq, Json(RunStatus::Running)])).await? > 0
        {
            return Ok(id);
        }
        Err(Failure::of(Code::NotRunning, format!("the run {id} is not running")))
    }

    /// Whether a stop has been asked for and, if so, whether it is to be at once.
    pub(crate) fn requested_stop(&self, run: i64) -> Result<Option<bool>, Failure> {
        Ok(self.read(|db| db.first("SELECT stop_now FROM runs WHERE seq = ?", [run]))?.and_then(|(now,)| now))
    }
}
