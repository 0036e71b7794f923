//! The rows of one run, as its driver writes and reads them.

use std::collections::HashMap;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use sluicegate_plan::{Record, StopMode};
use sluicegate_runtime::{Code, Failure, RunStatus};

use super::{FrozenPlan, Runs, StepRow, StoredLine, Update};
use crate::sql::{Json, Queries};
use crate::time::now;
use crate::{Lock, LockName, Store};

/// The rows of one run. Only the holder of the run's [lock](LockName::Run) changes them.
#[derive(Clone)]
pub struct RunRecord {
    pub(super) store: Store,
    /// The key of its rows, which is shorter than its id.
    pub(super) seq: i64,
    id: String,
}

/// What a restart begins from.
pub struct SavedRun {
    /// As its row has it, where `running` means that it was interrupted.
    pub status: RunStatus,
    /// A call that failed has none.
    pub frozen: Option<FrozenPlan>,
    /// The record of each step, by the step's name.
    pub steps: HashMap<String, Record>,
}

/// How far a run's record has followed a driver on other machines. It is stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The driver's name for this start or restart of the run.
    #[serde(rename = "stint")]
    pub attempt: String,
    /// How many of its updates have been recorded.
    pub updates: usize,
}

impl RunRecord {
    pub(super) fn new(store: &Store, seq: i64, id: String) -> Self {
        Self { store: store.clone(), seq, id }
    }

    /// The run's whole id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The store that it is in, as its owner sees it.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(super) fn is_driven(&self) -> bool {
        Lock::is_held(&self.store, LockName::Run(&self.id))
    }

    /// Records one turn of a driver in this process, with the time of its commit.
    pub async fn update(&self, update: Update) -> Result<(), Failure> {
        let run = self.seq;
        self.store.write(move |db| Update { time: now(), ..update }.save(db, run)).await
    }

    /// Records a log line. It is on disk by the time that its step's end is, but nothing waits for it alone.
    pub fn log(&self, line: StoredLine) {
        let run = self.seq;
        self.store.write_behind(move |db| line.save(db, run));
    }

    /// Ends a run that cannot go on, so that it waits for a restart.
    pub async fn give_up(&self, failure: Failure) -> Result<(), Failure> {
        self.update(Update { end: Some((RunStatus::Failed, Some(failure))), ..Update::default() }).await
    }

    /// What a restart begins from.
    pub fn load(&self) -> Result<SavedRun, Failure> {
        self.store.read(|db| {
            let sql = "SELECT status, frozen FROM runs WHERE seq = ?";
            let (Json(status), Json(frozen)) = db.query_row(sql, [self.seq], |row| row.try_into())?;
            let steps = db.rows("SELECT name, record FROM steps WHERE run = ?", [self.seq])?;
            let steps = steps.into_iter().map(|(name, Json(record))| (name, record)).collect();
            Ok(SavedRun { status, frozen, steps })
        })
    }

    /// The stop that some process has asked for, if any has.
    pub fn requested_stop(&self) -> Result<Option<StopMode>, Failure> {
        let sql = "SELECT stop_now FROM runs WHERE seq = ? AND stop_now IS NOT NULL";
        Ok(self.store.read(|db| db.optional_value::<bool>(sql, [self.seq]))?.map(StopMode::from))
    }

    /// Records the turns of a driver on other machines, and the bookmark after them, all at once.
    pub async fn follow(&self, updates: Vec<Update>, bookmark: Bookmark) -> Result<(), Failure> {
        let run = self.seq;
        self.store
            .write(move |db| {
                for update in &updates {
                    update.save(db, run)?;
                }
                db.run("UPDATE runs SET bookmark = ? WHERE seq = ?", params![Json(bookmark), run])?;
                Ok(())
            })
            .await
    }

    /// How far an earlier process had followed the run, before it was interrupted.
    pub fn bookmark(&self) -> Result<Option<Bookmark>, Failure> {
        let sql = "SELECT bookmark FROM runs WHERE seq = ? AND bookmark IS NOT NULL";
        Ok(self.store.read(|db| db.optional_value(sql, [self.seq]))?.map(Json::into_inner))
    }

    /// Replaces the steps with those that a driver on other machines began from.
    pub async fn rewind(&self, steps: Vec<StepRow>) -> Result<(), Failure> {
        let run = self.seq;
        self.store.write(move |db| StepRow::replace_all(db, run, &steps)).await
    }
}

impl Store {
    /// Asks whichever process drives a run to stop it, and returns the run's whole id.
    pub async fn request_stop(&self, id: &str, mode: impl Into<StopMode>) -> Result<String, Failure> {
        let run = Runs::of(self).find(id)?;
        let not_running = || Failure::of(Code::NotRunning, format!("the run {} is not running", run.id));
        if !run.is_driven() {
            return Err(not_running());
        }
        let is_now = mode.into() == StopMode::Now;
        let seq = run.seq;
        let sql = "UPDATE runs SET stop_now = max(coalesce(stop_now, 0), ?) WHERE seq = ? AND status = ?";
        match self.write(move |db| db.run(sql, params![is_now, seq, Json(RunStatus::Running)])).await? {
            0 => Err(not_running()),
            _ => Ok(run.id),
        }
    }
}
