//! Looking at an agent, and what an operator can do about the entries that failed.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Failure};

use super::{AgentRows, Change, Ledger, Position, Setback};
use crate::sql::{Json, Queries};
use crate::time::timestamp;
use crate::{Lock, LockName, Store};

// One agent's rows of each kind, as the part of a query that comes after `FROM`.
const QUEUED: &str = "agent_queue WHERE agent = ?";
const PARKED: &str = "agent_aside WHERE agent = ? AND due IS NOT NULL";
const FAILED: &str = "agent_aside WHERE agent = ? AND due IS NULL";

/// How an agent is doing.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AgentStatus {
    /// Its `name`, or else the path of its file.
    pub name: String,
    /// Its feed.
    pub feed: String,
    /// Whether a daemon is driving it.
    pub running: bool,
    /// The id of the last change that had its turn.
    pub position: Option<String>,
    /// The time of that change.
    #[schemars(with = "Option<String>")]
    pub position_time: Option<Timestamp>,
    /// How many changes have been delivered with success.
    pub delivered: u64,
    /// How many have been read and are waiting for their turn.
    pub waiting: u64,
    /// The age of the oldest of those, or 0.
    pub lag_seconds: u64,
    /// When the feed last answered.
    #[schemars(with = "Option<String>")]
    pub polled: Option<Timestamp>,
    /// Why the feed has not answered since.
    pub feed_error: Option<Failure>,
    /// The entry that stopped the daemon.
    pub blocked: Option<FailedEntry>,
    /// How many entries are parked.
    pub parked_count: u64,
    /// How many entries failed for good.
    pub failed_count: u64,
    /// The first of those that are parked.
    pub parked: Vec<FailedEntry>,
    /// The first of those that failed for good.
    pub failed: Vec<FailedEntry>,
}

/// An entry or a tombstone that could not be consumed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct FailedEntry {
    /// Its id.
    pub id: String,
    /// Its time.
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Whether it is a tombstone.
    pub deleted: bool,
    /// How often it has been tried.
    pub attempts: u32,
    /// When it is tried next, if it is parked.
    #[schemars(with = "Option<String>")]
    pub due: Option<Timestamp>,
    /// What went wrong the last time.
    pub error: Failure,
    /// The element.
    pub xml: String,
}

impl FailedEntry {
    fn new(change: Change, error: Failure, attempts: u32, due: Option<i64>) -> Self {
        Self {
            id: change.id,
            time: change.version.timestamp(),
            deleted: change.version.deleted,
            attempts,
            due: due.map(timestamp),
            error,
            xml: change.xml,
        }
    }
}

impl Ledger {
    fn count(&self, rows: &str) -> Result<u64, Failure> {
        let count: i64 =
            self.store.read(|db| db.value(&format!("SELECT count(*) FROM {rows}"), [self.agent]))?;
        Ok(count as u64)
    }

    fn set_aside(&self, rows: &str, limit: u32) -> Result<Vec<FailedEntry>, Failure> {
        let sql = format!("SELECT change, error, attempts, due FROM {rows} ORDER BY due, rowid LIMIT ?");
        let found = self.store.read(|db| db.rows(&sql, params![self.agent, limit]))?;
        let entry =
            |(Json(change), Json(error), attempts, due)| FailedEntry::new(change, error, attempts, due);
        Ok(found.into_iter().map(entry).collect())
    }
}

impl Store {
    /// The names of the agents that have run.
    pub fn agents(&self) -> Result<Vec<String>, Failure> {
        self.read(|db| db.column("SELECT name FROM agents WHERE tenant = ? ORDER BY name", [self.owner()]))
    }

    /// How an agent is doing, with up to `limit` each of its parked and failed entries.
    pub fn agent_status(&self, name: &str, limit: u32) -> Result<AgentStatus, Failure> {
        let (ledger, position) = Ledger::find(self, name)?;
        let lag = match ledger.queued()?.first() {
            Some(oldest) => Timestamp::now().duration_since(oldest.change.version.timestamp()).as_secs(),
            None => 0,
        };
        let blocked = ledger.blocked(&position)?;
        let (last_id, last_time) = position.last.unzip();
        Ok(AgentStatus {
            name: name.to_owned(),
            feed: position.feed,
            running: Lock::is_held(self, LockName::Agent(name)),
            position: last_id,
            position_time: last_time,
            delivered: position.delivered,
            waiting: ledger.count(QUEUED)?,
            lag_seconds: lag.max(0) as u64,
            polled: position.polled,
            feed_error: position.feed_error,
            blocked: blocked.map(|(due, error)| FailedEntry::new(due.change, error, due.attempts + 1, None)),
            parked_count: ledger.count(PARKED)?,
            failed_count: ledger.count(FAILED)?,
            parked: ledger.set_aside(PARKED, limit)?,
            failed: ledger.set_aside(FAILED, limit)?,
        })
    }

    /// Makes the failed and parked entries with these ids due, or all of them if no id is given.
    /// The daemon delivers them after its next poll. It returns how many there were.
    pub async fn retry_entries(&self, name: &str, ids: &[String]) -> Result<usize, Failure> {
        let (Ledger { agent, .. }, _) = Ledger::find(self, name)?;
        for id in ids {
            let sql = "SELECT 1 FROM agent_aside WHERE agent = ? AND id = ?";
            if !self.read(|db| db.exists(sql, params![agent, id]))? {
                let message = format!("no entry `{id}` has failed, or a newer change has superseded it");
                return Err(Failure::of(Code::UnknownEntry, message));
            }
        }
        let sql = "UPDATE agent_aside SET due = 0
            WHERE agent = ?1 AND (?2 = '[]' OR id IN (SELECT value FROM json_each(?2)))";
        let ids = Json(ids.to_vec());
        self.write(move |db| db.run(sql, params![agent, ids])).await
    }

    /// Sets aside the entry that stopped the daemon, as one that failed for good, and gives its id.
    pub async fn skip_entry(&self, name: &str) -> Result<String, Failure> {
        let _lock = Ledger::lock(self, name)?;
        let (ledger, mut position) = Ledger::find(self, name)?;
        let Some((due, error)) = ledger.blocked(&position)? else {
            return Err(Failure::of(Code::NotBlocked, "no entry has stopped this agent"));
        };
        let skip = move |rows: &AgentRows<'_>, position: &mut Position| {
            position.blocked = None;
            rows.settle(&due, Some(&Setback { error, due: None }), position.walks)?;
            Ok(due.change.id)
        };
        ledger.commit(&mut position, skip).await
    }

    /// Forgets an agent that is not running, with its position and its entries.
    pub async fn forget_agent(&self, name: &str) -> Result<(), Failure> {
        let _lock = Ledger::lock(self, name)?;
        let key = (self.owner().clone(), name.to_owned());
        let forget = |db: &Connection| {
            let sql = "DELETE FROM agents WHERE tenant = ? AND name = ? RETURNING seq";
            let Some(agent) = db.optional_value::<i64>(sql, key)? else { return Ok(()) };
            for table in ["agent_queue", "agent_latest", "agent_aside"] {
                db.run(&format!("DELETE FROM {table} WHERE agent = ?"), [agent])?;
            }
            Ok(())
        };
        self.write(forget).await
    }
}
