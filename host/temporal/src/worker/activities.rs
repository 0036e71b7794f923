//! The Temporal activities that a worker offers. The work of each is in a module of its own.

use std::sync::Arc;

use sluicegate_runtime::{Code, Control};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::call::{CallRequest, CallResult, run_call, to_application_failure};
use super::claim::try_claim;
use super::heartbeat::with_heartbeats;
use super::loader::Loader;
use super::receipts::Receipts;
use super::step::run_step;
use crate::messages::{ArchiveRequest, ClaimRequest, StepRequest, StepResult};
use crate::offload::Offloadable;
use crate::{Cluster, journal};

pub(crate) struct Activities {
    pub(super) cluster: Cluster,
    pub(super) loader: Loader,
    pub(super) receipts: Arc<Receipts>,
}

#[activities]
impl Activities {
    /// One attempt at a pipeline step. Even a failure is its result, since the reducer decides what follows.
    #[activity(name = "sluicegate.step")]
    pub(crate) async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        request: Offloadable<StepRequest>,
    ) -> Result<Offloadable<StepResult>, ActivityError> {
        let request = request.value;
        let control = Control::new();
        let running = Box::pin(run_step(&self, &request, &control));
        let result = match with_heartbeats(&ctx, &request.task.name, &control, running).await {
            Ok(result) => result,
            Err(failure) => StepResult::refused(&request.task.run, failure),
        };
        Ok(Offloadable::new(&request.attempt.run, result))
    }

    /// A published pipeline, for workflows in any language.
    #[activity(name = "sluicegate.call")]
    pub(crate) async fn call(
        self: Arc<Self>,
        ctx: ActivityContext,
        request: CallRequest,
    ) -> Result<CallResult, ActivityError> {
        let control = Control::new();
        let running = Box::pin(run_call(&self, request, ctx.info(), &control));
        match with_heartbeats(&ctx, "", &control, running).await {
            Ok(result) => Ok(result),
            Err(failure) if failure.code == Code::Stopped && ctx.is_cancelled() => {
                Err(ActivityError::cancelled())
            }
            Err(failure) => Err(to_application_failure(failure)),
        }
    }

    /// Adds a part to a journal in the shared store.
    #[activity(name = "sluicegate.archive")]
    pub(crate) async fn archive(
        self: Arc<Self>,
        _ctx: ActivityContext,
        request: ArchiveRequest,
    ) -> Result<(), ActivityError> {
        Ok(journal::archive(&self.cluster.bucket, &request.attempt, &request.part).await?)
    }

    /// Says whether a run of an `exclusive` file may begin.
    #[activity(name = "sluicegate.claim")]
    pub(crate) async fn claim(
        self: Arc<Self>,
        _ctx: ActivityContext,
        request: ClaimRequest,
    ) -> Result<bool, ActivityError> {
        let cluster = &self.cluster;
        let is_running = |run_id: String| async move { cluster.is_running(&run_id).await };
        Ok(try_claim(&cluster.bucket, &request, is_running).await?)
    }
}
