//! What is fixed when a run is started or restarted, as the shared store keeps it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sluicegate_engine::{RunAttempt, RunSummary};
use sluicegate_runtime::Policy;
use sluicegate_store::runs::{FrozenPlan, StepRow, Update};
use sluicegate_store::time::timestamp;

/// How a start or a restart of a run began. Workers load the plan from it, and with the journal it
/// gives the run's whole record. It is stored as JSON, so a field that is added needs a default.
#[derive(Serialize, Deserialize)]
pub(crate) struct RunAttemptStart {
    pub(crate) frozen: FrozenPlan,
    /// The steps as they were before the journal's first update.
    pub(crate) steps: Vec<StepRow>,
    /// When, in milliseconds since 1970.
    pub(crate) started: i64,
    /// The policy of the run's tenant at that time. The command line's runs have none.
    pub(crate) policy: Option<Policy>,
    /// The tenant's secrets that the workflow names, each still encrypted with the server's key.
    pub(crate) secrets: BTreeMap<String, String>,
    /// Whether the file is one pipeline whose output goes to the shared store, and not into the report.
    pub(crate) streams_output: bool,
}

impl RunAttemptStart {
    /// The run's line in the list of runs. It says that the run is running, unless it is given the
    /// update that ended it.
    pub(crate) fn summary(&self, final_update: Option<&Update>) -> RunSummary {
        let (status, error) = final_update.and_then(|update| update.end.clone()).unwrap_or_default();
        let latest = RunAttempt {
            status,
            started: timestamp(self.started),
            ended: final_update.map(|update| timestamp(update.time)),
            error,
        };
        RunSummary { id: self.frozen.start.id.clone(), workflow: self.frozen.title().to_owned(), latest }
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::RunStatus;

    use super::*;
    use crate::journal::JournalPart;
    use crate::layout::{RunAttemptRef, RunRef, numbered_path};
    use crate::testing::{released_file, released_tenant_attempt, round_trip};

    #[test]
    fn a_start_a_journal_and_the_summary_that_they_give_are_as_released() {
        let failed = RunAttemptRef {
            run: RunRef::local("01a2e160-b0f5-76b8-ba26-243b59a8127d"),
            name: "000000-01a2e160-b144-7574-856c-e967338da9d7".to_owned(),
        };
        for attempt in [released_tenant_attempt(), failed] {
            let start: RunAttemptStart = round_trip(&released_file(&attempt.start_path()));
            let part: JournalPart = round_trip(&released_file(&numbered_path(&attempt.journal_folder(), 0)));
            let summary = serde_json::to_string(&start.summary(part.updates.last())).unwrap();
            assert_eq!(summary, released_file(&attempt.run.summary_path()));
            assert_eq!(start.summary(None).latest.status, RunStatus::Running);
        }
    }
}
