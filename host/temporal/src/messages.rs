//! What passes through Temporal.
//!
//! All of it is JSON that outlives a process and a release, so a field that is added needs a default,
//! and a field that is renamed keeps its name in JSON.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use sluicegate_engine::driver::Task;
use sluicegate_plan::{Outcome, State, StepId, StopMode};
use sluicegate_runtime::{Failure, Report};
use sluicegate_store::runs::{FrozenPlan, StoredLine};

use crate::journal::JournalPart;
use crate::layout::{RunAttemptRef, RunRef};

/// Writes a struct as a JSON array of its fields. A derived `Deserialize` reads such an array, provided
/// that the fields are listed here in the order of their declaration.
macro_rules! serialize_as_array {
    ($name:ident { $($field:ident),+ }) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let Self { $($field),+ } = self;
                serde::Serialize::serialize(&($($field),+), serializer)
            }
        }
    };
}
pub(crate) use serialize_as_array;

/// The workflow's argument: all that it knows at the start of a history.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    #[serde(rename = "stint")]
    pub(crate) attempt: RunAttemptRef,
    pub(crate) frozen: FrozenPlan,
    /// The text of the workflow file, since a Temporal workflow cannot read the shared store.
    pub(crate) text: String,
    /// The reducer's state.
    pub(crate) state: State,
    /// How many steps may be with workers at once.
    #[serde(rename = "width")]
    pub(crate) max_running_steps: usize,
    /// This stays false for as long as `exclusive` has the run wait.
    pub(crate) has_begun: bool,
    /// How many updates are in the journal in the shared store.
    #[serde(rename = "archived")]
    pub(crate) archived_updates: usize,
    /// The steps that the reducer wants run, and that have not been given to Temporal yet.
    #[serde(rename = "due")]
    pub(crate) due_steps: VecDeque<DueStep>,
    /// When each of the reducer's timers fires, in milliseconds since 1970.
    pub(crate) timers: BTreeMap<StepId, i64>,
    /// The strongest stop that had been asked for when the history began.
    #[serde(rename = "stop")]
    pub(crate) requested_stop: Option<StopMode>,
    /// The strongest stop that the reducer has been told of.
    #[serde(rename = "told_stop")]
    pub(crate) applied_stop: Option<StopMode>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct DueStep {
    pub(crate) step: StepId,
    /// See [`StepRequest::follows_loss`].
    pub(crate) follows_loss: bool,
}
serialize_as_array!(DueStep { step, follows_loss });

/// The argument of the query `updates`.
#[derive(Deserialize)]
pub(crate) struct UpdatesQuery {
    pub(crate) attempt: RunAttemptRef,
    /// The number of the first update that is wanted.
    pub(crate) from: usize,
}
serialize_as_array!(UpdatesQuery { attempt, from });

/// The argument of the activity `sluicegate.step`.
#[derive(Serialize, Deserialize)]
pub(crate) struct StepRequest {
    #[serde(rename = "stint")]
    pub(crate) attempt: RunAttemptRef,
    pub(crate) task: Task,
    /// Whether the step's previous attempt was lost, and so may have succeeded and left a receipt.
    pub(crate) follows_loss: bool,
}

/// The result of the activity `sluicegate.step`, and the content of a receipt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StepResult {
    pub(crate) outcome: Outcome,
    pub(crate) report: Report,
    pub(crate) logs: Vec<StoredLine>,
}

impl StepResult {
    /// The result of an attempt that failed outside its pipeline.
    pub(crate) fn refused(run_id: &str, failure: Failure) -> Self {
        let (outcome, report) = Task::refused(run_id.to_owned(), failure);
        Self { outcome, report, logs: Vec::new() }
    }
}

/// What a running step tells Temporal, from where the run's live report gets it.
#[derive(Deserialize)]
pub(crate) struct Heartbeat {
    /// The name that the step's record is stored under.
    pub(crate) step: String,
    /// This is absent before the pipeline has started, and if it is too large.
    pub(crate) report: Option<Report>,
}
serialize_as_array!(Heartbeat { step, report });

/// The argument of the local activity `sluicegate.archive`.
#[derive(Deserialize)]
pub(crate) struct ArchiveRequest {
    pub(crate) attempt: RunAttemptRef,
    pub(crate) part: JournalPart,
}
serialize_as_array!(ArchiveRequest { attempt, part });

/// The argument of the local activity `sluicegate.claim`.
#[derive(Deserialize)]
pub(crate) struct ClaimRequest {
    pub(crate) run: RunRef,
    /// The absolute path of the workflow file.
    pub(crate) file: PathBuf,
}
serialize_as_array!(ClaimRequest { run, file });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::offload::Offloadable;
    use crate::testing::{released_payloads, round_trip};

    #[test]
    fn a_checkpoint_is_as_released() {
        let checkpoint = |name| {
            let inputs = released_payloads(name).workflow_input;
            round_trip::<Offloadable<Checkpoint>>(&inputs[0]).value
        };
        let tenants = checkpoint("tenant");
        assert_eq!(tenants.attempt.run.owner.key(), "acme.8c262902e0fc");
        assert_eq!(tenants.max_running_steps, 512);

        let continued = checkpoint("continued-second");
        assert_eq!(continued.archived_updates, 7);
        assert!(matches!(continued.due_steps[0], DueStep { step: 7, follows_loss: false }));
    }

    #[test]
    fn the_requests_and_results_of_steps_are_as_released() {
        let requests = released_payloads("lost-worker").step_requests;
        let follows_loss = |json: &String| round_trip::<Offloadable<StepRequest>>(json).value.follows_loss;
        assert_eq!(requests.iter().map(follows_loss).collect::<Vec<_>>(), [false, true, false]);

        let outcome = |name, index: usize| {
            let results = released_payloads(name).step_results;
            round_trip::<Offloadable<StepResult>>(&results[index]).value.outcome
        };
        assert!(matches!(outcome("retry", 0), Outcome::Failed(_)));
        assert!(matches!(outcome("retry", 1), Outcome::Done(_)));
        assert!(matches!(outcome("stop-signals", 0), Outcome::Terminated));
    }

    #[test]
    fn the_argument_of_a_stop_is_as_released() {
        let signals = released_payloads("stop-signals").signals;
        let modes: Vec<StopMode> = signals.iter().map(|json| round_trip(json)).collect();
        assert_eq!(modes, [StopMode::Graceful, StopMode::Now]);
    }

    #[test]
    fn queries_heartbeats_and_the_arguments_of_local_activities_are_arrays() {
        let query: UpdatesQuery = round_trip(r#"[{"run":{"tenant":"","id":"r1"},"name":"000000-a"},3]"#);
        assert_eq!(query.from, 3);

        let archive: ArchiveRequest =
            round_trip(r#"[{"run":{"tenant":"","id":"r1"},"name":"000000-a"},{"first":7,"updates":[]}]"#);
        assert_eq!(archive.part.first, 7);

        let claim: ClaimRequest = round_trip(r#"[{"tenant":"acme.1","id":"r1"},"/tmp/plans/a.yaml"]"#);
        assert_eq!(claim.run.id, "r1");

        let running = r#"["only",{"id":"r1","status":"running","elapsed_ms":1182.957,"activities":{},"outputs":{},"steps":{}}]"#;
        assert_eq!(round_trip::<Heartbeat>(running).report.unwrap().id, "r1");
        assert!(round_trip::<Heartbeat>(r#"["only",null]"#).report.is_none());
    }
}
