//! One attempt at a pipeline step, as every driver has it done.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sluicegate_plan::{Outcome, Plan, State, StepId};
use sluicegate_runtime::advanced::{Data, Program, Stash};
use sluicegate_runtime::{Code, Control, Failure, LogLine, Pipeline, Report, RunStatus, Secrets};
use sluicegate_workflow::Step;
use sluicegate_workflow::template::Lookup;
use tokio::io::AsyncWrite;
use tracing::Instrument;

use crate::StoredLine;

/// What the reducer's [`Run`](sluicegate_plan::Command::Run) asks for, in a form that can travel.
#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    /// The run's id.
    pub run: String,
    /// The step's name in the workflow.
    pub step: String,
    /// The name that its record is stored under.
    pub name: String,
    /// Counts from 1.
    pub attempt: u32,
    /// The same for each attempt until one succeeds, and different for all other work.
    pub work: String,
    sets_variable: bool,
    values: BTreeMap<String, Result<Value, Failure>>,
}

/// What a task is given where it is done.
pub struct Workplace<'a, L> {
    /// The run's input.
    pub input: Data<'a>,
    /// The run's store.
    pub stash: Arc<dyn Stash>,
    /// Terminates the pipeline.
    pub control: &'a Control,
    /// Its secrets.
    pub secrets: Arc<dyn Secrets>,
    /// Where its output goes, if not into the report.
    pub output: Option<&'a mut (dyn AsyncWrite + Send + Unpin)>,
    /// Takes its log lines.
    pub on_log: L,
}

impl Task {
    /// The attempt that is due at a step, without the values of its variables.
    pub fn new(tenant: &str, plan: &Plan<'_>, state: &State, id: StepId) -> Self {
        let (run, step, name, record) =
            (&plan.start().id, plan.step(state, id), state.name(id), state.record(id));
        Self {
            run: run.clone(),
            step: step.name.clone(),
            name: name.to_owned(),
            attempt: record.attempts,
            work: format!("{tenant}\0{run}\0{name}\0{}", record.successes),
            sets_variable: step.set.is_some(),
            values: BTreeMap::new(),
        }
    }

    /// Adds the values that [`prepare`](Self::prepare) needs.
    #[must_use]
    pub fn with_values(self, plan: &Plan<'_>, state: &State, id: StepId) -> Self {
        let value = |name: String| (name.clone(), plan.variable(state, id, &name));
        Self { values: plan.step(state, id).variables_used().into_iter().map(value).collect(), ..self }
    }

    /// The step's pipeline, with the variables as they are now.
    pub async fn prepare(&self, program: &Program, step: &Step) -> Result<Pipeline, Failure> {
        let unset =
            |name: &str| Failure::of(Code::UnsetVariable, format!("the variable `{name}` has no value"));
        program
            .step(step, &|name| self.values.get(name).ok_or_else(|| unset(name))?.clone().map(Lookup::Known))
            .await
    }

    /// Runs the pipeline, and says what came of it.
    pub async fn perform<L: Fn(StoredLine) + Send + Sync + 'static>(
        self,
        pipeline: Result<Pipeline, Failure>,
        Workplace { input, stash, control, secrets, output, on_log }: Workplace<'_, L>,
    ) -> (Outcome, Report) {
        let Self { run, name, attempt, work, sets_variable, .. } = self;
        let pipeline = match pipeline {
            Ok(pipeline) => pipeline,
            Err(failure) => return (Outcome::Failed(failure.clone()), Report::refused(run, failure)),
        };
        let span = tracing::info_span!("step", name, attempt);
        let on_log = move |line: LogLine| {
            on_log(StoredLine { time: jiff::Timestamp::now(), step: name.clone(), attempt, line });
        };
        let run = pipeline.run().id(run).input(input).stash(stash).attempt(work, attempt).control(control);
        let run = output.into_iter().fold(run, |run, output| run.output(output));
        let report = run.secrets(secrets).on_log(on_log).into_future().instrument(span).await;
        let outcome = match (report.status, &report.error) {
            (RunStatus::Done, _) if sets_variable => Outcome::Done(pipeline.output_value(&report)),
            (RunStatus::Done, _) => Outcome::Done(Value::Null),
            (_, Some(failure)) => Outcome::Failed(failure.clone()),
            (_, None) => Outcome::Terminated,
        };
        (outcome, report)
    }
}
