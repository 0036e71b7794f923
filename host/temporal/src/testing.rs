//! What the unit tests share. `testdata` holds histories and part of a shared store that a release wrote.

use std::path::{Path, PathBuf};

use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_store::Owner;
use tempfile::TempDir;
use temporalio_common::protos::temporal::api::history::v1::History;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::Bucket;
use crate::layout::{RunAttemptRef, RunRef};

/// An empty shared store, which lasts as long as its folder is held.
pub(crate) async fn empty_bucket() -> (Bucket, TempDir) {
    let folder = TempDir::new().unwrap();
    (Bucket::open(folder.path().to_str().unwrap()).await.unwrap(), folder)
}

pub(crate) fn testdata() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata")
}

/// The text at a path of the released shared store.
pub(crate) fn released_file(path: &str) -> String {
    std::fs::read_to_string(testdata().join("store").join(path))
        .unwrap_or_else(|error| panic!("the released store has no `{path}`: {error}"))
}

/// The run of the history `tenant`.
pub(crate) fn released_tenant_attempt() -> RunAttemptRef {
    let owner = Owner::Tenant("acme.8c262902e0fc".into());
    RunAttemptRef {
        run: RunRef::new(&owner, "01a2e161-473a-7692-b1df-a6286011ac6a"),
        name: "000000-01a2e161-47ec-76ed-bf46-bda28f635728".to_owned(),
    }
}

pub(crate) fn released_history(name: &str) -> History {
    let bytes = std::fs::read(testdata().join(format!("histories/{name}.binpb"))).unwrap();
    History::decode(&bytes[..]).unwrap()
}

/// The JSON in a history's events, each kind in its order.
#[derive(Default)]
pub(crate) struct Payloads {
    pub(crate) workflow_input: Vec<String>,
    pub(crate) step_requests: Vec<String>,
    pub(crate) step_results: Vec<String>,
    pub(crate) signals: Vec<String>,
    /// The input of the next history, if the workflow continued as new.
    pub(crate) next_input: Vec<String>,
}

pub(crate) fn released_payloads(name: &str) -> Payloads {
    let mut all = Payloads::default();
    for event in released_history(name).events {
        let (list, payloads) = match event.attributes.unwrap() {
            Attributes::WorkflowExecutionStartedEventAttributes(event) => {
                (&mut all.workflow_input, event.input)
            }
            Attributes::ActivityTaskScheduledEventAttributes(event) => (&mut all.step_requests, event.input),
            Attributes::ActivityTaskCompletedEventAttributes(event) => (&mut all.step_results, event.result),
            Attributes::WorkflowExecutionSignaledEventAttributes(event) => (&mut all.signals, event.input),
            Attributes::WorkflowExecutionContinuedAsNewEventAttributes(event) => {
                (&mut all.next_input, event.input)
            }
            _ => continue,
        };
        for payload in payloads.unwrap().payloads {
            list.push(String::from_utf8(payload.data).unwrap());
        }
    }
    all
}

/// Parses JSON, and asserts that the value is written back byte for byte.
#[track_caller]
pub(crate) fn round_trip<T: Serialize + DeserializeOwned>(json: &str) -> T {
    let value = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&value).unwrap(), json);
    value
}
