//! What passes through Temporal or is kept in the shared store, and where it is kept.
//!
//! All of it is JSON that outlives a process, so a field that is added needs a default.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use sluicegate_engine::driver::Task;
use sluicegate_plan::{Outcome, State, StepId, StopMode};
use sluicegate_runtime::{Policy, Report};
use sluicegate_store::Owner;
use sluicegate_store::runs::{FrozenPlan, StepRow, StoredLine, Update};

/// The folder of an owner's runs and components.
pub(crate) fn home(owner: &Owner) -> String {
    match owner {
        Owner::Local => "own".to_owned(),
        Owner::Tenant(id) => format!("tenants/{id}"),
    }
}

/// A run. Its id is that of its Temporal workflow too.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RunRef {
    #[serde(rename = "tenant")]
    pub(crate) owner: Owner,
    pub(crate) id: String,
}

impl RunRef {
    pub(crate) fn blobs(&self) -> String {
        home(&self.owner) + "/blobs"
    }

    /// Its line of the list of runs.
    pub(crate) fn summary(&self) -> String {
        format!("{}/index/{}", home(&self.owner), self.id)
    }

    /// What `store-put` has kept, for all of its tenant's runs.
    pub(crate) fn stashes(&self) -> String {
        home(&self.owner) + "/stash"
    }

    pub(crate) fn stash(&self) -> String {
        format!("{}/{}", self.stashes(), self.id)
    }

    /// Something else of its own.
    pub(crate) fn path(&self, rest: &str) -> String {
        format!("{}/runs/{}/{rest}", home(&self.owner), self.id)
    }
}

/// A start or a restart of a run.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct StintRef {
    pub(crate) run: RunRef,
    /// Later ones sort later.
    pub(crate) name: String,
}

impl StintRef {
    pub(crate) fn path(&self) -> String {
        self.run.path(&format!("stints/{}", self.name))
    }

    /// The folder of its updates, in files that are named for the number of their first.
    pub(crate) fn journal(&self) -> String {
        self.run.path(&format!("journal/{}", self.name))
    }
}

/// How a stint began.
#[derive(Serialize, Deserialize)]
pub(crate) struct Stint {
    pub(crate) frozen: FrozenPlan,
    pub(crate) steps: Vec<StepRow>,
    pub(crate) started: i64,
    /// A tenant's.
    pub(crate) policy: Option<Policy>,
    /// A tenant's, each under the server's seal.
    pub(crate) secrets: BTreeMap<String, String>,
    /// Whether the file is one pipeline whose output goes to the store, and not into the report.
    pub(crate) streams_output: bool,
}

/// A payload that the codec moves to the shared store if it is large. It finds the first field by its text.
#[derive(Serialize, Deserialize)]
pub(crate) struct Parcel<T> {
    /// The folder that it goes to, and the size past which it does.
    sluicegate: (String, usize),
    pub(crate) value: T,
}

impl<T> Parcel<T> {
    pub(crate) fn new(run: &RunRef, value: T) -> Self {
        Self { sluicegate: (run.path("payloads"), 16 << 10), value }
    }

    /// For what is sent a thousand at a time, in one message of at most 4 MB.
    pub(crate) fn small(run: &RunRef, value: T) -> Self {
        Self { sluicegate: (run.path("payloads"), 3 << 10), value }
    }
}

/// All that the workflow knows, as it is given at the start and carried from one history to the next.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Carried {
    pub(crate) stint: StintRef,
    pub(crate) frozen: FrozenPlan,
    pub(crate) text: String,
    pub(crate) state: State,
    /// How many of its steps may be with workers at once.
    pub(crate) width: usize,
    pub(crate) has_begun: bool,
    /// How many updates are in the journal in the shared store.
    pub(crate) archived: usize,
    /// Steps whose pipelines are due, each with whether its last attempt was lost.
    pub(crate) due: VecDeque<(StepId, bool)>,
    /// When each timer fires, in milliseconds since 1970.
    pub(crate) timers: BTreeMap<StepId, i64>,
    /// The stop that has been asked for, and whether the reducer has been told of it.
    pub(crate) stop: Option<StopMode>,
    pub(crate) told_stop: Option<StopMode>,
}

/// Consecutive updates of a stint.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Updates {
    pub(crate) first: usize,
    pub(crate) updates: Vec<Update>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) stint: StintRef,
    pub(crate) task: Task,
    /// Whether the attempt before may have ended without Temporal having heard of it.
    pub(crate) follows_loss: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Performed {
    pub(crate) outcome: Outcome,
    pub(crate) report: Report,
    pub(crate) logs: Vec<StoredLine>,
}
