//! Recording that a run begins.

use std::collections::HashSet;

use sluicegate_plan::{Plan, Start, State};
use sluicegate_runtime::advanced::{ActivityCodes, Program, new_run_id, today};
use sluicegate_runtime::{ActivityCode, Code, Failure, Variables, Workflow};
use sluicegate_store::runs::{FrozenPlan, RunStart, Runs, StepRow};
use sluicegate_store::time::now;
use sluicegate_store::{Lock, LockName};
use sluicegate_workflow::Exclusive;
use tokio::io::AsyncRead;

use super::check::CheckedPlan;
use super::recorded::Turn;
use super::{Recorded, RunHandle};
use crate::Engine;
use crate::driver::ActiveRun;

/// A new run of a workflow that is loaded already.
pub struct Submission {
    /// The workflow. Its components are standard ones, or are in the store.
    pub program: Program,
    /// The values in place of its defaults.
    pub variables: Variables,
    /// `${run.date}`, if that is not today.
    pub date: Option<String>,
    /// An idempotency key, by which a repeat of the request can find the run.
    pub key: Option<String>,
}

/// A run that is ready to be recorded, for the first time or for a restart.
pub(super) struct Launch {
    pub(super) checked: CheckedPlan,
    pub(super) frozen: FrozenPlan,
    /// The code that has to be stored with it.
    pub(super) codes: Vec<ActivityCode>,
    pub(super) state: State,
    pub(super) run_lock: Lock,
    pub(super) idempotency_key: Option<String>,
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
            let message = "a recorded run needs a workflow that was parsed from text";
            return Err(Failure::of(Code::InvalidWorkflow, message));
        }
        let codes = self.runtime.fetch_all(&workflow, ActivityCodes::new()).await?;
        let program = self.runtime.program(workflow, &codes).await?;
        let submission = Submission { program, variables, date: None, key: None };
        self.begin(submission, codes.into_values().collect(), input).await
    }

    /// As [`start`](Self::start), for a workflow that is run often.
    pub async fn submit(&self, submission: Submission, input: impl AsyncRead) -> Result<Recorded, Failure> {
        let used = submission.program.digests();
        let is_used = |code: &ActivityCode| used.values().any(|digest| *digest == code.digest());
        let built_in = self.runtime.built_in().filter(is_used).collect();
        self.begin(submission, built_in, input).await
    }

    async fn begin(
        &self,
        submission: Submission,
        codes: Vec<ActivityCode>,
        input: impl AsyncRead,
    ) -> Result<Recorded, Failure> {
        let Submission { program, variables, date, key } = submission;
        let start = Start { id: new_run_id(), date: date.unwrap_or_else(today), variables };
        let state = Plan::new(program.workflow(), start.clone()).state(Default::default());
        let checked = CheckedPlan::new(&self.runtime, program, &start.variables, &HashSet::new()).await?;
        self.runtime.meter().store(checked.program.workflow().source().text.len() as u64)?;

        let run_lock = Lock::take(&self.store, LockName::Run(&start.id)).await?;
        let frozen = FrozenPlan::new(&checked.program, start, checked.reads_input());
        let input = frozen.has_input.then_some(input);
        self.record(Launch { checked, frozen, codes, state, run_lock, idempotency_key: key }, input).await
    }

    /// Commits all that the run needs, unless `exclusive: fail` refuses it.
    pub(super) async fn record(
        &self,
        launch: Launch,
        input: Option<impl AsyncRead>,
    ) -> Result<Recorded, Failure> {
        let Launch { checked, frozen, codes, state, run_lock, idempotency_key } = launch;
        let CheckedPlan { program, pipelines, mut warnings } = checked;
        let workflow = program.workflow();
        let turn = self.ask_for_turn(workflow, &frozen)?;
        if let Turn::AwaitsWorkflow(_) = turn {
            warnings.push(frozen.already_running().hint("this one waits for it"));
        }

        let runs = Runs::of(&self.store);
        if let Some(input) = input {
            runs.save_input(&frozen.start.id, input, &self.runtime.meter()).await?;
        }
        let mut blobs: Vec<_> = codes.iter().map(|code| (code.digest(), code.stored_bytes())).collect();
        blobs.push((frozen.text, workflow.source().text.clone().into()));
        let steps = StepRow::all(&Plan::new(workflow, frozen.start.clone()), &state);
        let record = runs
            .begin(RunStart { frozen: frozen.clone(), blobs, steps, time: now(), idempotency_key })
            .await?;

        let handle = RunHandle::new(record);
        let run = ActiveRun { runtime: self.runtime.clone(), frozen, program, pipelines, state, handle };
        Ok(Recorded { run, driver: self.driver.clone(), warnings, turn, _run_lock: run_lock })
    }

    /// Takes the lock of the workflow's file, if the workflow is `exclusive` and the lock is free.
    fn ask_for_turn(&self, workflow: &Workflow, frozen: &FrozenPlan) -> Result<Turn, Failure> {
        let Some(exclusive) = workflow.root().exclusive else {
            return Ok(Turn::Granted { _workflow_lock: None });
        };
        // A tenant's workflow has a name and no file.
        let file = frozen.path().canonicalize().unwrap_or_else(|_| frozen.path());
        match (Lock::try_take(&self.store, LockName::Workflow(&file))?, exclusive) {
            (Some(lock), _) => Ok(Turn::Granted { _workflow_lock: Some(lock) }),
            (None, Exclusive::Wait) => Ok(Turn::AwaitsWorkflow(file)),
            (None, Exclusive::Fail) => Err(frozen.already_running()),
        }
    }
}
