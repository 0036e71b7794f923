//! What the driver of a run writes and reads.

use std::collections::HashMap;

use bytes::Bytes;
use rusqlite::{Connection, params};
use sluicegate_plan::{Record, State, StepId};
use sluicegate_runtime::{Digest, Failure, Report, RunStatus};

use super::{Json, Queries, Store, StoredLine, error, now};
use crate::runs::Frozen;

/// A run's row, and its public id.
#[derive(Clone)]
pub(crate) struct RunKey {
    pub(crate) seq: i64,
    pub(crate) id: String,
}

pub(crate) struct StepRow {
    position: i64,
    name: String,
    parent: Option<i64>,
    record: Record,
}

impl StepRow {
    pub(crate) fn of(state: &State, step: StepId) -> Self {
        let (name, parent) = (state.name(step).to_owned(), state.parent(step).map(|parent| parent as i64));
        Self { position: step as i64, name, parent, record: state.record(step).clone() }
    }

    fn save(&self, db: &Connection, run: i64) -> rusqlite::Result<()> {
        let sql = "INSERT OR REPLACE INTO steps VALUES (?, ?, ?, ?, ?)";
        db.run(sql, params![run, self.position, self.name, self.parent, Json(&self.record)]).map(drop)
    }
}

/// An attempt at a pipeline that has come to an end.
pub(crate) struct Ended {
    pub(crate) step: String,
    pub(crate) number: u32,
    pub(crate) report: Report,
}

/// All that one turn of a driver changes.
#[derive(Default)]
pub(crate) struct Update {
    pub(crate) steps: Vec<StepRow>,
    pub(crate) attempts: Vec<Ended>,
    pub(crate) end: Option<(RunStatus, Option<Failure>)>,
}

impl Store {
    pub(crate) fn run_lock(id: &str) -> String {
        format!("run {id}")
    }

    /// The run whose id is, or begins with, `id`.
    pub(crate) fn find(&self, id: &str) -> Result<RunKey, Failure> {
        let sql = "SELECT seq, id FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND +tenant = ?2 LIMIT 2";
        match &self.read(|db| db.all::<(i64, String)>(sql, params![id.to_lowercase(), self.tenant]))?[..] {
            [(seq, found)] if !id.is_empty() => Ok(RunKey { seq: *seq, id: found.clone() }),
            [_, _] => Err(Failure::user("ambiguous-run", format!("several runs begin with `{id}`"))),
            _ => Err(Failure::user("unknown-run", format!("there is no run `{id}`"))),
        }
    }

    /// Records that a run begins or begins again, with its plan and the state that it starts from.
    pub(crate) async fn begin(
        &self,
        frozen: &Frozen,
        blobs: Vec<(Digest, Bytes)>,
        state: &State,
    ) -> Result<RunKey, Failure> {
        let (id, frozen, tenant) = (frozen.start.id.clone(), frozen.clone(), self.tenant());
        let steps: Vec<StepRow> = state.steps().map(|step| StepRow::of(state, step)).collect();
        self.write(move |db| {
            db.run(
                "INSERT INTO tries SELECT seq, started, ended, iif(status = ?2, ?3, status), error FROM runs WHERE id = ?1",
                params![id, Json(RunStatus::Running), Json(RunStatus::Interrupted)],
            )?;
            let sql = "INSERT INTO runs (id, tenant, workflow, status, started, frozen) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                ON CONFLICT (id) DO UPDATE SET status = ?4, started = ?5, frozen = ?6, error = NULL, ended = NULL, stop_now = NULL
                RETURNING seq";
            let values = params![id, tenant, frozen.title(), Json(RunStatus::Running), now(), Json(&frozen)];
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
        self.write(move |db| {
            update.steps.iter().try_for_each(|step| step.save(db, run))?;
            for Ended { step, number, report } in &update.attempts {
                let sql = "INSERT INTO attempts
                    VALUES (?1, coalesce((SELECT max(serial) + 1 FROM attempts WHERE run = ?1), 0), ?2, ?3, ?4, ?5)";
                db.run(sql, params![run, step, number, now(), Json(report)])?;
            }
            if let Some((status, error)) = &update.end {
                let sql = "UPDATE runs SET status = ?, error = ?, ended = ? WHERE seq = ?";
                db.run(sql, params![Json(status), error.as_ref().map(Json), now(), run])?;
            }
            Ok(())
        })
        .await
    }

    /// A line is on disk by the time that its step's end is, but nothing waits for it alone.
    pub(crate) fn log(&self, run: i64, line: StoredLine) {
        self.shared.writer.write_behind(move |db| {
            db.run("INSERT INTO logs VALUES (?, ?)", params![run, Json(line)]).map(drop)
        });
    }

    /// What a restart starts from.
    pub(crate) fn thaw(&self, run: i64) -> Result<(RunStatus, Frozen, HashMap<String, Record>), Failure> {
        self.read(|db| {
            let (Json(status), Json(frozen)) =
                db.query_row("SELECT status, frozen FROM runs WHERE seq = ?", [run], |row| row.try_into())?;
            let records =
                db.all::<(String, Json<Record>)>("SELECT name, record FROM steps WHERE run = ?", [run])?;
            Ok((status, frozen, records.into_iter().map(|(name, Json(record))| (name, record)).collect()))
        })
    }

    /// The bytes that were stored under `digest`, checked against it.
    pub(crate) fn blob(&self, digest: &str) -> Result<Vec<u8>, Failure> {
        let found =
            self.read(|db| db.first::<(Vec<u8>,)>("SELECT bytes FROM blobs WHERE digest = ?", [digest]))?;
        let whole = found.map(|(bytes,)| bytes).filter(|bytes| Digest::of(bytes).to_string() == digest);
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
        Err(Failure::user("not-running", format!("the run {id} is not running")))
    }

    /// Whether a stop has been asked for and, if so, whether it is to be at once.
    pub(crate) fn requested_stop(&self, run: i64) -> Result<Option<bool>, Failure> {
        Ok(self.read(|db| db.first("SELECT stop_now FROM runs WHERE seq = ?", [run]))?.and_then(|(now,)| now))
    }
}

pub(crate) fn put_blob(db: &Connection, digest: Digest, bytes: &[u8]) -> rusqlite::Result<()> {
    if db.first::<(i64,)>("SELECT 1 FROM blobs WHERE digest = ?", [digest.to_string()])?.is_none() {
        db.run("INSERT INTO blobs VALUES (?, ?)", params![digest.to_string(), bytes])?;
    }
    Ok(())
}
