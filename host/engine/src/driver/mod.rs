//! What carries a recorded run out. Only a program that brings a driver of its own needs this module,
//! which may change in any release.
//!
//! The rules of plans are a reducer in `sluicegate-plan`: it takes an event and gives commands. A
//! [`Driver`] is the loop around it. It feeds it events, makes its decisions durable, runs the pipelines
//! that it asks for as [`Task`]s, and keeps its timers. [`Embedded`] does that in this process, and
//! `sluicegate-temporal` across machines.
//!
//! All else is the same for every driver, and is the engine's: checking and freezing a plan, locks and
//! `exclusive`, restarts, and putting the report together from the run's record.

mod active;
mod embedded;
mod task;

use async_trait::async_trait;
use sluicegate_runtime::Failure;
use sluicegate_store::Owner;

pub use self::active::ActiveRun;
pub use self::embedded::Embedded;
pub use self::task::{Task, TaskEnvironment};

/// Something that drives recorded runs.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Carries a run out from its [state](ActiveRun::state), and keeps its [record](ActiveRun::record) up to
    /// date, until the run ends or is suspended.
    ///
    /// A step that fails is part of the record. An error here means that the driver itself cannot go
    /// on, and leaves the run interrupted.
    async fn drive(&self, run: &mut ActiveRun) -> Result<(), Failure>;

    /// Deletes all that it keeps of a run outside the store, now that the run has been deleted there.
    async fn forget_run(&self, owner: &Owner, id: &str) -> Result<(), Failure>;

    /// Ends whatever it still runs for an owner who has been removed, and deletes all that it keeps of them.
    async fn forget_owner(&self, owner: &Owner) -> Result<(), Failure>;
}
