//! Forgetting old runs.

use std::time::Duration;

use rusqlite::{Connection, params};
use sluicegate_runtime::Failure;

use super::{Queries, Store, now};

/// How many runs go in one commit, so that other writers are never kept waiting for long.
const AT_A_TIME: u32 = 200;

impl Store {
    /// Deletes the runs whose last try is older than `age`, other than the newest `keep` and those
    /// that are running, with all that only they use. It returns how many there were.
    pub async fn prune(&self, age: Duration, keep: u32) -> Result<usize, Failure> {
        let cutoff = now().saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
        let sql = "SELECT seq + 1 FROM runs WHERE tenant = ? ORDER BY seq DESC LIMIT 1 OFFSET ?";
        let (mut before,) = self.read(|db| db.first(sql, params![self.tenant, keep]))?.unwrap_or((0_i64,));
        let mut pruned = 0;
        loop {
            let sql = "SELECT seq, id FROM runs WHERE tenant = ? AND seq < ? AND coalesce(ended, started) <= ? ORDER BY seq DESC LIMIT ?";
            let old: Vec<(i64, String)> =
                self.read(|db| db.all(sql, params![self.tenant, before, cutoff, AT_A_TIME]))?;
            let Some((last, _)) = old.last() else { break };
            before = *last;
            pruned += self.delete_runs(old).await?;
        }
        let strays: Vec<(String,)> = self.read(|db| {
            db.all("SELECT DISTINCT run_id FROM inputs WHERE run_id NOT IN (SELECT id FROM runs)", [])
        })?;
        let strays: Vec<_> =
            strays.into_iter().filter(|(id,)| !self.is_locked(&Self::run_lock(id))).collect();
        self.write(move |db| {
            let sql =
                "DELETE FROM inputs WHERE run_id = ?1 AND NOT EXISTS (SELECT 1 FROM runs WHERE id = ?1)";
            strays.iter().try_for_each(|(id,)| db.run(sql, [id]).map(drop))?;
            drop_unused_blobs(db)
        })
        .await?;
        Ok(pruned)
    }

    /// Deletes those of the runs that nobody drives, and returns how many there were.
    async fn delete_runs(&self, runs: Vec<(i64, String)>) -> Result<usize, Failure> {
        let (mut locks, mut free) = (Vec::new(), Vec::new());
        for (seq, id) in runs {
            if let Some(lock) = self.try_lock(&Self::run_lock(&id))? {
                locks.push(lock);
                free.push((seq, id));
            }
        }
        self.write(move |db| {
            for (seq, id) in &free {
                for table in ["run_blobs", "tries", "steps", "attempts", "logs"] {
                    db.run(&format!("DELETE FROM {table} WHERE run = ?"), [seq])?;
                }
                db.run("DELETE FROM inputs WHERE run_id = ?", [id])?;
                db.run("DELETE FROM runs WHERE seq = ?", [seq])?;
            }
            Ok(free.len())
        })
        .await
    }
}

fn drop_unused_blobs(db: &Connection) -> rusqlite::Result<()> {
    db.run("DELETE FROM blobs WHERE NOT EXISTS (SELECT 1 FROM run_blobs WHERE digest = blobs.digest)", [])
        .map(drop)
}
