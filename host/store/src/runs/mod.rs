//! Recorded runs.
//!
//! A run's row holds its [`FrozenPlan`] and how its latest start or restart went. Each step has a row with
//! the reducer's record of it, and each attempt at a pipeline a row with its report. A driver changes
//! these only through an [`Update`], so what is on disk is always a state that the reducer was in.
//! Reports are put together from the same rows, whichever driver wrote them.

mod frozen;
mod history;
mod inputs;
mod prune;
mod record;
mod report;
mod requests;
mod start;
#[cfg(test)]
mod tests;
mod update;

use rusqlite::params;
use sluicegate_runtime::{Code, Failure};

pub use self::frozen::FrozenPlan;
pub use self::history::{Attempt, History, RunAttempt, RunFilter, RunSummary, StoredLine};
pub use self::inputs::RunStash;
pub use self::prune::{Retention, RunKind};
pub use self::record::{Bookmark, RunRecord, SavedRun};
pub use self::report::Detail;
pub use self::requests::UnfinishedRun;
pub use self::start::RunStart;
pub use self::update::{EndedAttempt, StepRow, Update};
use crate::Store;
use crate::sql::Queries;

/// The runs of one owner, as a driver or a server works with them.
#[derive(Clone, Copy)]
pub struct Runs<'a> {
    store: &'a Store,
}

impl<'a> Runs<'a> {
    /// The runs of the owner of `store`.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// The run whose id is, or begins with, `id`.
    pub fn find(&self, id: &str) -> Result<RunRecord, Failure> {
        // The `+` keeps SQLite from scanning the tenant's runs in place of a range of ids.
        let sql = "SELECT seq, id FROM runs WHERE id >= ?1 AND id < ?1 || '~' AND +tenant = ?2 LIMIT 2";
        let matches = self.store.read(|db| db.rows(sql, params![id.to_lowercase(), self.store.owner()]))?;
        let (seq, id) = only_match(id, matches)?;
        Ok(RunRecord::new(self.store, seq, id))
    }
}

/// The one run among `matches`, which are those whose ids begin with `start`.
pub fn only_match<T>(start: &str, mut matches: Vec<T>) -> Result<T, Failure> {
    if matches.len() > 1 {
        return Err(Failure::of(Code::AmbiguousRun, format!("several runs begin with `{start}`")));
    }
    matches.pop().filter(|_| !start.is_empty()).ok_or_else(|| unknown_run(start))
}

fn unknown_run(id: &str) -> Failure {
    Failure::of(Code::UnknownRun, format!("there is no run `{id}`"))
}
