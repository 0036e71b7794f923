//! Running an author's cases in the real sandbox.
//!
//! A case for an activity becomes a pipeline of that one activity, named `test`, which runs as any
//! workflow's would. Its first input and first output are the run's own. Its other inputs are given
//! as literal values, and its other outputs are read from the run's report. A case for an agent
//! starts it, delivers the changes, and stops it.
//!
//! Two of an activity's duties never show in a run that goes well, and are easily broken by code
//! that swallows errors. So a case that has passed, and that expects no error, is run twice more:
//! once with its output closed, when the activity must end with success, and once to be terminated,
//! when it must return within its grace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::{Value, json};
use sluicegate_runtime::advanced::{Delivery, GRACE};
use sluicegate_runtime::{
    Activity, Arity, Code, Component, Control, Failure, Pipeline, Run, Runtime, Secrets, Span, Variables,
    Workflow,
};
use sluicegate_workflow::{Connections, Feed, RUN_INPUT, Source, Step};
use tokio::io::{AsyncReadExt, BufReader};

use crate::compare::{first_difference, is_same};
use crate::{Case, Project};

const DEFAULT_TIMEOUT: Span = Span(Duration::from_secs(30));
/// The activity's name in the pipeline that is made for a case.
const ACTIVITY_NAME: &str = "test";
/// An activity that uses no processor time for this long is taken to be waiting for input.
const IDLE_PERIOD: Duration = Duration::from_millis(50);

/// What came of one check.
pub struct Verdict {
    /// The case's name, and what was checked if that is more than the case says.
    pub name: String,
    /// Why it failed, if it did.
    pub outcome: Result<(), Failure>,
}

/// A project whose component has been built, to run cases against.
pub struct Trial<'a> {
    /// The runtime to run in.
    pub runtime: &'a Runtime,
    /// The project, in whose folder the component and the files that cases name are found.
    pub project: &'a Project,
    /// What the project's build gave.
    pub component: &'a Component,
}

impl Trial<'_> {
    /// Runs a case. An activity that is to succeed is also run with its output closed, and terminated.
    pub async fn run(&self, case: &Case) -> Vec<Verdict> {
        let name = case.name.clone();
        if self.component.is_agent() {
            let outcome = check_error(case, self.run_agent(case).await);
            return vec![Verdict { name, outcome }];
        }
        let (pipeline, input) = match self.prepare(case).await {
            Ok(prepared) => prepared,
            // The case may expect this, for example if it tests that a configuration is refused.
            Err(failure) => return vec![Verdict { name, outcome: check_error(case, Err(failure)) }],
        };
        let new_run = || pipeline.run().secrets(secrets(case));

        let outcome = self.check_outputs(case, new_run().input(input.as_slice())).await;
        let ran_to_success = outcome.is_ok() && case.error.is_none();
        let mut verdicts = vec![Verdict { name, outcome }];
        if !ran_to_success {
            return verdicts;
        }

        // The author has seen the activity's log once, so these runs drop it.
        if self.has_outputs() {
            let report = new_run().input(input.as_slice()).on_log(drop).without_output().await;
            let outcome = report.into_result().map(drop);
            verdicts.push(Verdict { name: format!("{}, with its output closed", case.name), outcome });
        }
        if pipeline.reads_input() {
            let outcome = check_termination(new_run().on_log(drop), &input).await;
            verdicts.push(Verdict { name: format!("{}, terminated", case.name), outcome });
        }
        verdicts
    }

    fn has_outputs(&self) -> bool {
        !self.component.description().outputs.is_empty()
    }

    /// Stands in for a workflow's file, so that paths are relative to the project.
    fn source(&self) -> Source {
        Source::new(None, self.project.folder.clone(), String::new())
    }

    fn activity(&self, case: &Case) -> Activity {
        let mut allow = case.allow.clone();
        allow.secrets.extend(case.secrets.keys().cloned());
        Activity {
            component: format!("./{}", self.project.wasm_name()),
            name: Some(ACTIVITY_NAME.to_owned()),
            with: case.with.clone(),
            allow,
            timeout: Some(case.timeout.unwrap_or(DEFAULT_TIMEOUT)),
            memory: case.memory,
            ..Activity::default()
        }
    }

    /// Makes the pipeline for a case, and reads the input to run it with.
    async fn prepare(&self, case: &Case) -> Result<(Pipeline, Vec<u8>), Failure> {
        let input = case.first_input(&self.project.folder)?;

        let mut feeds = IndexMap::new();
        for (port, blocks) in &case.inputs {
            feeds.insert(port.clone(), vec![Feed::Values(blocks.clone())]);
        }
        // A first port that must be connected gets the run's input even if that is empty.
        if let Some(first) = self.component.description().inputs.first()
            && (input.is_some() || first.arity != Arity::Optional)
            && !feeds.contains_key(&first.name)
        {
            feeds.insert(first.name.clone(), vec![Feed::Output(RUN_INPUT.to_owned())]);
        }

        let activity = Activity {
            from: Some(Connections::ByPort(feeds)),
            report: case.outputs.keys().cloned().collect(),
            ..self.activity(case)
        };
        let output = self.has_outputs().then(|| ACTIVITY_NAME.to_owned());
        let step = Step { pipeline: Some(vec![activity]), output, ..Step::default() };
        let workflow = Workflow::from_step_in(self.source(), step)?;
        let pipeline = self.runtime.pipeline(workflow, &Variables::new()).await?;
        Ok((pipeline, input.unwrap_or_default()))
    }

    /// Runs the activity, and checks its error and each of its outputs against the case.
    async fn check_outputs(&self, case: &Case, run: Run<'_>) -> Result<(), Failure> {
        let mut output = Vec::new();
        let report = run.output(&mut output).await;
        check_error(case, report.clone().into_result().map(drop))?;

        if let Some(expected) = case.first_output(&self.project.folder)? {
            let content = self.component.description().outputs.first().map(|port| port.content);
            if !is_same(content, &expected, &output) {
                return Err(unexpected(first_difference(&expected, &output)));
            }
        }
        for (port, expected) in &case.outputs {
            let actual = match report.outputs.get(&format!("{ACTIVITY_NAME}.{port}")) {
                Some(blocks) => blocks.parse::<Value>().unwrap_or_default(),
                None => Vec::new(),
            };
            if actual != *expected {
                let message = format!("`{port}` is {}, and {} was expected", json!(actual), json!(expected));
                return Err(unexpected(message));
            }
        }
        Ok(())
    }

    async fn run_agent(&self, case: &Case) -> Result<(), Failure> {
        let mut service = self.runtime.service(&self.source(), &self.activity(case), None).await?;
        service.start(&*secrets(case)).await?;
        for (index, change) in case.changes.iter().enumerate() {
            let key = format!("{} {index}", case.name);
            let delivery =
                Delivery { id: &change.id, xml: &change.xml, deleted: change.deleted, key, attempt: 1 };
            service.consume(delivery).await?;
        }
        service.stop().await
    }
}

fn secrets(case: &Case) -> Arc<dyn Secrets> {
    let values = case.secrets.clone();
    Arc::new(move |name: &str| values.get(name).cloned())
}

fn unexpected(message: String) -> Failure {
    Failure::of(Code::Unexpected, message)
}

/// Passes if the guest failed in the way that the case expects, or succeeded and no error is expected.
fn check_error(case: &Case, outcome: Result<(), Failure>) -> Result<(), Failure> {
    let Some(expected) = &case.error else { return outcome };
    match outcome {
        Err(failure) if expected.matches(&failure) => Ok(()),
        Err(failure) => Err(failure.hint("another error was expected")),
        Ok(()) => Err(unexpected("it succeeded, and an error was expected".to_owned())),
    }
}

/// Sends the input without ever ending it, and terminates the activity once it has come to wait.
async fn check_termination(run: Run<'_>, input: &[u8]) -> Result<(), Failure> {
    // For as long as the writing half is kept and not written to, the reading half waits.
    let (_writing_half, silence) = tokio::io::duplex(1);
    let endless_input = BufReader::new(input.chain(silence));
    let control = Control::new();
    let mut run = run.input(endless_input).output(tokio::io::sink()).control(&control).into_future();

    let mut last_running_ms = None;
    loop {
        if let Ok(report) = tokio::time::timeout(IDLE_PERIOD, &mut run).await {
            // It has ended by itself, as one that reads only the start of its input does.
            return report.into_result().map(drop);
        }
        let Some(report) = control.report() else { continue };
        let running_ms = Some(report.activities[ACTIVITY_NAME].running_ms);
        if running_ms == last_running_ms {
            break;
        }
        last_running_ms = running_ms;
    }

    let stopped_at = Instant::now();
    control.stop();
    // The report says `terminated` either way. Only the time shows whether the activity returned.
    drop(run.await);
    if stopped_at.elapsed() < GRACE {
        return Ok(());
    }
    Err(unexpected("it went on after it was told `terminated`, and had to be interrupted".to_owned())
        .hint("let an error from a pipe end the activity"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expecting(error: &str) -> Case {
        Source::inline(format!("error: {error}")).parse().unwrap()
    }

    fn failed() -> Result<(), Failure> {
        Err(unexpected("row 7 is short".to_owned()))
    }

    #[test]
    fn an_expected_error_must_match_in_every_part_that_is_given() {
        for error in ["{}", "{ kind: user, code: unexpected, message: row 7 }"] {
            assert_eq!(check_error(&expecting(error), failed()), Ok(()));
        }
        for error in ["{ kind: temporary }", "{ kind: user, code: other }", "{ message: row 8 }"] {
            assert_eq!(
                check_error(&expecting(error), failed()).unwrap_err().hints,
                ["another error was expected"]
            );
        }
    }

    #[test]
    fn success_passes_only_if_no_error_is_expected() {
        assert_eq!(check_error(&Case::default(), Ok(())), Ok(()));
        assert_eq!(check_error(&Case::default(), failed()), failed());
        let failure = check_error(&expecting("{}"), Ok(())).unwrap_err();
        assert_eq!(failure.message, "it succeeded, and an error was expected");
    }
}
