//! Looking at an agent, and what an operator can do about the entries that failed.

use jiff::Timestamp;
use rusqlite::params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Failure};

use super::change::Change;
use super::ledger::Rows;
use super::position::Position;
use crate::Store;
use crate::store::{Json, Queries, timestamp};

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
        let (time, deleted) = (change.version.timestamp(), change.version.deleted);
        Self { id: change.id, time, deleted, attempts, due: due.map(timestamp), error, xml: change.xml }
    }
}

impl Store {
    /// The names of the agents that have run.
    pub fn agents(&self) -> Result<Vec<String>, Failure> {
        let names = self
            .read(|db| db.all("SELECT name FROM agents WHERE tenant = ? ORDER BY name", [self.tenant()]))?;
        Ok(names.into_iter().map(|(name,)| name).collect())
    }

    /// How an agent is doing, with up to `limit` each of its parked and failed entries.
    pub fn agent_status(&self, name: &str, limit: u32) -> Result<AgentStatus, Failure> {
        let (ledger, position) = self.ledger(name)?;
        let count = |sql: &str| {
            self.read(|db| db.query_row(sql, [ledger.agent.0], |row| row.get::<_, i64>(0)))
                .map(|count| count as u64)
        };
        let aside = |parked: bool| {
            let sql = "SELECT change, error, attempts, due FROM agent_aside WHERE agent = ? AND (due IS NOT NULL) = ? ORDER BY due, rowid LIMIT ?";
            let rows = self.read(|db| db.all(sql, params![ledger.agent.0, parked, limit]))?;
            Ok::<_, Failure>(
                rows.into_iter()
                    .map(|(Json(change), Json(error), attempts, due)| {
                        FailedEntry::new(change, error, attempts, due)
                    })
                    .collect(),
            )
        };
        let oldest = ledger.queued()?.first().map(|due| due.change.version.timestamp());
        let blocked = ledger
            .blocked(&position)?
            .map(|(due, error)| FailedEntry::new(due.change, error, due.attempts + 1, None));
        let (last_id, position_time) = position.last.unzip();
        Ok(AgentStatus {
            name: name.to_owned(),
            feed: position.feed,
            running: self.is_locked(&self.agent_lock(name)),
            position: last_id,
            position_time,
            delivered: position.delivered,
            waiting: count("SELECT count(*) FROM agent_queue WHERE agent = ?")?,
            lag_seconds: oldest
                .map_or(0, |oldest| Timestamp::now().duration_since(oldest).as_secs().max(0) as u64),
            polled: position.polled,
            feed_error: position.feed_error,
            blocked,
            parked_count: count("SELECT count(due) FROM agent_aside WHERE agent = ?")?,
            failed_count: count("SELECT count(*) FROM agent_aside WHERE agent = ? AND due IS NULL")?,
            parked: aside(true)?,
            failed: aside(false)?,
        })
    }

    /// Makes the failed and parked entries with these ids due, or all of them if no id is given.
    /// The daemon delivers them after its next poll. It returns how many there were.
    pub async fn retry_entries(&self, name: &str, ids: &[String]) -> Result<usize, Failure> {
        let (agent, ids) = (self.ledger(name)?.0.agent.0, ids.to_vec());
        for id in &ids {
            let sql = "SELECT 1 FROM agent_aside WHERE agent = ? AND id = ?";
            let missing = || {
                Failure::of(
                    Code::UnknownEntry,
                    format!("no entry `{id}` has failed, or a newer change has superseded it"),
                )
            };
            self.read(|db| db.first::<(i64,)>(sql, params![agent, id]))?.ok_or_else(missing)?;
        }
        let sql = "UPDATE agent_aside SET due = 0 WHERE agent = ?1 AND (?2 = '[]' OR id IN (SELECT value FROM json_each(?2)))";
        self.write(move |db| db.run(sql, params![agent, Json(ids)])).await
    }

    /// Forgets an agent that is not running, with its position and its entries.
    pub async fn forget_agent(&self, name: &str) -> Result<(), Failure> {
        let (_lock, tenant, name) = (self.lock_agent(name)?, self.tenant(), name.to_owned());
        self.write(move |db| {
            let sql = "DELETE FROM agents WHERE tenant = ? AND name = ? RETURNING seq";
            let Some((agent,)) = db.first::<(i64,)>(sql, params![tenant, name])? else { return Ok(()) };
            ["agent_queue", "agent_latest", "agent_aside"].iter().try_for_each(|table| {
                db.run(&format!("DELETE FROM {table} WHERE agent = ?"), [agent]).map(drop)
            })
        })
        .await
    }

    /// Sets aside the entry that stopped the daemon, as one that failed for good, and gives its id.
    pub async fn skip_entry(&self, name: &str) -> Result<String, Failure> {
        let _lock = self.lock_agent(name)?;
        let (ledger, mut position) = self.ledger(name)?;
        let (due, error) = ledger
            .blocked(&position)?
            .ok_or_else(|| Failure::of(Code::NotBlocked, "no entry has stopped this agent"))?;
        let skip = move |db: &_, agent: Rows, position: &mut Position| {
            position.blocked = None;
            agent.settle(db, &due, Some(&(error, None)), position.walks).map(|()| due.change.id)
        };
        ledger.commit(&mut position, skip).await
    }
}
