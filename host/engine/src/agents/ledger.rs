//! An agent's rows in the store.

use std::collections::HashSet;

use rusqlite::{Connection, params};
use sluicegate_runtime::{Code, Failure};

use super::change::{Change, Version};
use super::position::Position;
use crate::Store;
use crate::store::{Json, Lock, Queries};

/// The most that is delivered between two commits, and so the most that a crash delivers again.
pub(super) const BATCH: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

/// One agent's part of the store.
#[derive(Clone)]
pub(super) struct Ledger {
    pub(super) store: Store,
    pub(super) agent: Rows,
}

/// The key of an agent's rows, with the statements on them.
#[derive(Clone, Copy)]
pub(super) struct Rows(pub(super) i64);

/// The newest change that has been delivered for an id.
pub(super) struct Latest {
    pub(super) version: Version,
    pub(super) walk: i64,
    pub(super) page: u32,
    pub(super) met: i64,
}

/// A change whose turn has come.
pub(super) struct Due {
    pub(super) change: Change,
    /// Its place in the queue, unless it had been set aside.
    pub(super) queued: Option<i64>,
    pub(super) attempts: u32,
    pub(super) latest: Option<Latest>,
}

/// Why a change is set aside, and when it is due again if it is parked.
pub(super) type Setback = (Failure, Option<i64>);

impl Store {
    pub(super) fn agent_lock(&self, name: &str) -> String {
        format!("agent {} {name}", self.tenant())
    }

    pub(super) fn lock_agent(&self, name: &str) -> Result<Lock, Failure> {
        let busy =
            || Failure::of(Code::AlreadyRunning, format!("a daemon is already driving the agent `{name}`"));
        self.try_lock(&self.agent_lock(name))?.ok_or_else(busy)
    }

    pub(super) fn ledger(&self, name: &str) -> Result<(Ledger, Position), Failure> {
        let sql = "SELECT seq, position FROM agents WHERE tenant = ? AND name = ?";
        let found = self.read(|db| db.first(sql, params![self.tenant(), name]))?;
        let (seq, Json(position)) = found
            .ok_or_else(|| Failure::of(Code::UnknownAgent, format!("the agent `{name}` has never run")))?;
        Ok((Ledger { store: self.clone(), agent: Rows(seq) }, position))
    }

    pub(super) async fn create_ledger(&self, name: &str) -> Result<(Ledger, Position), Failure> {
        let (tenant, owned) = (self.tenant(), name.to_owned());
        self.write(move |db| {
            db.run(
                "INSERT OR IGNORE INTO agents (tenant, name, position) VALUES (?, ?, '{}')",
                params![tenant, owned],
            )
        })
        .await?;
        self.ledger(name)
    }
}

impl Ledger {
    /// Changes rows and the position together. `position` moves only once both are on disk.
    pub(super) async fn commit<T: Send + 'static>(
        &self,
        position: &mut Position,
        change: impl FnOnce(&Connection, Rows, &mut Position) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (agent, mut moved) = (self.agent, position.clone());
        let written = self.store.write(move |db| {
            let answer = change(db, agent, &mut moved)?;
            db.run("UPDATE agents SET position = ? WHERE seq = ?", params![Json(&moved), agent.0])?;
            Ok((answer, moved))
        });
        let answer;
        (answer, *position) = written.await?;
        Ok(answer)
    }

    /// The head of the queue.
    pub(super) fn queued(&self) -> Result<Vec<Due>, Failure> {
        self.batch(
            "SELECT change, seq, 0 FROM agent_queue WHERE agent = ? ORDER BY rank, tie, seq DESC",
            [self.agent.0],
        )
    }

    /// Parked changes that were due before `time`.
    pub(super) fn parked(&self, time: i64) -> Result<Vec<Due>, Failure> {
        self.batch(
            "SELECT change, NULL, attempts FROM agent_aside WHERE agent = ? AND due < ? ORDER BY due",
            [self.agent.0, time],
        )
    }

    /// The change that stopped the daemon, and why it did.
    pub(super) fn blocked(&self, position: &Position) -> Result<Option<(Due, Failure)>, Failure> {
        let Some((id, error)) = &position.blocked else { return Ok(None) };
        let parked = self.batch(
            "SELECT change, NULL, attempts FROM agent_aside WHERE agent = ? AND id = ?",
            params![self.agent.0, id],
        )?;
        let head =
            self.queued()?.into_iter().next().filter(|head| head.change.id == *id && position.walk.is_none());
        Ok(head.into_iter().chain(parked).next().map(|due| (due, error.clone())))
    }

    /// No id is in a batch twice, so a crash never delivers an older change after a newer one.
    fn batch(&self, sql: &str, parameters: impl rusqlite::Params) -> Result<Vec<Due>, Failure> {
        self.store.read(|db| {
            let mut statement = db.prepare_cached(sql)?;
            let (mut batch, mut ids, mut bytes) = (Vec::new(), HashSet::new(), 0);
            for row in statement.query_map(parameters, |row| row.try_into())?.take(BATCH) {
                let (Json::<Change>(change), queued, attempts) = row?;
                if bytes > BATCH_BYTES || !ids.insert(change.id.clone()) {
                    break;
                }
                bytes += change.xml.len();
                batch.push(Due { latest: self.agent.latest(db, &change.id)?, change, queued, attempts });
            }
            Ok(batch)
        })
    }

    /// When the next parked change is due.
    pub(super) fn next_due(&self) -> Result<Option<i64>, Failure> {
        let sql = "SELECT due FROM agent_aside WHERE agent = ? AND due IS NOT NULL ORDER BY due LIMIT 1";
        Ok(self.store.read(|db| db.first(sql, [self.agent.0]))?.map(|(due,)| due))
    }
}

impl Rows {
    pub(super) fn latest(self, db: &Connection, id: &str) -> rusqlite::Result<Option<Latest>> {
        let row = db.first(
            "SELECT time, deleted, hash, walk, page, met FROM agent_latest WHERE agent = ? AND id = ?",
            params![self.0, id],
        )?;
        Ok(row.map(|(time, deleted, hash, walk, page, met)| Latest {
            version: Version { time, deleted, hash },
            walk,
            page,
            met,
        }))
    }

    pub(super) fn meet(self, db: &Connection, id: &str, walk: i64) -> rusqlite::Result<()> {
        db.run("UPDATE agent_latest SET met = ? WHERE agent = ? AND id = ?", params![walk, self.0, id])
            .map(drop)
    }

    pub(super) fn enqueue(self, db: &Connection, change: &Change, by_time: bool) -> rusqlite::Result<()> {
        let (rank, tie) = if by_time { (change.version.time, change.version.deleted) } else { (0, false) };
        db.run("INSERT INTO agent_queue VALUES (NULL, ?, ?, ?, ?)", params![self.0, rank, tie, Json(change)])
            .map(drop)
    }

    pub(super) fn clear_queue(self, db: &Connection) -> rusqlite::Result<()> {
        db.run("DELETE FROM agent_queue WHERE agent = ?", [self.0]).map(drop)
    }

    pub(super) fn dequeue(self, db: &Connection, due: &Due) -> rusqlite::Result<()> {
        db.run("DELETE FROM agent_queue WHERE seq = ?", [due.queued]).map(drop)
    }

    /// Records that a change has had its turn. Whatever was set aside for its id is superseded.
    pub(super) fn settle(
        self,
        db: &Connection,
        due: &Due,
        setback: Option<&Setback>,
        walk: i64,
    ) -> rusqlite::Result<()> {
        let (change, Version { time, deleted, hash }) = (&due.change, due.change.version);
        if due.queued.is_some() {
            self.dequeue(db, due)?;
            let sql = "INSERT OR REPLACE INTO agent_latest VALUES (?, ?, ?, ?, ?, ?, ?, 0)";
            db.run(sql, params![self.0, change.id, time, deleted, hash, walk, change.page])?;
        }
        match setback {
            Some((error, when)) => {
                let sql = "INSERT OR REPLACE INTO agent_aside VALUES (?, ?, ?, ?, ?, ?)";
                db.run(sql, params![self.0, change.id, when, due.attempts + 1, Json(error), Json(change)])
            }
            None => db.run("DELETE FROM agent_aside WHERE agent = ? AND id = ?", params![self.0, change.id]),
        }
        .map(drop)
    }
}
