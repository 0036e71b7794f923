//! Replays recorded histories against the workflow, to catch a change that would break runs in flight.
//!
//! A worker that takes over a run executes the workflow again from the start of its history, and must
//! come to the same commands in the same order. The histories in `testdata/histories` were written by a
//! released version, and Temporal's own replayer runs them without a server. It compares only the kinds
//! and the order of commands, so these tests also compare what the commands carry: each step's request,
//! the state that a new history begins with, and the journal in `testdata/store`.
//!
//! **A recorded history never changes.** If one fails to replay, runs that are under way would fail in
//! the same way after an upgrade. Put the change behind `ctx.patched`, and add a history that takes the
//! new path.
//!
//! To record a history:
//!
//! 1. Start Temporal and a worker as `docs/scaling.md` shows, and run a small plan. Payloads hold the
//!    plan's folder, so use one that says nothing about your machine, such as `/tmp/plans`.
//! 2. Pipe `temporal workflow show -w RUN_ID -o json --no-json-shorthand-payloads` through
//!    `testdata/convert_history.py` into `testdata/histories/NAME.binpb`. That is Temporal's own wire
//!    format, which every later SDK can read. The Rust SDK does not read the JSON of Temporal's tools.
//! 3. Copy the run's `journal` folder from the shared store to the same path under `testdata/store`.
//!
//! The two `continued` histories are one run, on a server with the dynamic setting
//! `limit.historyCount.suggestContinueAsNew=40`.

use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};
use temporalio_common::data_converters::{
    DataConverter, DefaultFailureConverter, PayloadCodec, PayloadConversionError, PayloadConverter,
    SerializationContextData,
};
use temporalio_common::protos::temporal::api::common::v1::Payload;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_sdk::workflow_replayer::{
    WorkflowReplayError, WorkflowReplayFailure, WorkflowReplayer, WorkflowReplayerOptions,
};

use super::PlanWorkflow;
use crate::layout::numbered_path;
use crate::messages::ArchiveRequest;
use crate::testing::{released_file, released_history, released_payloads, testdata};

/// A codec that changes nothing, and notes the JSON of each payload that the workflow sends.
#[derive(Clone, Default)]
struct Recorder {
    sent: Arc<Mutex<Vec<Value>>>,
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

impl PayloadCodec for Recorder {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let values = payloads.iter().filter_map(|payload| serde_json::from_slice(&payload.data).ok());
        self.sent.lock().extend::<Vec<Value>>(values.collect());
        std::future::ready(Ok(payloads)).boxed()
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        std::future::ready(Ok(payloads)).boxed()
    }
}

/// Replays a history, and gives the payloads that the workflow sent.
async fn replay(history: History) -> Result<Vec<Value>, WorkflowReplayError> {
    let recorder = Recorder::default();
    let converter =
        DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), recorder.clone());
    let options =
        WorkflowReplayerOptions::new().data_converter(converter).register_workflow::<PlanWorkflow>().unwrap();
    WorkflowReplayer::new(options.build())?.replay_workflow(history.into()).await?;
    Ok(recorder.sent.lock().clone())
}

/// The inputs that a history says the workflow gave to its steps and to the history after it.
fn recorded_inputs(name: &str) -> Value {
    let payloads = released_payloads(name);
    let inputs = payloads.step_requests.iter().chain(&payloads.next_input);
    inputs.map(|json| serde_json::from_str::<Value>(json).unwrap()).collect()
}

/// Asserts that `sent` says all that `recorded` does. It may have more fields, since one that has a
/// default can be added to any message.
fn assert_includes(sent: &Value, recorded: &Value, place: &str) {
    match (sent, recorded) {
        (Value::Object(sent), Value::Object(recorded)) => {
            for (key, recorded) in recorded {
                let sent = sent.get(key).unwrap_or_else(|| panic!("{place}.{key} is missing"));
                assert_includes(sent, recorded, &format!("{place}.{key}"));
            }
        }
        (Value::Array(sent), Value::Array(recorded)) => {
            assert_eq!(sent.len(), recorded.len(), "the length of {place}");
            for (index, (sent, recorded)) in sent.iter().zip(recorded).enumerate() {
                assert_includes(sent, recorded, &format!("{place}[{index}]"));
            }
        }
        _ => assert_eq!(sent, recorded, "{place}"),
    }
}

#[tokio::test]
async fn every_recorded_history_replays_with_the_same_commands_and_journal() {
    let files: Vec<_> = std::fs::read_dir(testdata().join("histories")).unwrap().collect();
    assert!(files.len() >= 10, "a recorded history has been deleted");
    for file in files {
        let path = file.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let sent = replay(released_history(name)).await.unwrap_or_else(|error| panic!("{name}: {error}"));

        let inputs: Vec<_> = sent.iter().filter(|payload| payload.get("sluicegate").is_some()).collect();
        assert_includes(&json!(inputs), &recorded_inputs(name), &format!("{name}: inputs"));

        // A history does not hold the arguments of a local activity, but the journal holds those of `archive`.
        let archived: Vec<_> = sent.iter().filter(|payload| payload[1].get("updates").is_some()).collect();
        assert!(!archived.is_empty(), "{name}: nothing was added to the journal");
        for request in archived {
            let ArchiveRequest { attempt, part } = serde_json::from_value(request.clone()).unwrap();
            let recorded = released_file(&numbered_path(&attempt.journal_folder(), part.first));
            assert_includes(
                &request[1],
                &serde_json::from_str(&recorded).unwrap(),
                &format!("{name}: journal"),
            );
        }
    }
}

#[tokio::test]
async fn a_history_with_another_command_fails_to_replay() {
    let mut history = released_history("retry");
    for event in &mut history.events {
        if let Some(Attributes::ActivityTaskScheduledEventAttributes(step)) = &mut event.attributes {
            step.activity_type.as_mut().unwrap().name = "sluicegate.other".to_owned();
        }
    }

    let error = replay(history).await.unwrap_err();
    assert!(
        matches!(error, WorkflowReplayError::Replay(WorkflowReplayFailure::Nondeterminism { .. })),
        "{error}"
    );
}
