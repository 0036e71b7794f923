//! Forgetting runs, and measuring those that are kept.

use std::time::Duration;

use rusqlite::params;
use sluicegate_runtime::{Failure, RunStatus};

use super::{Json, Queries, Store, now};

/// How many runs go in one commit, so that other writers are never kept waiting for long.
const AT_A_TIME: u32 = 200;

/// Which runs are old: those that are past both limits.
#[derive(Clone, Copy, Default)]
pub struct Old {
    /// Their last try is older than this.
    pub age: Duration,
    /// There are this many newer ones.
    pub keep: u32,
    /// Whether this is about failed calls, and not about recorded runs.
    pub calls: bool,
}

impl Store {
    /// Deletes the runs whose last try is older than `age`, other than the newest `keep` and those
    /// that are running, with all that only they use. It returns how many there were.
    pub async fn prune(&self, age: Duration, keep: u32) -> Result<usize, Failure> {
        let pruned = self.delete_runs(self.old_runs(Old { age, keep, calls: false })?).await?;
        self.sweep().await.map(|()| pruned.len())
    }

    /// The ids of the old runs. A tenant's interrupted run is never old, since it is to be resumed.
    #[doc(hidden)]
    pub fn old_runs(&self, Old { age, keep, calls }: Old) -> Result<Vec<String>, Failure> {
        let cutoff = now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
        let sql = "SELECT id FROM runs WHERE tenant = ?1 AND is_call = ?2 AND coalesce(ended, started) <= ?3
            AND (tenant = '' OR ended IS NOT NULL)
            AND seq <= (SELECT seq FROM runs WHERE tenant = ?1 AND is_call = ?2 ORDER BY seq DESC LIMIT 1 OFFSET ?4)";
        let ids = self.read(|db| db.all(sql, params![self.tenant, calls, cutoff, keep]))?;
        Ok(ids.into_iter().map(|(id,)| id).collect())
    }

    /// Deletes those of the runs that nobody drives, and returns their ids.
    #[doc(hidden)]
    pub async fn delete_runs(&self, ids: Vec<String>) -> Result<Vec<String>, Failure> {
        let mut deleted = Vec::new();
        for ids in ids.chunks(AT_A_TIME as usize) {
            let (mut locks, mut free, tenant) = (Vec::new(), Vec::new(), self.tenant());
            for id in ids {
                if let Some(lock) = self.try_lock(&Self::run_lock(id))? {
                    locks.push(lock);
                    free.push(id.clone());
                }
            }
            let delete = move |db: &rusqlite::Connection| {
                for id in &free {
                    let sql = "DELETE FROM runs WHERE id = ? AND tenant = ? RETURNING seq";
                    let Some((seq,)) = db.first::<(i64,)>(sql, params![id, tenant])? else { continue };
                    for table in ["run_blobs", "tries", "steps", "attempts", "logs", "stashed"] {
                        db.run(&format!("DELETE FROM {table} WHERE run = ?"), [seq])?;
                    }
                    db.run("DELETE FROM inputs WHERE run_id >= ?1 AND run_id < ?1 || '~'", [id])?;
                }
                Ok(free)
            };
            deleted.extend(self.write(delete).await?);
        }
        Ok(deleted)
    }

    /// Deletes the inputs, components and workflow files that nothing uses, whoever's they were.
    #[doc(hidden)]
    pub async fn sweep(&self) -> Result<(), Failure> {
        let sql = "SELECT DISTINCT run_id FROM inputs WHERE run_id NOT IN (SELECT id FROM runs) AND run_id NOT LIKE '%/%'";
        let strays: Vec<(String,)> = self.read(|db| db.all(sql, []))?;
        let strays: Vec<_> =
            strays.into_iter().filter(|(id,)| !self.is_locked(&Self::run_lock(id))).collect();
        self.write(move |db| {
            let sql =
                "DELETE FROM inputs WHERE run_id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)";
            strays.iter().try_for_each(|(id,)| db.run(sql, [id]).map(drop))?;
            let sql =
                "DELETE FROM blobs WHERE NOT EXISTS (SELECT 1 FROM run_blobs WHERE digest = blobs.digest)
                AND NOT EXISTS (SELECT 1 FROM components WHERE digest = blobs.digest)";
            db.run(sql, []).map(drop)
        })
        .await
    }

    /// About how many bytes the tenant's runs and agents take.
    #[doc(hidden)]
    pub async fn size(&self) -> Result<u64, Failure> {
        let sql = "SELECT seq, 512 + octet_length(frozen)
            + (SELECT total(octet_length(report)) FROM attempts WHERE run = seq)
            + (SELECT total(octet_length(record) + octet_length(name)) FROM steps WHERE run = seq)
            + (SELECT total(octet_length(line)) FROM logs WHERE run = seq)
            + (SELECT total(octet_length(bytes)) FROM inputs WHERE run_id >= id AND run_id < id || '~')
            FROM runs WHERE tenant = ? AND (bytes IS NULL OR status = ?)";
        let sizes: Vec<(i64, f64)> =
            self.read(|db| db.all(sql, params![self.tenant, Json(RunStatus::Running)]))?;
        if !sizes.is_empty() {
            let sql = "UPDATE runs SET bytes = ? WHERE seq = ?";
            self.write(move |db| {
                sizes.iter().try_for_each(|(seq, bytes)| db.run(sql, [*bytes as i64, *seq]).map(drop))
            })
            .await?;
        }
        let sql = "SELECT (SELECT total(bytes) FROM runs WHERE tenant = ?1) + total(
            (SELECT total(octet_length(change)) FROM agent_queue WHERE agent = agents.seq)
            + (SELECT total(octet_length(change)) FROM agent_aside WHERE agent = agents.seq)
            + (SELECT total(octet_length(id) + 48) FROM agent_latest WHERE agent = agents.seq))
            FROM agents WHERE tenant = ?1";
        Ok(self.read(|db| db.first::<(f64,)>(sql, [&self.tenant]))?.map_or(0, |(bytes,)| bytes as u64))
    }
}
