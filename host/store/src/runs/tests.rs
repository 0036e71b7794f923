//! The life of a run's rows, across the files of this module.

use std::time::Duration;

use sluicegate_plan::{Plan, Start, StopMode};
use sluicegate_runtime::{Code, Digest, RunStatus, StepStatus, Variables, Workflow};

use super::*;
use crate::testing::empty_store;
use crate::{Blobs, Lock, LockName};

const TEXT: &str = "serial: [{ name: load, pipeline: [{ use: head }] }]";

async fn begin(store: &Store, id: &str, idempotency_key: Option<&str>) -> RunRecord {
    let start = Start { id: id.to_owned(), ..Start::default() };
    let workflow = Workflow::parse(TEXT).unwrap();
    let plan = Plan::new(&workflow, start.clone());
    let text = Digest::of(TEXT.as_bytes());
    let frozen = serde_json::json!({
        "start": start, "name": "nightly", "folder": "/", "text": text, "components": {}, "has_input": false,
    });
    let start = RunStart {
        frozen: serde_json::from_value(frozen).unwrap(),
        blobs: vec![(text, TEXT.into())],
        steps: StepRow::all(&plan, &plan.state(Default::default())),
        time: crate::time::now(),
        idempotency_key: idempotency_key.map(str::to_owned),
    };
    Runs::of(store).begin(start).await.unwrap()
}

async fn fail(run: &RunRecord) {
    run.give_up(Failure::user("bad-row", "no")).await.unwrap();
}

fn ids(store: &Store, filter: &RunFilter) -> Vec<String> {
    store.runs(filter, 10).unwrap().into_iter().map(|run| run.id).collect()
}

#[tokio::test]
async fn a_run_is_found_by_any_unique_start_of_its_id_and_by_its_owner_alone() {
    let (store, _folder) = empty_store();
    begin(&store, "abc", None).await;
    begin(&store, "abd", None).await;
    assert_eq!(store.run("ABD").unwrap().id, "abd");
    assert_eq!(store.run("ab").unwrap_err().code, Code::AmbiguousRun);
    assert_eq!(store.run("x").unwrap_err().code, Code::UnknownRun);
    assert_eq!(store.for_tenant("acme").run("abc").unwrap_err().code, Code::UnknownRun);
}

#[tokio::test]
async fn a_run_is_running_only_while_its_lock_is_held() {
    let (store, _folder) = empty_store();
    let lock = Lock::take(&store, LockName::Run("a")).await.unwrap();
    begin(&store, "a", None).await;
    assert_eq!(store.report("a").unwrap().status, RunStatus::Running);
    drop(lock);
    let report = store.report("a").unwrap();
    assert_eq!((report.status, report.steps["load"].status), (RunStatus::Interrupted, StepStatus::Pending));
    assert_eq!(store.request_stop("a", StopMode::Now).await.unwrap_err().code, Code::NotRunning);
}

#[tokio::test]
async fn a_stop_can_be_sharpened_and_a_restart_clears_it() {
    let (store, _folder) = empty_store();
    let _lock = Lock::take(&store, LockName::Run("a")).await.unwrap();
    let run = begin(&store, "a", None).await;
    for (asked, holds) in [
        (StopMode::Graceful, StopMode::Graceful),
        (StopMode::Now, StopMode::Now),
        (StopMode::Graceful, StopMode::Now),
    ] {
        store.request_stop("a", asked).await.unwrap();
        assert_eq!(run.requested_stop().unwrap(), Some(holds));
    }
    assert_eq!(begin(&store, "a", None).await.requested_stop().unwrap(), None);
}

#[tokio::test]
async fn each_restart_keeps_how_the_attempt_before_it_went() {
    let (store, _folder) = empty_store();
    begin(&store, "a", None).await;
    fail(&begin(&store, "a", None).await).await;
    let statuses: Vec<_> = store.history("a").unwrap().tries.iter().map(|attempt| attempt.status).collect();
    assert_eq!(statuses, [RunStatus::Interrupted, RunStatus::Failed]);
}

#[tokio::test]
async fn a_bookmark_outlives_an_interruption_but_not_an_end() {
    let (store, _folder) = empty_store();
    let bookmark = Bookmark { attempt: "first".to_owned(), updates: 3 };
    begin(&store, "a", None).await.follow(Vec::new(), bookmark.clone()).await.unwrap();
    let resumed = begin(&store, "a", None).await;
    assert_eq!(resumed.bookmark().unwrap(), Some(bookmark));
    fail(&resumed).await;
    assert_eq!(begin(&store, "a", None).await.bookmark().unwrap(), None);
}

#[tokio::test]
async fn a_list_goes_on_after_a_run_that_has_been_deleted() {
    let (store, _folder) = empty_store();
    for id in ["a", "b", "c"] {
        begin(&store, id, None).await;
    }
    Runs::of(&store).delete(vec!["b".to_owned()]).await.unwrap();
    assert_eq!(ids(&store, &RunFilter { after: Some("b".to_owned()), ..RunFilter::default() }), ["a"]);
}

#[tokio::test]
async fn an_idempotency_key_finds_its_run_only_for_the_same_request() {
    let (store, _folder) = empty_store();
    begin(&store, "a", Some("key")).await;
    let ask =
        async |key, workflow| Runs::of(&store).repeated(key, workflow, &Variables::new(), &b""[..]).await;
    assert_eq!(ask("key", "nightly").await, Ok(Some("a".to_owned())));
    assert_eq!(ask("other", "nightly").await, Ok(None));
    assert_eq!(ask("key", "weekly").await.unwrap_err().code, Code::IdempotencyKeyReused);
}

#[tokio::test]
async fn pruning_spares_the_newest_runs_and_those_that_are_driven() {
    let (store, _folder) = empty_store();
    let lock = Lock::take(&store, LockName::Run("a")).await.unwrap();
    for id in ["a", "b", "c"] {
        begin(&store, id, None).await;
    }
    assert_eq!(store.prune(Duration::ZERO, 1).await, Ok(1));
    assert_eq!(ids(&store, &RunFilter::default()), ["c", "a"]);
    assert!(Blobs::of(&store).get(Digest::of(TEXT.as_bytes())).is_ok());

    drop(lock);
    assert_eq!(store.prune(Duration::ZERO, 0).await, Ok(2));
    assert!(Blobs::of(&store).get(Digest::of(TEXT.as_bytes())).is_err());
}

#[tokio::test]
async fn a_tenants_run_that_has_not_ended_never_expires() {
    let (store, _folder) = empty_store();
    let store = store.for_tenant("acme");
    begin(&store, "a", None).await;
    fail(&begin(&store, "b", None).await).await;
    assert_eq!(Runs::of(&store).expired(RunKind::Recorded, Retention::default()).unwrap(), ["b"]);
    assert_eq!(Runs::of(&store).unfinished().unwrap(), [UnfinishedRun { id: "a".to_owned(), stop: None }]);
}
