//! A worker: it takes workflow tasks and activities from the task queue.
//!
//! [`activities`] lists what it offers to Temporal. To run a [step], it [loads](loader) the plan from
//! the shared store under the right [policy](policies), runs the pipeline with [heartbeats](heartbeat),
//! and may leave a [receipt](receipts). All that it keeps between activities can be loaded again, so
//! any worker can take any step.

#[cfg_attr(not(test), expect(dead_code, reason = "only others' workflows name the activity `call`"))]
mod activities;
mod cache;
mod call;
mod claim;
mod heartbeat;
mod loader;
mod policies;
mod receipts;
mod stash;
mod step;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_runtime::{Code, Failure, Grants, Runtime};
use sluicegate_store::hosting::SecretKey;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Worker, WorkerOptions};

pub(crate) use self::activities::Activities;
use self::heartbeat::HEARTBEAT_INTERVAL;
use self::loader::Loader;
use self::policies::Policies;
use self::receipts::Receipts;
use crate::Cluster;
use crate::cluster::temporal_unavailable;
use crate::workflow::PlanWorkflow;

/// How long a workflow waits for the worker that has it in memory, before any other may take it.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
/// How many workflow tasks a worker handles at once, and how many of their local activities.
const WORKFLOW_SLOTS: usize = 32;

/// What a worker offers.
pub struct WorkerSettings {
    /// The most that a workflow may grant. Its folders are relative to the current one.
    pub ceiling: Grants,
    /// What workflows' paths are relative to, in place of the folder that each was submitted from.
    pub folder: Option<PathBuf>,
    /// Where the `tenants` folder of the server is mounted. Without it, tenants' steps get no folder.
    pub tenant_files: Option<PathBuf>,
    /// The key to tenants' secrets.
    pub secret_key: Option<SecretKey>,
    /// How many steps it runs at once.
    pub slots: usize,
    /// How long running steps get to finish, once it is told to stop.
    pub drain: Duration,
}

impl Cluster {
    /// Works until `stop`, and then drains. The secrets of `runtime` serve runs that are no tenant's.
    pub async fn work(
        &self,
        runtime: Runtime,
        settings: WorkerSettings,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(settings.slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(WORKFLOW_SLOTS))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let drain = settings.drain;
        let receipts = Arc::new(Receipts::new(self.bucket.clone()));
        let activities = Activities {
            cluster: self.clone(),
            loader: Loader::new(self.bucket.clone(), Policies::new(&runtime, settings)?),
            receipts: receipts.clone(),
        };
        let options = WorkerOptions::new(&self.task_queue)
            .tuner(tuner)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .max_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .default_heartbeat_throttle_interval(HEARTBEAT_INTERVAL)
            .graceful_shutdown_period(drain)
            .register_activities(activities)
            .register_workflow::<PlanWorkflow>()
            .map_err(temporal_unavailable)?
            .build();
        let sdk =
            temporalio_sdk::Runtime::from_current_tokio(Default::default()).map_err(temporal_unavailable)?;
        let mut worker = Worker::new(&sdk, self.client.clone(), options).map_err(temporal_unavailable)?;

        let shut_down = worker.shutdown_handle();
        let shut_down_when_told = async {
            stop.await;
            shut_down();
            // The worker itself returns, once it has drained.
            std::future::pending().await
        };
        let result = tokio::select! {
            result = worker.run() => result,
            never = shut_down_when_told => never,
            never = receipts.write_during_outages(self) => match never {},
        };
        result.map_err(|error| {
            Failure::processing(Code::WorkerFailed, "the worker cannot go on").because(&error)
        })
    }
}
