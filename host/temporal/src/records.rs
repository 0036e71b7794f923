//! Reading and stopping the command line's runs from any machine, and publishing a pipeline by name.

use futures_util::{StreamExt, TryStreamExt, stream};
use sluicegate_engine::{RunAttempt, RunSummary, StopMode, Store};
use sluicegate_runtime::advanced::{ActivityCodes, Data, Program};
use sluicegate_runtime::{Code, Failure, RunStatus};
use sluicegate_store::runs::{Bookmark, FrozenPlan, RunStart, Runs, Update, only_match};
use sluicegate_store::time::timestamp;
use sluicegate_store::{Blobs, Lock, LockName, Owner};
use temporalio_client::errors::WorkflowInteractionError;

use crate::cluster::unavailable;
use crate::messages::{RunRef, Stint, StintRef, home};
use crate::plan::PlanWorkflow;
use crate::{Bucket, Cluster};

impl Stint {
    pub(crate) fn summary(&self, last: Option<&Update>) -> RunSummary {
        let (status, error) = last.and_then(|last| last.end.clone()).unwrap_or_default();
        let latest = RunAttempt {
            status,
            started: timestamp(self.started),
            ended: last.map(|last| timestamp(last.time)),
            error,
        };
        RunSummary { id: self.frozen.start.id.clone(), workflow: self.frozen.title().to_owned(), latest }
    }
}

pub(crate) fn own(id: &str) -> RunRef {
    RunRef { owner: Owner::Local, id: id.to_owned() }
}

pub(crate) fn published(name: &str) -> String {
    format!("{}/published/{name}", home(&Owner::Local))
}

impl Bucket {
    /// Stores a pipeline with its components, for workflows in any language to call by `name`.
    pub async fn publish(&self, name: &str, program: &Program, files: &ActivityCodes) -> Result<(), Failure> {
        if program.workflow().is_plan() {
            return Err(Failure::of(Code::NotAPipeline, "only a pipeline can be called as an activity")
                .hint("run a plan with `run --temporal`"));
        }
        let (frozen, blobs) = (FrozenPlan::new(program, Default::default(), true), own("").blobs());
        for wasm in files.values() {
            self.keep_blob(&blobs, wasm.digest(), || Ok(wasm.stored_bytes())).await?;
        }
        self.keep_blob(&blobs, frozen.text, || Ok(program.workflow().source().text.clone().into())).await?;
        self.write(&published(name), &frozen).await
    }
}

impl Cluster {
    pub(crate) async fn ids(&self, owner: &Owner) -> Result<Vec<String>, Failure> {
        self.bucket.names(&(home(owner) + "/index")).await
    }

    /// The whole id of the run whose id is, or begins with, `start`.
    async fn find(&self, start: &str) -> Result<String, Failure> {
        if let Some(run) = self.bucket.find::<RunSummary>(&own(start).summary()).await.ok().flatten() {
            return Ok(run.id);
        }
        let matches =
            self.ids(&Owner::Local).await?.into_iter().filter(|id| id.starts_with(&start.to_lowercase()));
        only_match(start, matches.take(2).collect())
    }

    /// Up to `limit` runs, newest first.
    pub async fn runs(&self, limit: u32) -> Result<Vec<RunSummary>, Failure> {
        let summary = async |id: String| {
            let read = async || self.bucket.read::<RunSummary>(&own(&id).summary()).await;
            let mut run = read().await?;
            if run.latest.status == RunStatus::Running && self.running(&id).await?.is_none() {
                // It may have ended between the two looks.
                run = read().await?;
                run.latest.status =
                    if run.latest.ended.is_none() { RunStatus::Interrupted } else { run.latest.status };
            }
            Ok(run)
        };
        stream::iter(self.ids(&Owner::Local).await?.into_iter().rev().take(limit as usize))
            .map(summary)
            .buffered(16)
            .try_collect()
            .await
    }

    /// Copies a run into `store`, with its plan and components if `whole`. If it is running,
    /// this gives its lock, and it counts as running there for as long as that is held.
    pub async fn fetch(&self, id: &str, store: &Store, whole: bool) -> Result<Option<Lock>, Failure> {
        let run = own(&self.find(id).await?);
        let (is_running, names) =
            (self.running(&run.id).await?.is_some(), self.bucket.names(&run.path("stints")).await?);
        let mut held = None;
        for name in &names {
            let (stint, is_last) =
                (StintRef { run: run.clone(), name: name.clone() }, names.last() == Some(name));
            let began = self.bucket.read::<Stint>(&stint.path()).await?;
            let (updates, are_all) = if is_last {
                self.updates(&stint, 0).await?
            } else {
                (self.archived(&stint, 0).await?, true)
            };
            if whole && !are_all && !is_running {
                return Err(Failure::of(
                    Code::NoWorker,
                    "only a worker can say how far this run got, and none answers",
                )
                .hint("start one with `sluicegate worker`"));
            }
            if whole && is_last {
                for digest in began.frozen.blobs() {
                    Blobs::of(store).put(self.bucket.blob(&run.blobs(), digest).await?).await?;
                }
            }
            let lock = Lock::take(store, LockName::Run(&run.id)).await?;
            let start = RunStart {
                frozen: began.frozen,
                blobs: Vec::new(),
                steps: began.steps,
                time: began.started,
                idempotency_key: None,
            };
            let bookmark = Bookmark { attempt: stint.name, updates: updates.len() };
            Runs::of(store).begin(start).await?.follow(updates, bookmark).await?;
            held = (is_last && is_running).then_some(lock);
        }
        Ok(held)
    }

    /// Asks a run to stop, and gives its whole id.
    pub async fn stop(&self, id: &str, mode: StopMode) -> Result<String, Failure> {
        let id = self.find(id).await?;
        match self.workflow(&id).signal(PlanWorkflow::stop, mode, Default::default()).await {
            Ok(()) => Ok(id),
            // Temporal says this of a workflow that has ended, too.
            Err(WorkflowInteractionError::NotFound(_)) => {
                Err(Failure::of(Code::NotRunning, format!("the run {id} is not running")))
            }
            Err(error) => Err(unavailable(error)),
        }
    }

    /// Stores the input of a run that has been recorded without it, before that is driven.
    pub async fn give_input(&self, id: &str, input: Data<'_>) -> Result<(), Failure> {
        self.bucket.upload(&own(id).path("input"), input, |_| Ok(())).await
    }

    /// The output of a run whose file is one pipeline.
    pub async fn output(&self, id: &str) -> Result<Option<Data<'static>>, Failure> {
        self.bucket.stream(&own(id).path("output")).await
    }
}
