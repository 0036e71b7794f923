//! How far a step has got.

use serde::{Deserialize, Serialize};

/// How far a step has got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
