//! The statements on one agent's rows, for use inside a [commit](super::Ledger::commit).

use rusqlite::{Connection, params};
use sluicegate_runtime::Failure;

use super::{Change, DueChange, Version};
use crate::QueryError;
use crate::sql::{Json, Queries};

/// One agent's rows, inside a transaction.
pub struct AgentRows<'a> {
    pub(super) db: &'a Connection,
    pub(super) agent: i64,
}

/// The newest change of an id that has had its turn.
pub struct Latest {
    /// Which change it was.
    pub version: Version,
    /// The number of the walk that read it.
    pub walk: i64,
    /// The page of that walk that it was on.
    pub page: u32,
    /// The number of the last walk that came across it again, or 0.
    pub met_by_walk: i64,
}

/// Why a change is set aside.
pub struct Setback {
    /// What the consumer said.
    pub error: Failure,
    /// When it is due again, if it is parked. Otherwise it has failed for good.
    pub due: Option<i64>,
}

/// The order in which queued changes are delivered.
#[derive(Clone, Copy, PartialEq)]
pub enum QueueOrder {
    /// The oldest goes first, and an entry goes before a tombstone of the same time.
    ByTime,
    /// The one that the feed lists last goes first, whatever its time.
    AsListed,
}

impl AgentRows<'_> {
    /// The newest change of `id` that has had its turn.
    pub fn latest(&self, id: &str) -> Result<Option<Latest>, QueryError> {
        let sql = "SELECT time, deleted, hash, walk, page, met FROM agent_latest WHERE agent = ? AND id = ?";
        let Some((time, deleted, hash, walk, page, met_by_walk)) =
            self.db.row(sql, params![self.agent, id])?
        else {
            return Ok(None);
        };
        Ok(Some(Latest { version: Version { time, deleted, hash }, walk, page, met_by_walk }))
    }

    /// Notes that a walk has come across the latest change of `id` again.
    pub fn note_met(&self, id: &str, walk: i64) -> Result<(), QueryError> {
        self.db.run(
            "UPDATE agent_latest SET met = ? WHERE agent = ? AND id = ?",
            params![walk, self.agent, id],
        )?;
        Ok(())
    }

    /// Adds a change to the queue.
    pub fn enqueue(&self, change: &Change, order: QueueOrder) -> Result<(), QueryError> {
        let (rank, tie) = match order {
            QueueOrder::ByTime => (change.version.time, change.version.deleted),
            QueueOrder::AsListed => (0, false),
        };
        let sql = "INSERT INTO agent_queue VALUES (NULL, ?, ?, ?, ?)";
        self.db.run(sql, params![self.agent, rank, tie, Json(change)])?;
        Ok(())
    }

    /// Empties the queue.
    pub fn clear_queue(&self) -> Result<(), QueryError> {
        self.db.run("DELETE FROM agent_queue WHERE agent = ?", [self.agent])?;
        Ok(())
    }

    /// Takes a change out of the queue, and leaves no trace of it.
    pub fn dequeue(&self, due: &DueChange) -> Result<(), QueryError> {
        self.db.run("DELETE FROM agent_queue WHERE seq = ?", [due.queue_row])?;
        Ok(())
    }

    /// Records that a change has had its turn. Whatever was set aside for its id is superseded.
    pub fn settle(&self, due: &DueChange, setback: Option<&Setback>, walk: i64) -> Result<(), QueryError> {
        let change = &due.change;
        if due.is_queued() {
            self.dequeue(due)?;
            let Version { time, deleted, hash } = change.version;
            let sql = "INSERT OR REPLACE INTO agent_latest VALUES (?, ?, ?, ?, ?, ?, ?, 0)";
            self.db.run(sql, params![self.agent, change.id, time, deleted, hash, walk, change.page])?;
        }
        if let Some(setback) = setback {
            let sql = "INSERT OR REPLACE INTO agent_aside VALUES (?, ?, ?, ?, ?, ?)";
            let attempts = due.attempts + 1;
            self.db.run(
                sql,
                params![self.agent, change.id, setback.due, attempts, Json(&setback.error), Json(change)],
            )?;
        } else {
            self.db
                .run("DELETE FROM agent_aside WHERE agent = ? AND id = ?", params![self.agent, change.id])?;
        }
        Ok(())
    }
}
