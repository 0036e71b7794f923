//! Whole recorded runs on a real store. Their one activity is native, so nothing has to be compiled.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::{
    Code, Description, Failure, Report, RunStatus, Runtime, StepStatus, Variables, Workflow,
};
use sluicegate_store::Owner;
use tempfile::TempDir;
use tokio::sync::{Notify, Semaphore};

use super::*;
use crate::driver::{ActiveRun, Driver};
use crate::{Engine, StopMode, Store};

/// The activity `visit`. It notes its `name`, and then fails on the first visit or waits, if it is told to.
#[derive(Clone)]
struct Visit {
    /// Each name, with the idempotency key that it came with.
    visits: Arc<Mutex<Vec<(String, String)>>>,
    is_waiting: Arc<Notify>,
    may_go_on: Arc<Semaphore>,
}

#[async_trait]
impl NativeActivity for Visit {
    fn name(&self) -> &str {
        "visit"
    }

    fn describe(&self) -> Description {
        Description::new("visit", "1", "").with_config_schema(serde_json::json!({ "type": "object" }))
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let config: Value = parse_config(config)?;
        let name = config["name"].as_str().unwrap().to_owned();
        let is_first = !self.visits.lock().iter().any(|(visited, _)| *visited == name);
        self.visits.lock().push((name.clone(), context.idempotency_key()));
        if is_first && name == "fails" {
            return Err(Failure::user("first-visit", "try again").into());
        }
        if is_first && name == "waits" {
            self.is_waiting.notify_one();
            let _ = self.may_go_on.acquire().await;
        }
        Ok(())
    }
}

struct Fixture {
    engine: Engine,
    activity: Visit,
    folder: TempDir,
}

impl Fixture {
    fn new() -> Self {
        let activity = Visit {
            visits: Arc::default(),
            is_waiting: Arc::default(),
            may_go_on: Arc::new(Semaphore::new(0)),
        };
        let runtime = Runtime::builder().instances(1).cache(None).native(activity.clone()).build().unwrap();
        let folder = TempDir::new().unwrap();
        Self {
            engine: Engine::new(runtime, Store::open(folder.path().join("data")).unwrap()),
            activity,
            folder,
        }
    }

    /// Starts a serial plan with a step for each name. `top` has more keys for the top of its file.
    async fn start(&self, top: &str, names: &[&str]) -> Result<Recorded, Failure> {
        let step = |name: &&str| {
            format!("- {{ name: {name}, pipeline: [{{ use: visit, with: {{ name: {name} }} }}] }}\n")
        };
        let path = self.folder.path().join("plan.yaml");
        std::fs::write(&path, format!("{top}\nserial:\n{}", names.iter().map(step).collect::<String>()))
            .unwrap();
        self.engine.start(Workflow::read(path)?, Variables::new(), tokio::io::empty()).await
    }

    /// Drives a run, and does something to it while its step `waits` is running.
    async fn drive_and(&self, run: Recorded, meanwhile: impl FnOnce(&RunHandle)) -> Report {
        let handle = run.handle();
        let interfere = async {
            self.activity.is_waiting.notified().await;
            meanwhile(&handle);
            self.activity.may_go_on.close();
        };
        tokio::join!(run.drive(), interfere).0
    }

    async fn restart(&self, id: &str) -> Report {
        self.engine.restart(id, RestartOptions::default()).await.unwrap().drive().await
    }

    fn visited(&self) -> Vec<String> {
        self.activity.visits.lock().iter().map(|(name, _)| name.clone()).collect()
    }
}

#[tokio::test]
async fn a_restart_goes_on_from_the_failure_with_the_same_idempotency_key() {
    let fixture = Fixture::new();
    let failed = fixture.start("", &["first", "fails", "last"]).await.unwrap().drive().await;
    assert_eq!(failed.error.unwrap().step.as_deref(), Some("fails"));
    assert_eq!(fixture.restart(&failed.id).await.status, RunStatus::Done);
    assert_eq!(fixture.visited(), ["first", "fails", "fails", "last"]);
    let visits = fixture.activity.visits.lock().clone();
    assert_eq!(visits[1], visits[2]);
    assert_ne!(visits[0].1, visits[1].1);

    let again = fixture.engine.restart(&failed.id, RestartOptions::default()).await;
    assert_eq!(again.err().unwrap().code, Code::AlreadyDone);
}

#[tokio::test]
async fn a_restart_uses_the_frozen_plan_and_says_that_its_file_has_gone() {
    let fixture = Fixture::new();
    let failed = fixture.start("", &["fails"]).await.unwrap().drive().await;
    std::fs::remove_file(fixture.folder.path().join("plan.yaml")).unwrap();
    let run = fixture.engine.restart(&failed.id, RestartOptions::default()).await.unwrap();
    assert!(matches!(run.warnings(), [warning] if warning.message.contains("has gone")));
    assert_eq!(run.drive().await.status, RunStatus::Done);
}

#[tokio::test]
async fn only_one_holder_can_drive_a_run() {
    let fixture = Fixture::new();
    let run = fixture.start("", &["first"]).await.unwrap();
    let id = run.id().to_owned();
    let second = fixture.engine.restart(&id, RestartOptions::default()).await;
    assert_eq!(second.err().unwrap().code, Code::StillRunning);
    drop(run);
    assert_eq!(fixture.restart(&id).await.status, RunStatus::Done);
}

#[tokio::test]
async fn a_graceful_stop_lets_the_running_step_finish_and_starts_no_other() {
    let fixture = Fixture::new();
    let run = fixture.start("", &["waits", "last"]).await.unwrap();
    let report = fixture.drive_and(run, |handle| handle.stop(StopMode::Graceful)).await;
    assert_eq!((report.status, report.steps["waits"].status), (RunStatus::Stopped, StepStatus::Done));
    assert_eq!(fixture.visited(), ["waits"]);
}

#[tokio::test]
async fn a_suspended_run_resumes_without_counting_the_attempt_that_it_left() {
    let fixture = Fixture::new();
    let run = fixture.start("", &["waits", "last"]).await.unwrap();
    let id = fixture.drive_and(run, RunHandle::suspend).await.id;
    assert_eq!(fixture.engine.store().report(&id).unwrap().status, RunStatus::Interrupted);
    assert_eq!(fixture.restart(&id).await.steps["last"].attempts, 1);
    assert_eq!(fixture.visited(), ["waits", "last"]);
}

#[tokio::test]
async fn an_exclusive_workflow_refuses_or_delays_a_second_run() {
    let fixture = Fixture::new();
    let first = fixture.start("exclusive: fail", &["first"]).await.unwrap();
    assert_eq!(
        fixture.start("exclusive: fail", &["refused"]).await.err().unwrap().code,
        Code::AlreadyRunning
    );
    let second = fixture.start("exclusive: wait", &["second"]).await.unwrap();
    let (second, first) = tokio::join!(second.drive(), first.drive());
    assert_eq!([first.status, second.status], [RunStatus::Done; 2]);
    assert_eq!(fixture.visited(), ["first", "second"]);
}

#[tokio::test]
async fn a_driver_that_cannot_go_on_fails_the_report_and_leaves_the_run_to_another() {
    struct Unreachable;

    #[async_trait]
    impl Driver for Unreachable {
        async fn drive(&self, _: &mut ActiveRun) -> Result<(), Failure> {
            Err(Failure::of(Code::NoWorker, "nobody answers"))
        }

        async fn forget_run(&self, _: &Owner, _: &str) -> Result<(), Failure> {
            Ok(())
        }

        async fn forget_owner(&self, _: &Owner) -> Result<(), Failure> {
            Ok(())
        }
    }

    let mut fixture = Fixture::new();
    let embedded = fixture.engine.clone();
    fixture.engine = embedded.clone().with_driver(Arc::new(Unreachable));
    let report = fixture.start("", &["first"]).await.unwrap().drive().await;
    assert_eq!(report.error.unwrap().code, Code::NoWorker);
    fixture.engine = embedded;
    assert_eq!(fixture.restart(&report.id).await.status, RunStatus::Done);
}
