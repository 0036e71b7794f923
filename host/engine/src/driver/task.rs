//! One attempt at a pipeline step, as every driver has it done.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_plan::{Outcome, Plan, State, StepId};
use sluicegate_runtime::advanced::{Data, Program, Stash};
use sluicegate_runtime::{Code, Control, Failure, LogLine, Pipeline, Report, RunStatus, Secrets};
use sluicegate_store::Owner;
use sluicegate_store::runs::StoredLine;
use sluicegate_workflow::Step;
use sluicegate_workflow::template::Lookup;
use tokio::io::AsyncWrite;
use tracing::Instrument;

/// What the reducer's [`Run`](sluicegate_plan::Command::Run) asks for. It can travel to another machine
/// as JSON, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// The run's id.
    pub run: String,
    /// The step's name in the workflow.
    pub step: String,
    /// The name that its record is stored under, which for an exception step includes the step that failed.
    pub name: String,
    /// Counts from 1.
    pub attempt: u32,
    /// What its idempotency keys are made from. It is the same for each attempt until one succeeds, and
    /// different for all other work.
    pub work: String,
    sets_variable: bool,
    /// The variables that the step uses, or why each has no value.
    values: BTreeMap<String, Result<Value, Failure>>,
}

/// What a task is given where it is performed.
pub struct TaskEnvironment<'a, L> {
    /// The run's input.
    pub input: Data<'a>,
    /// Where `store-put` and `store-get` keep data.
    pub stash: Arc<dyn Stash>,
    /// Terminates the pipeline.
    pub control: &'a Control,
    /// Where its secrets come from.
    pub secrets: Arc<dyn Secrets>,
    /// Where its output goes, if not into the report.
    pub output: Option<&'a mut (dyn AsyncWrite + Send + Unpin)>,
    /// Takes its log lines.
    pub on_log: L,
}

impl Task {
    /// The attempt that is due at a step, without the values of its variables.
    pub fn new(owner: &Owner, plan: &Plan<'_>, state: &State, id: StepId) -> Self {
        let run = &plan.start().id;
        let step = plan.step(state, id);
        let name = state.name(id);
        let record = state.record(id);
        Self {
            run: run.clone(),
            step: step.name.clone(),
            name: name.to_owned(),
            attempt: record.attempts,
            work: format!("{}\0{run}\0{name}\0{}", owner.key(), record.successes),
            sets_variable: step.set.is_some(),
            values: BTreeMap::new(),
        }
    }

    /// Adds the values that [`prepare`](Self::prepare) needs.
    #[must_use]
    pub fn with_values(mut self, plan: &Plan<'_>, state: &State, id: StepId) -> Self {
        for name in plan.step(state, id).variables_used() {
            let value = plan.variable(state, id, &name);
            self.values.insert(name, value);
        }
        self
    }

    /// The step's pipeline, with the variables as they were when the attempt became due.
    pub async fn prepare(&self, program: &Program, step: &Step) -> Result<Pipeline, Failure> {
        let lookup = |name: &str| match self.values.get(name) {
            Some(value) => value.clone().map(Lookup::Known),
            None => Err(Failure::of(Code::UnsetVariable, format!("the variable `{name}` has no value"))),
        };
        program.step(step, &lookup).await
    }

    /// What came of an attempt of the run `run` that could not begin.
    pub fn refused(run: String, failure: Failure) -> (Outcome, Report) {
        (Outcome::Failed(failure.clone()), Report::refused(run, failure))
    }

    /// Runs the pipeline, unless it could not be prepared, and says what came of the attempt.
    pub async fn perform<L: Fn(StoredLine) + Send + Sync + 'static>(
        self,
        pipeline: Result<Pipeline, Failure>,
        environment: TaskEnvironment<'_, L>,
    ) -> (Outcome, Report) {
        let Self { run: run_id, name, attempt, work, sets_variable, .. } = self;
        let TaskEnvironment { input, stash, control, secrets, output, on_log } = environment;
        let pipeline = match pipeline {
            Ok(pipeline) => pipeline,
            Err(failure) => return Self::refused(run_id, failure),
        };

        let span = tracing::info_span!("step", name, attempt);
        let on_log = move |line: LogLine| {
            on_log(StoredLine { time: jiff::Timestamp::now(), step: name.clone(), attempt, line });
        };
        let mut run = pipeline
            .run()
            .id(run_id)
            .input(input)
            .stash(stash)
            .attempt(work, attempt)
            .control(control)
            .secrets(secrets)
            .on_log(on_log);
        if let Some(output) = output {
            run = run.output(output);
        }
        let report = run.into_future().instrument(span).await;

        let outcome = match (report.status, &report.error) {
            (RunStatus::Done, _) if sets_variable => Outcome::Done(pipeline.output_value(&report)),
            (RunStatus::Done, _) => Outcome::Done(Value::Null),
            (_, Some(failure)) => Outcome::Failed(failure.clone()),
            (_, None) => Outcome::Terminated,
        };
        (outcome, report)
    }
}
