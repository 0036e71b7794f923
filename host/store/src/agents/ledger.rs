//! One agent's part of the store, as its daemon works with it.

use std::collections::HashSet;

use rusqlite::{Params, params};
use sluicegate_runtime::{Code, Failure};

use super::{AgentRows, Change, Latest, Position};
use crate::sql::{Json, Queries};
use crate::{Lock, LockName, QueryError, Store};

/// The most that is delivered between two commits, and so the most that a crash delivers again.
const BATCH_CHANGES: usize = 256;
const BATCH_BYTES: usize = 8 << 20;

/// One agent's part of the store.
#[derive(Clone)]
pub struct Ledger {
    pub(super) store: Store,
    /// The key of the agent's rows.
    pub(super) agent: i64,
}

/// A change whose turn has come.
pub struct DueChange {
    /// The change itself.
    pub change: Change,
    /// How often it has been tried before.
    pub attempts: u32,
    /// The newest change of its id that has had its turn.
    pub latest: Option<Latest>,
    pub(super) queue_row: Option<i64>,
}

impl DueChange {
    /// Whether it comes from the queue, and not from among those that were set aside.
    pub fn is_queued(&self) -> bool {
        self.queue_row.is_some()
    }
}

impl Ledger {
    /// Takes the lock that whoever changes the agent's position must hold.
    pub fn lock(store: &Store, name: &str) -> Result<Lock, Failure> {
        Lock::try_take(store, LockName::Agent(name))?.ok_or_else(|| {
            Failure::of(Code::AlreadyRunning, format!("a daemon is already driving the agent `{name}`"))
        })
    }

    /// The ledger and the position of an agent, which are made if it has never run.
    pub async fn open(store: &Store, name: &str) -> Result<(Self, Position), Failure> {
        let row = (store.owner().clone(), name.to_owned());
        let sql = "INSERT OR IGNORE INTO agents (tenant, name, position) VALUES (?, ?, '{}')";
        store.write(|db| db.run(sql, row)).await?;
        Self::find(store, name)
    }

    pub(super) fn find(store: &Store, name: &str) -> Result<(Self, Position), Failure> {
        let sql = "SELECT seq, position FROM agents WHERE tenant = ? AND name = ?";
        match store.read(|db| db.row(sql, params![store.owner(), name]))? {
            Some((agent, Json(position))) => Ok((Self { store: store.clone(), agent }, position)),
            None => Err(Failure::of(Code::UnknownAgent, format!("the agent `{name}` has never run"))),
        }
    }

    /// Changes rows and the position together. `position` moves only once both are on disk.
    pub async fn commit<T: Send + 'static>(
        &self,
        position: &mut Position,
        change: impl FnOnce(&AgentRows<'_>, &mut Position) -> Result<T, QueryError> + Send + 'static,
    ) -> Result<T, Failure> {
        let agent = self.agent;
        let mut moved = position.clone();
        let written = self.store.write(move |db| {
            let answer = change(&AgentRows { db, agent }, &mut moved).map_err(|QueryError(error)| error)?;
            db.run("UPDATE agents SET position = ? WHERE seq = ?", params![Json(&moved), agent])?;
            Ok((answer, moved))
        });
        let (answer, moved) = written.await?;
        *position = moved;
        Ok(answer)
    }

    /// The next batch of the queue.
    pub fn queued(&self) -> Result<Vec<DueChange>, Failure> {
        let sql = "SELECT change, seq, 0 FROM agent_queue WHERE agent = ? ORDER BY rank, tie, seq DESC";
        self.batch(sql, [self.agent])
    }

    /// The next batch of the parked changes that were due before `time`.
    pub fn parked(&self, time: i64) -> Result<Vec<DueChange>, Failure> {
        let sql = "SELECT change, NULL, attempts FROM agent_aside WHERE agent = ? AND due < ? ORDER BY due";
        self.batch(sql, [self.agent, time])
    }

    /// When the next parked change is due.
    pub fn next_due(&self) -> Result<Option<i64>, Failure> {
        let sql = "SELECT due FROM agent_aside WHERE agent = ? AND due IS NOT NULL ORDER BY due LIMIT 1";
        self.store.read(|db| db.optional_value(sql, [self.agent]))
    }

    /// The change that stopped the daemon, and why it did. It heads the queue, or it was parked.
    pub(super) fn blocked(&self, position: &Position) -> Result<Option<(DueChange, Failure)>, Failure> {
        let Some((id, error)) = &position.blocked else { return Ok(None) };
        let head = self.queued()?.into_iter().next();
        let due = match head {
            Some(head) if head.change.id == *id && position.walk.is_none() => Some(head),
            _ => {
                let sql = "SELECT change, NULL, attempts FROM agent_aside WHERE agent = ? AND id = ?";
                self.batch(sql, params![self.agent, id])?.pop()
            }
        };
        Ok(due.map(|due| (due, error.clone())))
    }

    /// No id is in a batch twice, so a crash never delivers an older change after a newer one.
    fn batch(&self, sql: &str, parameters: impl Params) -> Result<Vec<DueChange>, Failure> {
        self.store.read(|db| {
            let rows = AgentRows { db, agent: self.agent };
            let mut batch = Vec::new();
            let mut ids = HashSet::new();
            let mut bytes = 0;
            for row in
                db.prepare_cached(sql)?.query_map(parameters, |row| row.try_into())?.take(BATCH_CHANGES)
            {
                let (Json::<Change>(change), queue_row, attempts) = row?;
                if bytes > BATCH_BYTES || !ids.insert(change.id.clone()) {
                    break;
                }
                bytes += change.xml.len();
                let latest = rows.latest(&change.id).map_err(|QueryError(error)| error)?;
                batch.push(DueChange { change, attempts, latest, queue_row });
            }
            Ok(batch)
        })
    }
}
