//! The report of a run. It has one shape, wherever the run took place and however it is shown.

use base64::prelude::{BASE64_STANDARD, Engine};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sluicegate_plan::StepStatus;
use sluicegate_workflow::{Code, Failure};

use crate::Content;

/// What happened in a run, or has happened so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[must_use = "a run may have failed"]
pub struct Report {
    /// Unique to the run.
    pub id: String,
    /// How it ended.
    pub status: RunStatus,
    /// The root cause, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// How long it took.
    pub elapsed_ms: f64,
    /// The activities of a pipeline, in the order of the file.
    pub activities: IndexMap<String, ActivityReport>,
    /// The outputs that nothing read, by `ACTIVITY.PORT`.
    pub outputs: IndexMap<String, Blocks>,
    /// The steps of a plan, in the order of the file.
    pub steps: IndexMap<String, StepReport>,
}

impl Report {
    /// The report of a run that has done nothing yet.
    pub fn new(id: String) -> Self {
        Self { id, ..Self::default() }
    }

    /// The report of a run that was refused before it began.
    pub fn refused(id: String, failure: Failure) -> Self {
        Self { status: RunStatus::Failed, error: Some(failure), ..Self::new(id) }
    }

    /// The report of a run that was stopped before it began.
    pub fn stopped(id: String) -> Self {
        Self { status: RunStatus::Stopped, ..Self::new(id) }
    }

    /// The report if the run is done, and otherwise why it is not.
    pub fn into_result(self) -> Result<Self, Failure> {
        match self.status {
            RunStatus::Done => Ok(self),
            _ => Err(self.error.unwrap_or_else(|| Failure::of(Code::Stopped, "the run did not finish"))),
        }
    }
}

/// A new identifier for a run. Later ones sort later.
pub fn new_run_id() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// The state of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// It is waiting or under way.
    #[default]
    Running,
    /// It succeeded.
    Done,
    /// It failed.
    Failed,
    /// It was told to stop.
    Stopped,
    /// The process that ran it died.
    Interrupted,
}

/// The state of an activity.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ActivityStatus {
    /// It has not ended. Only the report of a run that is under way shows this.
    #[default]
    Running,
    /// It succeeded.
    Done,
    /// It failed by itself.
    Failed,
    /// It merely stopped, because of something else.
    Terminated,
}

/// What one activity did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ActivityReport {
    /// How it ended.
    pub status: ActivityStatus,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What terminated it: an activity's name, or `stop`, `timeout`, `stall`, `input` or `output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caused_by: Option<String>,
    /// Blocks read.
    pub blocks_in: u64,
    /// Bytes read.
    pub bytes_in: u64,
    /// Blocks written.
    pub blocks_out: u64,
    /// Bytes written.
    pub bytes_out: u64,
    /// Time spent on a processor.
    pub running_ms: f64,
    /// Time spent waiting for pipes, timers, files, the network or a processor.
    pub waiting_ms: f64,
    /// The size of all its memories and tables, which never shrink.
    pub peak_memory_bytes: u64,
    /// What it last said of how far it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<Progress>,
    /// The pipes that it reads.
    pub pipes: Vec<PipeReport>,
}

/// What an activity has read from one pipe.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PipeReport {
    /// The activity that writes to it. It is absent for the run's input and for literals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The reader's port.
    pub port: String,
    /// Blocks read.
    pub blocks: u64,
    /// Bytes read.
    pub bytes: u64,
}

/// How far an activity is, in a unit of its own.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Progress {
    /// How much is done.
    pub done: u64,
    /// How much there is, where it knows.
    pub total: Option<u64>,
}

/// What one step of a plan did.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct StepReport {
    /// How far it has got.
    pub status: StepStatus,
    /// `pipeline`, `serial`, `parallel` or `case`.
    pub kind: String,
    /// The step that it is in or, for an exception step, the one that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// How often it has been started, across retries and restarts.
    pub attempts: u32,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// Why its exception step failed too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exception_error: Option<Failure>,
    /// How long its last attempt took, if it is a pipeline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elapsed_ms: Option<f64>,
    /// The activities of its last attempt.
    pub activities: IndexMap<String, ActivityReport>,
    /// The outputs of its last attempt.
    pub outputs: IndexMap<String, Blocks>,
}

/// The blocks of an output, as a JSON array: text as strings, JSON as values, bytes as base64,
/// and a list as an array. It is kept as text, so that no number loses a digit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Blocks(#[schemars(with = "Vec<Value>")] pub(crate) Box<RawValue>);

impl Blocks {
    /// The array's text.
    pub fn as_json(&self) -> &str {
        self.0.get()
    }

    /// Parses each element of the array.
    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<Vec<T>> {
        serde_json::from_str(self.as_json())
    }

    /// The value that a variable is set to: null for no block, the block for one, and a list for more.
    pub(crate) fn to_variable(&self, content: Content) -> Value {
        let blocks: Vec<&RawValue> = self.parse().unwrap_or_default();
        match blocks[..] {
            [] => Value::Null,
            [block] => block_to_variable(block, content),
            _ => blocks.iter().map(|block| block_to_variable(block, content)).collect(),
        }
    }
}

fn block_to_variable(block: &RawValue, content: Content) -> Value {
    let json = block.get();
    match serde_json::from_str(json) {
        Ok(Value::String(base64)) if content == Content::Bytes => {
            let bytes = BASE64_STANDARD.decode(base64).unwrap_or_default();
            String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).into()
        }
        // A number that would lose digits is kept as its text.
        Ok(Value::Number(number)) if number.is_f64() && json.len() > f64::DIGITS as usize => json.into(),
        Ok(value) => value,
        Err(_) => json.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn variable(json: &str, content: Content) -> Value {
        Blocks(RawValue::from_string(json.to_owned()).unwrap()).to_variable(content)
    }

    #[test]
    fn the_number_of_blocks_decides_the_shape_of_a_variable() {
        assert_eq!(variable("[]", Content::Json), Value::Null);
        assert_eq!(variable("[1]", Content::Json), json!(1));
        assert_eq!(variable("[1,[2]]", Content::Json), json!([1, [2]]));
    }

    #[test]
    fn bytes_become_text_and_long_numbers_keep_their_digits() {
        assert_eq!(variable(r#"["aGkNCg=="]"#, Content::Bytes), json!("hi"));
        assert_eq!(variable("[0.12345678901234567890]", Content::Json), json!("0.12345678901234567890"));
    }

    #[test]
    fn only_a_run_that_is_done_is_a_success() {
        assert_eq!(Report::stopped("a".into()).into_result().unwrap_err().code, Code::Stopped);
        let refused = Report::refused("b".into(), Failure::user("no", ""));
        assert_eq!(refused.into_result().unwrap_err().code.as_str(), "no");
    }
}
