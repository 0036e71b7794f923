//! Deleting runs, and measuring those that are kept.

use std::time::Duration;

use rusqlite::{Connection, params};
use sluicegate_runtime::{Failure, RunStatus};

use super::Runs;
use crate::sql::{Json, Queries};
use crate::time::now;
use crate::{Lock, LockName, Owner, Store, blobs};

/// How many runs are deleted in one commit, so that other writers are never kept waiting for long.
const RUNS_A_COMMIT: usize = 200;

/// The two kinds of run, which are counted and kept apart.
#[derive(Clone, Copy, PartialEq)]
pub enum RunKind {
    /// A run that a driver drives, and that can be restarted.
    Recorded,
    /// A call to a server that failed.
    FailedCall,
}

/// Which runs to keep. A run is kept if it meets either condition, so the default keeps none.
#[derive(Clone, Copy, Default)]
pub struct Retention {
    /// It ended or, if it has not, began less than this long ago.
    pub age: Duration,
    /// It is among this many of the newest.
    pub newest: u32,
}

impl Store {
    /// Deletes the runs whose last start or restart is older than `age`, other than the newest `keep` and those
    /// that are running, with all that only they use. It returns how many there were.
    pub async fn prune(&self, age: Duration, keep: u32) -> Result<usize, Failure> {
        let runs = Runs::of(self);
        let deleted = runs.delete(runs.expired(RunKind::Recorded, Retention { age, newest: keep })?).await?;
        self.sweep().await?;
        Ok(deleted.len())
    }

    /// Deletes the inputs, components and workflow files that nothing uses, whoever's they were.
    pub(crate) async fn sweep(&self) -> Result<(), Failure> {
        // An input is stored before its run is, by a process that holds the run's lock.
        let sql = "SELECT DISTINCT run_id FROM inputs
            WHERE run_id NOT IN (SELECT id FROM runs) AND run_id NOT LIKE '%/%'";
        let mut strays: Vec<String> = self.read(|db| db.column(sql, []))?;
        strays.retain(|id| !Lock::is_held(self, LockName::Run(id)));
        self.write(move |db| {
            let sql =
                "DELETE FROM inputs WHERE run_id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)";
            for id in &strays {
                db.run(sql, [id])?;
            }
            blobs::delete_unused(db)
        })
        .await
    }
}

impl Runs<'_> {
    /// The ids of the runs that `retention` does not keep. A tenant's run that has not ended is always
    /// kept, since its server will resume it.
    pub fn expired(&self, kind: RunKind, retention: Retention) -> Result<Vec<String>, Failure> {
        let owner = self.store.owner();
        let cutoff = now().saturating_sub(retention.age.as_millis().try_into().unwrap_or(i64::MAX));
        let is_call = kind == RunKind::FailedCall;
        let sql = "SELECT id FROM runs WHERE tenant = ?1 AND is_call = ?2 AND coalesce(ended, started) <= ?3
            AND (ended IS NOT NULL OR NOT ?4)
            AND seq <= (SELECT seq FROM runs WHERE tenant = ?1 AND is_call = ?2 ORDER BY seq DESC LIMIT 1 OFFSET ?5)";
        self.store
            .read(|db| db.column(sql, params![owner, is_call, cutoff, owner.is_tenant(), retention.newest]))
    }

    /// Deletes those of the runs that nobody drives, and returns their ids.
    pub async fn delete(&self, ids: Vec<String>) -> Result<Vec<String>, Failure> {
        let mut deleted = Vec::new();
        for ids in ids.chunks(RUNS_A_COMMIT) {
            // The locks are held until the commit, so that none of the runs is restarted meanwhile.
            let mut locks = Vec::new();
            let mut idle = Vec::new();
            for id in ids {
                if let Some(lock) = Lock::try_take(self.store, LockName::Run(id))? {
                    locks.push(lock);
                    idle.push(id.clone());
                }
            }
            let owner = self.store.owner().clone();
            let delete_all = move |db: &Connection| {
                for id in &idle {
                    delete_run(db, &owner, id)?;
                }
                Ok(idle)
            };
            deleted.extend(self.store.write(delete_all).await?);
        }
        Ok(deleted)
    }

    /// Deletes every run that nobody drives, whether or not it has ended.
    pub(crate) async fn delete_all(&self) -> Result<(), Failure> {
        let ids =
            self.store.read(|db| db.column("SELECT id FROM runs WHERE tenant = ?", [self.store.owner()]))?;
        self.delete(ids).await?;
        Ok(())
    }

    /// About how many bytes the runs take. A run that has ended is measured once, and its size is kept.
    pub(crate) async fn measure(&self) -> Result<u64, Failure> {
        let owner = self.store.owner();
        let sql = "SELECT seq, 512 + octet_length(frozen)
            + (SELECT total(octet_length(report)) FROM attempts WHERE run = seq)
            + (SELECT total(octet_length(record) + octet_length(name)) FROM steps WHERE run = seq)
            + (SELECT total(octet_length(line)) FROM logs WHERE run = seq)
            + (SELECT total(octet_length(bytes)) FROM inputs WHERE run_id >= id AND run_id < id || '~')
            FROM runs WHERE tenant = ? AND (bytes IS NULL OR status = ?)";
        let sizes: Vec<(i64, f64)> =
            self.store.read(|db| db.rows(sql, params![owner, Json(RunStatus::Running)]))?;
        if !sizes.is_empty() {
            let save = move |db: &Connection| {
                for (seq, bytes) in sizes {
                    db.run("UPDATE runs SET bytes = ? WHERE seq = ?", [bytes as i64, seq])?;
                }
                Ok(())
            };
            self.store.write(save).await?;
        }
        let bytes: f64 =
            self.store.read(|db| db.value("SELECT total(bytes) FROM runs WHERE tenant = ?", [owner]))?;
        Ok(bytes as u64)
    }
}

fn delete_run(db: &Connection, owner: &Owner, id: &str) -> rusqlite::Result<()> {
    let sql = "DELETE FROM runs WHERE id = ? AND tenant = ? RETURNING seq";
    let Some(seq) = db.optional_value::<i64>(sql, params![id, owner])? else { return Ok(()) };
    for table in ["run_blobs", "tries", "steps", "attempts", "logs", "stashed"] {
        db.run(&format!("DELETE FROM {table} WHERE run = ?"), [seq])?;
    }
    db.run("DELETE FROM inputs WHERE run_id >= ?1 AND run_id < ?1 || '~'", [id])?;
    Ok(())
}
