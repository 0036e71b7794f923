//! One attempt at a step, as a Temporal activity.
//!
//! Temporal is told never to retry the activity and never to time it out, since retries and timeouts
//! are the reducer's and the worker's. All that Temporal decides is that a silent worker is lost.

use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sluicegate_plan::{Outcome, StepId};
use sluicegate_runtime::{Code, Failure};
use temporalio_common::{Priority, RetryPolicy};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, WorkflowCancellationToken,
    WorkflowContext,
};

use super::{PlanWorkflow, TEN_YEARS};
use crate::messages::{StepRequest, StepResult};
use crate::offload::Offloadable;
use crate::worker::Activities;

/// A step whose worker has been silent for this long is lost, and starts elsewhere.
const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(6);

pub(super) enum StepEnd {
    Reported(Box<StepResult>),
    /// Its worker died or shut down. The pipeline may have done any part of its work.
    Lost,
}

pub(super) struct RunningStep<'a> {
    pub(super) id: StepId,
    activity: LocalBoxFuture<'a, Result<Offloadable<StepResult>, ActivityExecutionError>>,
    cancellation: WorkflowCancellationToken,
    /// Why the reducer has terminated it, if it has. Temporal does not pass a reason on to the worker.
    terminated_by: Option<String>,
}

impl<'a> RunningStep<'a> {
    pub(super) fn start(ctx: &'a WorkflowContext<PlanWorkflow>, id: StepId, request: StepRequest) -> Self {
        let run = request.attempt.run.clone();
        let cancellation = WorkflowCancellationToken::new();
        // Temporal shares workers fairly among keys, which may have 64 bytes.
        let priority = Priority::builder().fairness_key(format!("{:.64}", run.owner.key())).build();
        let options = ActivityOptions::with_start_to_close_timeout(TEN_YEARS)
            .heartbeat_timeout(HEARTBEAT_TIMEOUT)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            // A terminated step still has a report to give.
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .cancellation_token(cancellation.clone())
            .summary(format!("{:.100}", request.task.name))
            .priority(priority)
            .build();
        let activity = ctx.execute_activity(Activities::step, Offloadable::batched(&run, request), options);
        Self { id, activity: activity.boxed_local(), cancellation, terminated_by: None }
    }

    /// Asks the worker to terminate the pipeline. The first cause is the one that is reported.
    pub(super) fn terminate(&mut self, cause: String) {
        self.terminated_by.get_or_insert(cause);
        self.cancellation.cancel();
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>, run_id: &str) -> Poll<StepEnd> {
        let result = match ready!(self.activity.poll_unpin(cx)) {
            Ok(result) => result.value,
            Err(error) if error.as_timeout().is_some() || error.as_cancelled().is_some() => {
                return Poll::Ready(StepEnd::Lost);
            }
            Err(error) => {
                let failure = Failure::of(Code::WorkerFailed, "the worker could not report on the step");
                StepResult::refused(run_id, failure.because(&error))
            }
        };
        Poll::Ready(interpret(result, self.terminated_by.as_deref()))
    }
}

/// Adds to a worker's result what only the workflow knows: whether it asked for a termination, and why.
fn interpret(mut result: StepResult, terminated_by: Option<&str>) -> StepEnd {
    match terminated_by {
        // Only a worker that is shutting down terminates a step unasked.
        None if matches!(result.outcome, Outcome::Terminated) => return StepEnd::Lost,
        None => {}
        Some(cause) => {
            // To the worker, every cancellation looked like a stop.
            for activity in result.report.activities.values_mut() {
                if activity.caused_by.as_deref() == Some("stop") {
                    activity.caused_by = Some(cause.to_owned());
                }
            }
        }
    }
    StepEnd::Reported(Box::new(result))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::released_payloads;

    fn terminated_result() -> StepResult {
        let results = released_payloads("stop-signals").step_results;
        serde_json::from_str::<Offloadable<StepResult>>(&results[0]).unwrap().value
    }

    #[test]
    fn a_step_that_was_terminated_unasked_is_lost() {
        assert!(matches!(interpret(terminated_result(), None), StepEnd::Lost));
    }

    #[test]
    fn a_terminated_step_is_reported_with_the_reducers_cause() {
        let StepEnd::Reported(result) = interpret(terminated_result(), Some("timeout")) else {
            panic!("the step counts as lost");
        };
        assert_eq!(result.report.activities["http-get"].caused_by.as_deref(), Some("timeout"));
    }
}
