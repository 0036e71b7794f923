//! Checking a plan and recording that it begins.

use indexmap::IndexMap;
use sluicegate_plan::{Plan, Start, State};
use sluicegate_runtime::{Failure, Pipeline, Program, Variables, Vault, Workflow, new_run_id};
use sluicegate_workflow::Exclusive;
use tokio::io::AsyncRead;
use tokio::sync::watch;

use super::frozen::Files;
use super::{Frozen, RunHandle};
use crate::store::{Lock, RunKey};
use crate::{Engine, Store};

/// A run that is on disk, and that only this process can drive. Dropping it leaves it `interrupted`.
#[must_use = "a run makes progress only while it is driven"]
pub struct Recorded {
    pub(super) engine: Engine,
    pub(super) key: RunKey,
    pub(super) start: Start,
    pub(super) checked: Checked,
    pub(super) state: State,
    pub(super) handle: RunHandle,
    pub(super) stop: watch::Receiver<Option<bool>>,
    /// The key of the lock that `exclusive: wait` is still to get.
    pub(super) awaits: Option<String>,
    pub(super) _locks: Vec<Lock>,
}

impl Recorded {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.key.id
    }

    /// What the user should know before it goes on.
    pub fn warnings(&self) -> &[Failure] {
        &self.checked.warnings
    }

    /// The way to stop it and watch it while it is driven.
    pub fn handle(&self) -> RunHandle {
        self.handle.clone()
    }
}

/// A plan whose steps have been checked against their components.
pub(super) struct Checked {
    pub(super) program: Program,
    pub(super) pipelines: IndexMap<String, Pipeline>,
    pub(super) warnings: Vec<Failure>,
}

impl Checked {
    pub(super) fn reads_input(&self) -> bool {
        self.pipelines.values().any(Pipeline::reads_input)
    }
}

impl Engine {
    /// Checks a workflow, freezes it with its components and variables, and records a new run.
    /// `input` is read, to its end, only if a step reads it.
    pub async fn start(
        &self,
        workflow: Workflow,
        variables: Variables,
        input: impl AsyncRead,
    ) -> Result<Recorded, Failure> {
        if workflow.source().name.is_none() {
            return Err(Failure::user(
                "invalid-workflow",
                "a recorded run needs a workflow that was parsed from text",
            ));
        }
        let files = self.runtime.fetch_all(&workflow, Files::new()).await?;
        let start = Start { id: new_run_id(), date: sluicegate_runtime::today(), variables };
        let state = Plan::new(&workflow, start.clone()).state(Default::default());
        let checked = self.check(workflow, &files, &start, &|_| false).await?;
        let lock = self.store.lock(&Store::run_lock(&start.id)).await?;
        let input = checked.reads_input().then_some(input);
        self.record(checked, &files, (start, input.is_some()), state, lock, input).await
    }

    /// Checks every step, and that the secrets which unfinished ones need have values.
    pub(super) async fn check(
        &self,
        workflow: Workflow,
        files: &Files,
        start: &Start,
        is_finished: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Checked, Failure> {
        workflow.check_variables(&start.variables, false)?;
        let program = self.runtime.program(workflow, files).await?;
        let (pipelines, mut warnings) = (program.steps(&start.variables).await?, Vec::new());
        for path in program.workflow().enabled_paths() {
            let Some((_, name, pipeline)) = path
                .last()
                .and_then(|step| pipelines.get_full(&step.name))
                .filter(|(_, name, _)| !is_finished(name))
            else {
                continue;
            };
            let in_step = |mut failure: Failure| {
                failure.step = Some(name.clone());
                failure
            };
            warnings.extend(pipeline.unmet_needs().iter().cloned().map(in_step));
            let vault = Vault::open(&**self.runtime.secrets(), pipeline.required_secrets());
            match pipeline.required_secrets().find_map(|secret| vault.require(secret).err()).map(in_step) {
                // Its branch may never be chosen.
                Some(missing) if path.iter().any(|step| step.case.is_some()) => warnings.push(missing),
                Some(missing) => return Err(missing),
                None => {}
            }
        }
        Ok(Checked { program, pipelines, warnings })
    }

    pub(super) async fn record(
        &self,
        mut checked: Checked,
        files: &Files,
        (start, has_input): (Start, bool),
        state: State,
        lock: Lock,
        input: Option<impl AsyncRead>,
    ) -> Result<Recorded, Failure> {
        let workflow = checked.program.workflow();
        let (frozen, blobs) = Frozen::new(workflow, files, start.clone(), has_input);
        let (mut locks, mut awaits) = (vec![lock], None);
        if let Some(exclusive) = workflow.root().exclusive {
            let file = frozen.path().canonicalize().unwrap_or_else(|_| frozen.path());
            let key = format!("workflow {} {}", self.store.tenant(), file.display());
            let busy = Failure::temporary(
                "already-running",
                format!("another run of `{}` is under way", frozen.title()),
            );
            match (self.store.try_lock(&key)?, exclusive) {
                (Some(lock), _) => locks.push(lock),
                (None, Exclusive::Fail) => return Err(busy),
                (None, Exclusive::Wait) => {
                    checked.warnings.push(busy.hint("this one waits for it"));
                    awaits = Some(key);
                }
            }
        }
        if let Some(input) = input {
            self.store.save_input(&start.id, input).await?;
        }
        let key = self.store.begin(&frozen, blobs, &state).await?;
        let (handle, stop) = RunHandle::new(self.store.clone(), key.id.clone());
        Ok(Recorded { engine: self.clone(), key, start, checked, state, handle, stop, awaits, _locks: locks })
    }
}
