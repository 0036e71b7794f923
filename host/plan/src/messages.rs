//! What a driver tells the reducer, and what it is told to do.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_workflow::Failure;

use crate::StepId;

/// Something that has happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// The run begins, or goes on from its records. It comes once, first.
    Begin,
    /// The pipeline of a [`Command::Run`] has ended. It comes once for each.
    Finished(StepId, Outcome),
    /// The time of a [`Command::SetTimer`] has passed.
    Timer(StepId),
    /// Someone wants the run to stop.
    Stop(StopMode),
}

/// How a run is to stop. A later variant goes further, and overrides an earlier one.
///
/// It is stored, and given on the command line, as whether the stop is `now`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum StopMode {
    /// No more steps start, and the pipelines that are running get to finish.
    Graceful,
    /// The pipelines that are running are terminated too.
    Now,
}

impl From<bool> for StopMode {
    fn from(now: bool) -> Self {
        if now { Self::Now } else { Self::Graceful }
    }
}

impl From<StopMode> for bool {
    fn from(mode: StopMode) -> Self {
        mode == StopMode::Now
    }
}

/// How one attempt at a pipeline ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// It succeeded. The value is its output, for `set`.
    Done(Value),
    /// It failed. Its step's own `timeout` is the driver's to enforce, on each attempt.
    Failed(Failure),
    /// It was terminated, as a [`Command::Terminate`] asked.
    Terminated,
    /// The process that ran it died. As after a crash, it starts again, whatever its `retry` says.
    Lost,
}

/// Something for the driver to do.
///
/// All of one event's `Save`s must be durable, together, before its `Run` and `End` take effect.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Store the step's [`Record`](crate::Record).
    Save(StepId),
    /// Run the step's pipeline. Its record has the number of the attempt.
    Run(StepId),
    /// Terminate the step's pipeline, with this word for `caused_by`.
    Terminate(StepId, String),
    /// Send [`Event::Timer`] after this long. A step has at most one timer.
    SetTimer(StepId, Duration),
    /// Forget the step's timer.
    CancelTimer(StepId),
    /// The run is over, and nothing is running.
    End(End),
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq)]
pub enum End {
    /// It succeeded.
    Done,
    /// It failed, with this root cause.
    Failed(Failure),
    /// It was stopped with work left to do.
    Stopped,
}
