//! What must be remembered of a step in order to go on after a crash or a failure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_workflow::Failure;

/// What must be remembered of a step. It is stored, so a field that is added needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// How far it has got.
    pub status: StepStatus,
    /// How often it has been started, across retries and restarts.
    pub attempts: u32,
    /// How many attempts have failed since the last restart.
    pub failures: u32,
    /// How often it has succeeded. Its idempotency keys change with this and nothing else.
    pub successes: u32,
    /// Why it failed. On a running step, it means that only its `on_error` is left to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// Why its exception step failed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception_error: Option<Failure>,
    /// The name of the branch that a `case` chose.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// What a pipeline gave to `set`. It is in a list, so that a null is not taken for nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<[Value; 1]>,
}

/// How far a step has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    /// It has not started.
    #[default]
    Pending,
    /// It is under way.
    Running,
    /// An attempt failed, and the next is waiting for its turn.
    Retrying,
    /// It succeeded.
    Done,
    /// It failed, and its `on_error` counted that as success.
    Ignored,
    /// It is disabled, is a branch that was not chosen, or was skipped by a restart.
    Skipped,
    /// It failed.
    Failed,
    /// A step above it failed or ran out of time.
    Aborted,
    /// The run was stopped before it finished.
    Stopped,
    /// The process that ran it died.
    Interrupted,
}

impl StepStatus {
    /// Whether the steps after it may run.
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Done | Self::Ignored | Self::Skipped)
    }

    /// Whether it has started and not ended.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Retrying)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_was_set_to_null_is_still_set_after_it_has_been_stored() {
        let record = Record { value: Some([Value::Null]), ..Record::default() };
        let stored = serde_json::to_string(&record).unwrap();
        assert_eq!(serde_json::from_str::<Record>(&stored).unwrap(), record);
        assert_eq!(serde_json::from_str::<Record>("{}").unwrap().value, None);
    }
}
