//! Recorded runs of plans, and change-log agents, on an embedded SQLite store that needs no set-up.
//!
//! ```no_run
//! use sluicegate_engine::{Engine, Store};
//! use sluicegate_runtime::{Runtime, Variables, Workflow};
//!
//! # #[tokio::main] async fn main() -> Result<(), sluicegate_runtime::Failure> {
//! let engine = Engine::new(Runtime::new()?, Store::open(Store::usual_folder()?)?);
//! let run = engine.start(Workflow::read("nightly.yaml")?, Variables::new(), tokio::io::empty()).await?;
//! let report = run.drive().await;
//! # Ok(()) }
//! ```
//!
//! Runs are driven in this process, unless the engine is given another [`driver`].

mod agents;
pub mod driver;
mod runs;

use std::sync::Arc;

pub use agents::AgentOptions;
pub use runs::{Recorded, RestartOptions, RunHandle, Submission};
pub use sluicegate_plan::StopMode;
use sluicegate_runtime::Runtime;
pub use sluicegate_store::agents::{AgentStatus, FailedEntry};
pub use sluicegate_store::runs::{Attempt, History, RunAttempt, RunFilter, RunSummary, StoredLine};
pub use sluicegate_store::{Owner, Store};

use crate::driver::{Driver, Embedded};

/// A runtime and a store, together. Cloning it is cheap.
#[derive(Clone)]
pub struct Engine {
    runtime: Runtime,
    store: Store,
    driver: Arc<dyn Driver>,
}

impl Engine {
    /// An engine that runs on `runtime` and records in `store`.
    pub fn new(runtime: Runtime, store: Store) -> Self {
        Self { runtime, store, driver: Arc::new(Embedded) }
    }

    /// The same engine, whose runs are carried out by `driver`.
    #[must_use]
    pub fn with_driver(self, driver: Arc<dyn Driver>) -> Self {
        Self { driver, ..self }
    }

    /// The runtime that it checks workflows on, and that runs them unless the driver is elsewhere.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// The store, for lists of runs, their reports and their logs.
    pub fn store(&self) -> &Store {
        &self.store
    }
}
