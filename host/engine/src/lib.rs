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

mod agents;
#[doc(hidden)]
pub mod remote;
mod runs;
mod seal;
mod store;

pub use agents::{AgentOptions, AgentStatus, FailedEntry};
pub use runs::{Recorded, RestartOptions, RunHandle, Submission};
use sluicegate_runtime::Runtime;
pub use store::{Attempt, History, RunFilter, RunSummary, Store, StoredLine, Try};
// What is hidden is for the server and the Temporal driver, and changes with them.
#[doc(hidden)]
pub use {
    seal::{Seal, random_bytes},
    store::{Lock, Old, sql},
};

/// A runtime and a store, together. Cloning it is cheap.
#[derive(Clone)]
pub struct Engine {
    runtime: Runtime,
    store: Store,
}

impl Engine {
    /// An engine that runs on `runtime` and records in `store`.
    pub fn new(runtime: Runtime, store: Store) -> Self {
        Self { runtime, store }
    }

    /// Its runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// Its store.
    pub fn store(&self) -> &Store {
        &self.store
    }
}
