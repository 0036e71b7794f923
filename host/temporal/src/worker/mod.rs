//! A worker: it takes workflow tasks and steps from the task queue.

#[expect(dead_code, reason = "only others' workflows name the activity `call`")]
mod activities;
mod call;
mod plans;
mod receipts;
mod stash;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sluicegate_runtime::{Code, Failure, Grants, Runtime};
use sluicegate_store::hosting::SecretKey;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Worker, WorkerOptions};

pub(crate) use self::activities::Activities;
use self::plans::Plans;
use self::receipts::Receipts;
use crate::Cluster;
use crate::cluster::unavailable;
use crate::plan::PlanWorkflow;

/// How long a workflow waits for the worker that has it in memory, before any other may take it.
const STICKY: Duration = Duration::from_secs(2);
/// A step learns that it is terminated from the answer to a heartbeat.
const HEARTBEAT: Duration = Duration::from_millis(400);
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
    pub seal: Option<SecretKey>,
    /// How many steps it runs at once.
    pub slots: usize,
    /// How long running steps get to finish, once it is told to stop.
    pub drain: Duration,
}

impl Cluster {
    /// Works until `stop`. The secrets of `runtime` serve runs that are no tenant's.
    pub async fn work(
        &self,
        runtime: Runtime,
        settings: WorkerSettings,
        stop: impl Future<Output = ()>,
    ) -> Result<(), Failure> {
        let slots = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .activity_task_slot_supplier(slots(settings.slots))
            .local_activity_task_slot_supplier(slots(WORKFLOW_SLOTS))
            .nexus_task_slot_supplier(slots(1));
        let (drain, receipts) = (settings.drain, Arc::new(Receipts::new(self.clone())));
        let plans = Plans::new(runtime, self.bucket.clone(), settings)?;
        let options = WorkerOptions::new(&self.task_queue)
            .tuner(tuner.build())
            .sticky_queue_schedule_to_start_timeout(STICKY)
            .max_heartbeat_throttle_interval(HEARTBEAT)
            .default_heartbeat_throttle_interval(HEARTBEAT)
            .graceful_shutdown_period(drain)
            .register_activities(Activities { cluster: self.clone(), plans, receipts: receipts.clone() })
            .register_workflow::<PlanWorkflow>()
            .map_err(unavailable)?;
        let core = temporalio_sdk::Runtime::from_current_tokio(Default::default()).map_err(unavailable)?;
        let mut worker = Worker::new(&core, self.client.clone(), options.build()).map_err(unavailable)?;
        let shut_down = worker.shutdown_handle();
        let watch = async {
            stop.await;
            shut_down();
            std::future::pending().await
        };
        tokio::select! {
            worked = worker.run() => worked.map_err(|error| Failure::processing(Code::WorkerFailed, "the worker cannot go on").because(&error)),
            never = watch => never,
            never = receipts.keep() => never,
        }
    }
}
