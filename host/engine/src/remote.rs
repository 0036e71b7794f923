//! What a driver on other machines needs: the plan as it was frozen, its tasks, and a way to keep
//! a store abreast of it, so that its runs are read and restarted as any other.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use sluicegate_plan::State;
use sluicegate_runtime::advanced::Data;
use sluicegate_runtime::{Digest, Failure, Report, Runtime};

pub use crate::runs::{Ended, Frozen, StepRow, Task, Update, Workplace};
pub use crate::store::only_run;
use crate::store::{Json, Lock, Queries, RunKey};
use crate::{Recorded, Store};

/// A driver that has runs carried out on other machines.
#[async_trait::async_trait]
pub trait Elsewhere: Send + Sync {
    /// Has the run driven, and keeps its record abreast until it ends or is suspended. `secrets` are
    /// its tenant's, each under a [`Seal`](crate::Seal).
    async fn drive(&self, run: Recorded, secrets: BTreeMap<String, String>) -> Report;

    /// Deletes all that it keeps of a run.
    async fn forget(&self, tenant: &str, run: &str) -> Result<(), Failure>;

    /// Ends a tenant's runs, and deletes all that it keeps of the tenant.
    async fn forget_tenant(&self, tenant: &str) -> Result<(), Failure>;
}

/// How far a run's record has followed its driver.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    /// The driver's name for the try.
    pub stint: String,
    /// How many of its updates have been recorded.
    pub updates: usize,
}

/// The record of a run that is driven elsewhere. The run counts as running while this is held.
pub struct Mirror {
    store: Store,
    key: RunKey,
    _lock: Option<Lock>,
}

#[doc(hidden)]
impl Store {
    /// Records that a try at a run began at `time`, from these steps.
    pub async fn import(&self, frozen: &Frozen, steps: Vec<StepRow>, time: i64) -> Result<Mirror, Failure> {
        let lock = self.lock(&Self::run_lock(&frozen.start.id)).await?;
        let key = self.begin(frozen, Vec::new(), steps, time, None).await?;
        Ok(Mirror { store: self.clone(), key, _lock: Some(lock) })
    }

    /// Stores what a frozen plan refers to by its digest.
    pub async fn keep_blob(&self, bytes: Bytes) -> Result<(), Failure> {
        self.write(move |db| crate::store::put_blob(db, Digest::of(&bytes), &bytes)).await
    }
}

impl Mirror {
    /// Records `updates` and the bookmark after them, all at once.
    pub async fn record(&self, updates: Vec<Update>, bookmark: Bookmark) -> Result<(), Failure> {
        let run = self.key.seq;
        let record = move |db: &rusqlite::Connection| {
            updates.iter().try_for_each(|update| update.save(db, run))?;
            db.run("UPDATE runs SET bookmark = ? WHERE seq = ?", params![Json(bookmark), run]).map(drop)
        };
        self.store.write(record).await
    }

    /// Replaces the steps with those that the driver began from, whose places may differ from ours.
    pub async fn rewind(&self, steps: Vec<StepRow>) -> Result<(), Failure> {
        let run = self.key.seq;
        let rewind = move |db: &rusqlite::Connection| {
            db.run("DELETE FROM steps WHERE run = ?", [run])?;
            Update { steps, ..Update::default() }.save(db, run)
        };
        self.store.write(rewind).await
    }

    /// Where a process that was interrupted had got to.
    pub fn bookmark(&self) -> Result<Option<Bookmark>, Failure> {
        let sql = "SELECT bookmark FROM runs WHERE seq = ? AND bookmark IS NOT NULL";
        Ok(self.store.read(|db| db.first(sql, [self.key.seq]))?.map(|(Json(bookmark),)| bookmark))
    }
}

/// A recorded run, as a driver on other machines takes it over.
pub struct Handover<'a> {
    /// The store that it is recorded in, as its tenant sees it.
    pub store: &'a Store,
    /// Its tenant's runtime.
    pub runtime: &'a Runtime,
    /// Its plan.
    pub frozen: &'a Frozen,
    /// The state to begin from.
    pub state: &'a State,
    /// That state as rows.
    pub steps: Vec<StepRow>,
    /// Its record.
    pub mirror: Mirror,
    /// Its input, where it was stored here.
    pub input: Data<'static>,
}

#[doc(hidden)]
impl Recorded {
    /// What it takes to drive it elsewhere.
    pub fn handover(&self) -> Handover<'_> {
        let (store, frozen, state) = (&self.engine.store, &self.frozen, &self.state);
        let plan = sluicegate_plan::Plan::new(self.workflow(), frozen.start.clone());
        Handover {
            store,
            runtime: &self.engine.runtime,
            frozen,
            state,
            steps: StepRow::all(&plan, state),
            mirror: Mirror { store: store.clone(), key: self.key.clone(), _lock: None },
            input: store.input(&self.key.id),
        }
    }

    /// Has its handle show these reports of the steps that are running elsewhere.
    pub fn show_running(&self, reports: HashMap<String, Report>) {
        *self.handle.0.elsewhere.lock() = reports;
    }
}
