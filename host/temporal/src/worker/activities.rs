//! The Temporal activities that a worker offers.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sluicegate_engine::driver::TaskEnvironment;
use sluicegate_plan::Outcome;
use sluicegate_runtime::advanced::Data;
use sluicegate_runtime::{Code, Control, Digest, Failure, Report};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use super::HEARTBEAT;
use super::call::{Answer, Call, as_application_failure};
use super::plans::Plans;
use super::receipts::Receipts;
use super::stash::SharedStash;
use crate::messages::{Assignment, Parcel, Performed, RunRef, Stint, StintRef, Updates, home};
use crate::{Bucket, Cluster};

/// The most that a heartbeat says of a step's activities.
const LARGEST_HEARTBEAT: usize = 32 << 10;

pub(crate) struct Activities {
    pub(super) cluster: Cluster,
    pub(super) plans: Plans,
    pub(super) receipts: Arc<Receipts>,
}

#[activities]
impl Activities {
    /// One attempt at a pipeline step. What the pipeline comes to is its result, even a failure.
    #[activity(name = "sluicegate.step")]
    pub(crate) async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        assignment: Parcel<Assignment>,
    ) -> Result<Parcel<Performed>, ActivityError> {
        let (assignment, control) = (assignment.value, Control::new());
        let performed =
            attended(&ctx, &assignment.task.name, &control, Box::pin(self.perform(&assignment, &control)))
                .await;
        let refused = |failure: Failure| {
            let report = Report::refused(assignment.task.run.clone(), failure.clone());
            Performed { outcome: Outcome::Failed(failure), report, logs: Vec::new() }
        };
        Ok(Parcel::new(&assignment.stint.run, performed.unwrap_or_else(refused)))
    }

    /// A published pipeline, for workflows in any language.
    #[activity(name = "sluicegate.call")]
    pub(crate) async fn call(
        self: Arc<Self>,
        ctx: ActivityContext,
        call: Call,
    ) -> Result<Answer, ActivityError> {
        let control = Control::new();
        match attended(&ctx, "", &control, Box::pin(call.run(&self, ctx.info(), &control))).await {
            Err(failure) if failure.code == Code::Stopped && ctx.is_cancelled() => {
                Err(ActivityError::cancelled())
            }
            answer => answer.map_err(as_application_failure),
        }
    }

    /// Adds to a stint's journal and, at its end, brings the list of runs up to date.
    #[activity(name = "sluicegate.archive")]
    pub(crate) async fn archive(
        self: Arc<Self>,
        _ctx: ActivityContext,
        archive: (StintRef, Updates),
    ) -> Result<(), ActivityError> {
        let ((stint, part), bucket) = (archive, &self.cluster.bucket);
        bucket.write(&format!("{}/{:012}", stint.journal(), part.first), &part).await?;
        if let Some(last) = part.updates.last().filter(|last| last.end.is_some())
            // It is missing if the run was submitted with another store, which retrying would not cure.
            && let Some(began) = bucket.find::<Stint>(&stint.path()).await?
        {
            bucket.write(&stint.run.summary(), &began.summary(Some(last))).await?;
        }
        Ok(())
    }

    /// Makes a run the one that is under way of the file at a path, unless another is.
    #[activity(name = "sluicegate.claim")]
    pub(crate) async fn claim(
        self: Arc<Self>,
        _ctx: ActivityContext,
        claim: (RunRef, PathBuf),
    ) -> Result<bool, ActivityError> {
        let ((run, file), bucket) = (claim, &self.cluster.bucket);
        // Claims are numbered, and only one run can create the next. None has to be given back.
        let folder =
            format!("{}/claims/{}", home(&run.owner), Digest::of(file.as_os_str().as_encoded_bytes()).hex());
        let names = bucket.names(&folder).await?;
        if let Some(last) = names.last() {
            let holder: String = bucket.read(&format!("{folder}/{last}")).await?;
            if holder == run.id || self.cluster.running(&holder).await?.is_some() {
                return Ok(holder == run.id);
            }
        }
        Ok(bucket.create(&format!("{folder}/{:012}", names.len()), &run.id).await?)
    }
}

/// Waits for `work` with heartbeats, and terminates it when Temporal cancels the activity.
async fn attended<T>(
    ctx: &ActivityContext,
    name: &str,
    control: &Control,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return result,
            () = ctx.cancelled(), if !control.is_stopping() => control.stop(),
            () = tokio::time::sleep(HEARTBEAT / 2) => {
                let is_small = |report: &Report| serde_json::to_vec(report).is_ok_and(|json| json.len() < LARGEST_HEARTBEAT);
                // A report is plain data, so it always converts.
                let _ = ctx.record_heartbeat((name.to_owned(), control.report().filter(is_small))).await;
            }
        }
    }
}

impl Activities {
    async fn perform(&self, assignment: &Assignment, control: &Control) -> Result<Performed, Failure> {
        let (Assignment { stint, task, .. }, bucket, began) =
            (assignment, &self.cluster.bucket, Instant::now());
        if let Some(performed) = self.receipts.find(assignment).await? {
            return Ok(performed);
        }
        let workload = self.plans.workload(stint).await?;
        let missing =
            || Failure::of(Code::StoreDamaged, format!("the frozen plan has no step `{}`", task.step));
        let pipeline = task
            .prepare(&workload.plan.program, workload.plan.steps.get(&task.step).ok_or_else(missing)?)
            .await?;
        let input: Data<'static> = if workload.has_input && pipeline.reads_input() {
            bucket.require(&stint.run.path("input")).await?
        } else {
            Box::pin(tokio::io::empty())
        };
        let (runtime, logs) = (&workload.plan.runtime, Arc::new(Mutex::new(Vec::new())));
        let stash = Arc::new(SharedStash {
            bucket: bucket.clone(),
            run: stint.run.clone(),
            quota: runtime.policy().and_then(|policy| policy.storage),
        });
        let (mut output, kept) =
            (workload.streams_output.then(|| bucket.writer(&stint.run.path("output"))), logs.clone());
        let place = TaskEnvironment {
            input,
            stash,
            control,
            secrets: workload.secrets.clone(),
            output: output.as_mut().map(|writer| writer as _),
            on_log: move |line| kept.lock().push(line),
        };
        let (outcome, report) = task.clone().perform(Ok(pipeline), place).await;
        // It is the server that measures a tenant's files. Here, only each step's own writing is bounded.
        runtime.meter().release(u64::MAX);
        if let Some(output) = output {
            Bucket::finish(output).await?;
        }
        let performed = Performed { outcome, report, logs: std::mem::take(&mut *logs.lock()) };
        if let Outcome::Done(_) = performed.outcome {
            self.receipts.note(assignment, &performed, began).await;
        }
        Ok(performed)
    }
}
