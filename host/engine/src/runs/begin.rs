//! Checking a plan and recording that it begins.

use indexmap::IndexMap;
use sluicegate_plan::{Plan, Start, State};
use sluicegate_runtime::advanced::{ActivityCodes, Program, Vault, new_run_id};
use sluicegate_runtime::{ActivityCode, Code, Failure, Pipeline, Variables, Workflow};
use sluicegate_workflow::Exclusive;
use tokio::io::AsyncRead;

use super::{Frozen, Recorded, RunHandle, StepRow};
use crate::store::{Lock, now, request_digest};
use crate::{Engine, Store};

/// A new run of a workflow that is loaded already.
pub struct Submission {
    /// The workflow. Its components are standard ones, or are in the store.
    pub program: Program,
    /// The values in place of its defaults.
    pub variables: Variables,
    /// `${run.date}`, if that is not today.
    pub date: Option<String>,
    /// What [`Store::repeated`] finds the run by.
    pub key: Option<String>,
}

/// What is recorded as a run begins, or begins again.
pub(super) struct Beginning {
    pub(super) checked: Checked,
    pub(super) components: Vec<ActivityCode>,
    pub(super) start: Start,
    pub(super) has_input: bool,
    pub(super) state: State,
    pub(super) lock: Lock,
    pub(super) key: Option<String>,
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
            return Err(Failure::of(
                Code::InvalidWorkflow,
                "a recorded run needs a workflow that was parsed from text",
            ));
        }
        let files = self.runtime.fetch_all(&workflow, ActivityCodes::new()).await?;
        let program = self.runtime.program(workflow, &files).await?;
        let submission = Submission { program, variables, date: None, key: None };
        self.begin(submission, files.into_values().collect(), input).await
    }

    /// As [`start`](Self::start), for a workflow that is run often.
    pub async fn submit(&self, submission: Submission, input: impl AsyncRead) -> Result<Recorded, Failure> {
        let used = submission.program.digests();
        let standard =
            self.runtime.built_in().filter(|wasm| used.values().any(|digest| *digest == wasm.digest()));
        self.begin(submission, standard.collect(), input).await
    }

    async fn begin(
        &self,
        Submission { program, variables, date, key }: Submission,
        components: Vec<ActivityCode>,
        input: impl AsyncRead,
    ) -> Result<Recorded, Failure> {
        let start = Start {
            id: new_run_id(),
            date: date.unwrap_or_else(sluicegate_runtime::advanced::today),
            variables,
        };
        let state = Plan::new(program.workflow(), start.clone()).state(Default::default());
        let checked = self.check(program, &start, &|_| false).await?;
        self.runtime.meter().store(checked.program.workflow().source().text.len() as u64)?;
        let (lock, has_input) = (self.store.lock(&Store::run_lock(&start.id)).await?, checked.reads_input());
        self.record(
            Beginning { checked, components, start, has_input, state, lock, key },
            has_input.then_some(input),
        )
        .await
    }

    /// Checks every step, and that the secrets which unfinished ones need have values.
    pub(super) async fn check(
        &self,
        program: Program,
        start: &Start,
        is_finished: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Checked, Failure> {
        program.workflow().check_variables(&start.variables, false)?;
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
        Beginning { mut checked, components, start, has_input, state, lock, key }: Beginning,
        input: Option<impl AsyncRead>,
    ) -> Result<Recorded, Failure> {
        let workflow = checked.program.workflow().clone();
        let steps = StepRow::all(&Plan::new(&workflow, start.clone()), &state);
        let frozen = Frozen::new(&checked.program, start, has_input);
        let (mut locks, mut awaits) = (vec![lock], None);
        if let Some(exclusive) = workflow.root().exclusive {
            let file = frozen.path().canonicalize().unwrap_or_else(|_| frozen.path());
            let key = format!("workflow {} {}", self.store.tenant(), file.display());
            let busy = frozen.already_running();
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
            self.store.save_input(&frozen.start.id, input, &self.runtime.meter()).await?;
        }
        let text = (frozen.text, workflow.source().text.clone().into());
        let blobs =
            components.iter().map(|wasm| (wasm.digest(), wasm.stored_bytes())).chain([text]).collect();
        let request = key.map(|key| (key, request_digest(frozen.title(), &frozen.start.variables)));
        let key = self.store.begin(&frozen, blobs, steps, now(), request).await?;
        let handle = RunHandle::new(self.store.clone(), key.id.clone());
        Ok(Recorded { engine: self.clone(), key, frozen, checked, state, handle, awaits, locks })
    }
}
