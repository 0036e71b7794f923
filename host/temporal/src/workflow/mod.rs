//! The Temporal workflow `sluicegate.plan`, which carries out one start or restart of a run.
//!
//! It feeds the plan reducer, and holds no rule of its own. This file is what Temporal sees: the entry
//! point, the signal and the query. [`event_loop`] is the loop around the reducer, [`step`] turns a step
//! into a Temporal activity and back, and [`timers`] keeps the reducer's timers.
//!
//! # Determinism
//!
//! Temporal does not save a workflow's memory. It saves a history of events, and a worker that takes
//! over a run *replays* it: it executes this code again from the start, and gives it the recorded
//! results. The code must then issue the same commands (activities, timers, cancellations) in the same
//! order, or the run is stuck. So nothing in this module, or in the reducer, may read a clock other than
//! Temporal's, do I/O, draw a random number, or depend on the order of a `HashMap`. Whatever touches the
//! shared store is an activity.
//!
//! The history may have been written by an earlier release. A change to the order of the commands, or of
//! the reducer's, has to be behind `ctx.patched`. The tests in `replay_tests.rs` catch one that is not.
//!
//! # Continuing as new
//!
//! Temporal limits the length and the size of a history, and a plan has no limit. When Temporal suggests
//! it, the workflow archives its updates and *continues as new*: it begins an empty history, whose
//! argument is a [`Checkpoint`] of all that it knows. A running activity cannot move to the new history,
//! so this waits for a moment at which no step is running. A parallel plan may never have such a moment,
//! so once the history is full, no step starts until the running ones have ended.

mod event_loop;
#[cfg(test)]
mod replay_tests;
mod step;
mod timers;

use std::time::Duration;

use sluicegate_plan::StopMode;
use sluicegate_runtime::RunStatus;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ApplicationFailure, SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowContextView,
    WorkflowResult,
};

use self::event_loop::EventLoop;
use crate::journal::JournalPart;
use crate::layout::RunAttemptRef;
use crate::messages::{Checkpoint, UpdatesQuery};
use crate::offload::Offloadable;

/// Stands in where Temporal wants a time and Sluicegate sets no limit.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// The state that the event loop shares with the signal and the query.
#[workflow]
#[derive(Default)]
pub(crate) struct PlanWorkflow {
    attempt: Option<RunAttemptRef>,
    /// The strongest stop that has been signalled, in this history or an earlier one.
    signalled_stop: Option<StopMode>,
    /// The updates that are not yet in the shared store.
    unarchived: JournalPart,
}

/// The type by which a client's handle names this workflow.
pub(crate) type PlanWorkflowRun = plan_workflow::Run;

#[workflow_methods]
impl PlanWorkflow {
    #[run(name = "sluicegate.plan")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        checkpoint: Offloadable<Checkpoint>,
    ) -> WorkflowResult<RunStatus> {
        let checkpoint = checkpoint.value;
        ctx.state_mut(|shared| {
            shared.attempt = Some(checkpoint.attempt.clone());
            // A signal can be handled before this method starts.
            shared.signalled_stop = shared.signalled_stop.max(checkpoint.requested_stop);
            shared.unarchived.first = checkpoint.archived_updates;
        });
        let file =
            checkpoint.frozen.parse(checkpoint.text.as_bytes()).map_err(ApplicationFailure::non_retryable)?;
        EventLoop::new(ctx, &file, checkpoint).run().await
    }

    #[signal(name = "stop")]
    pub(crate) fn stop(&mut self, _ctx: &mut SyncWorkflowContext<Self>, mode: StopMode) {
        self.signalled_stop = self.signalled_stop.max(Some(mode));
    }

    /// The updates that are asked for, as far as they are not in the shared store. The answer is `None`
    /// if this workflow carries out another attempt of the run.
    #[query(name = "updates")]
    pub(crate) fn updates(
        &self,
        _ctx: &WorkflowContextView,
        query: UpdatesQuery,
    ) -> Option<Offloadable<JournalPart>> {
        if self.attempt.as_ref() != Some(&query.attempt) {
            return None;
        }
        Some(Offloadable::new(&query.attempt.run, self.unarchived.since(query.from)))
    }
}

/// A token that nothing cancels. Temporal would otherwise cancel timers and activities along with the
/// workflow, whereas cancelling this one asks for a stop, which the reducer carries out in good order.
fn never_cancelled() -> WorkflowCancellationToken {
    WorkflowCancellationToken::new()
}

#[cfg(test)]
mod tests {
    use temporalio_common::{ActivityDefinition, QueryDefinition};

    use super::*;
    use crate::worker::Activities;

    /// The replay tests cover the other names.
    #[test]
    fn the_names_that_no_history_holds_are_as_released() {
        assert_eq!(QueryDefinition::name(&PlanWorkflow::updates), "updates");
        assert_eq!(ActivityDefinition::name(&Activities::call), "sluicegate.call");
    }
}
