//! Running an author's cases in the real sandbox, and seeing how an activity takes an early end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use serde_json::{Value, json};
use sluicegate_runtime::advanced::GRACE;
use sluicegate_runtime::{
    Activity, Arity, Component, Content, Control, Failure, Pipeline, Run, Runtime, Secrets, Span, Variables,
    Workflow,
};
use sluicegate_workflow::{Connections, Feed, RUN_INPUT, Source, Step};
use tokio::io::{AsyncReadExt, BufReader};

use crate::{Case, Project};

const USUAL_TIMEOUT: Span = Span(Duration::from_secs(30));
/// The activity's name in the pipeline that is made for a case.
const SUBJECT: &str = "test";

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
    /// The project.
    pub project: &'a Project,
    /// What its build gave.
    pub component: &'a Component,
}

fn unexpected(message: String) -> Failure {
    Failure::user("unexpected", message)
}

impl Trial<'_> {
    /// Runs a case. An activity that is to succeed is also run with its output closed, and terminated.
    pub async fn run(&self, case: &Case) -> Vec<Verdict> {
        let verdict = |check: &str, outcome| Verdict { name: format!("{}{check}", case.name), outcome };
        if self.component.is_agent() {
            return vec![verdict("", judge(case, self.deliver(case).await))];
        }
        let (pipeline, input) = match self.prepare(case).await {
            Ok(prepared) => prepared,
            Err(failure) => return vec![verdict("", judge(case, Err(failure)))],
        };
        let run = || pipeline.run().secrets(secrets(case));
        let mut verdicts = vec![verdict("", self.compare(case, run().input(input.as_slice())).await)];
        if case.error.is_none() && verdicts[0].outcome.is_ok() {
            if !self.component.description().outputs.is_empty() {
                let closed = run().input(input.as_slice()).on_log(drop).without_output().await;
                verdicts.push(verdict(", with its output closed", closed.into_result().map(drop)));
            }
            if pipeline.reads_input() {
                verdicts.push(verdict(", terminated", terminate(run().on_log(drop), &input).await));
            }
        }
        verdicts
    }

    fn source(&self) -> Source {
        Source::new(None, self.project.folder.clone(), String::new())
    }

    fn activity(&self, case: &Case) -> Activity {
        let mut allow = case.allow.clone();
        allow.secrets.extend(case.secrets.keys().cloned());
        Activity {
            component: format!("./{}.wasm", self.project.name),
            name: Some(SUBJECT.to_owned()),
            with: case.with.clone(),
            allow,
            timeout: case.timeout.or(Some(USUAL_TIMEOUT)),
            memory: case.memory,
            ..Activity::default()
        }
    }

    fn content(&self, text: Option<&String>, file: Option<&String>) -> Result<Option<Vec<u8>>, Failure> {
        let read = |file: &String| {
            std::fs::read(self.project.folder.join(file)).map_err(|error| {
                Failure::user("unreadable-file", format!("cannot read `{file}`")).because(&error)
            })
        };
        file.map(read).transpose().map(|read| read.or_else(|| text.cloned().map(String::into_bytes)))
    }

    async fn prepare(&self, case: &Case) -> Result<(Pipeline, Vec<u8>), Failure> {
        let input = self.content(case.input.as_ref(), case.input_file.as_ref())?;
        let mut from: IndexMap<_, _> = case
            .inputs
            .iter()
            .map(|(port, blocks)| (port.clone(), vec![Feed::Values(blocks.clone())]))
            .collect();
        if let Some(first) = self
            .component
            .description()
            .inputs
            .first()
            .filter(|port| input.is_some() || port.arity != Arity::Optional)
        {
            from.entry(first.name.clone()).or_insert_with(|| vec![Feed::Output(RUN_INPUT.to_owned())]);
        }
        let subject = Activity {
            from: Some(Connections::ByPort(from)),
            report: case.outputs.keys().cloned().collect(),
            ..self.activity(case)
        };
        let output = (!self.component.description().outputs.is_empty()).then(|| SUBJECT.to_owned());
        let step = Step { pipeline: Some(vec![subject]), output, ..Step::default() };
        let pipeline =
            self.runtime.pipeline(Workflow::from_step_in(self.source(), step)?, &Variables::new()).await?;
        Ok((pipeline, input.unwrap_or_default()))
    }

    async fn compare(&self, case: &Case, run: Run<'_>) -> Result<(), Failure> {
        let mut output = Vec::new();
        let report = run.output(&mut output).await;
        judge(case, report.clone().into_result().map(drop))?;
        if let Some(expected) = self.content(case.output.as_ref(), case.output_file.as_ref())? {
            let content = self.component.description().outputs.first().map(|port| port.content);
            if !is_same(content, &expected, &output) {
                return Err(difference(&expected, &output));
            }
        }
        for (port, expected) in &case.outputs {
            let actual = report
                .outputs
                .get(&format!("{SUBJECT}.{port}"))
                .and_then(|blocks| blocks.parse::<Value>().ok())
                .unwrap_or_default();
            if actual != *expected {
                return Err(unexpected(format!(
                    "`{port}` is {}, and {} was expected",
                    json!(actual),
                    json!(expected)
                )));
            }
        }
        Ok(())
    }

    async fn deliver(&self, case: &Case) -> Result<(), Failure> {
        let mut service = self.runtime.service(&self.source(), &self.activity(case), None).await?;
        service.start(&*secrets(case)).await?;
        for (change, number) in case.changes.iter().zip(0..) {
            service
                .consume(&change.id, &change.xml, change.deleted, (format!("{} {number}", case.name), 1))
                .await?;
        }
        service.stop().await
    }
}

fn secrets(case: &Case) -> Arc<dyn Secrets> {
    let values = case.secrets.clone();
    Arc::new(move |name: &str| values.get(name).cloned())
}

fn judge(case: &Case, outcome: Result<(), Failure>) -> Result<(), Failure> {
    match (&case.error, outcome) {
        (Some(expected), Err(failure)) if expected.matches(&failure) => Ok(()),
        (Some(_), Err(failure)) => Err(failure.hint("another error was expected")),
        (Some(_), Ok(())) => Err(unexpected("it succeeded, and an error was expected".to_owned())),
        (None, outcome) => outcome,
    }
}

/// JSON is compared by value, and the last line of text need not be written with its ending.
fn is_same(content: Option<Content>, expected: &[u8], actual: &[u8]) -> bool {
    let values = |bytes| {
        serde_json::Deserializer::from_slice(bytes).into_iter::<Value>().collect::<Result<Vec<_>, _>>().ok()
    };
    match content {
        _ if expected == actual => true,
        Some(Content::Json) => values(expected).is_some_and(|expected| Some(expected) == values(actual)),
        Some(Content::Text) => {
            String::from_utf8_lossy(expected).lines().eq(String::from_utf8_lossy(actual).lines())
        }
        _ => false,
    }
}

fn difference(expected: &[u8], actual: &[u8]) -> Failure {
    let lines = |bytes| {
        String::from_utf8_lossy(bytes)
            .split_inclusive('\n')
            .map(|line| format!("{line:.200?}"))
            .collect::<Vec<_>>()
    };
    let (expected, actual) = (lines(expected), lines(actual));
    let line = expected.iter().zip(&actual).take_while(|(expected, actual)| expected == actual).count();
    let show = |lines: &[String]| lines.get(line).cloned().unwrap_or_else(|| "nothing".to_owned());
    unexpected(format!(
        "line {} of the output is {}, and {} was expected",
        line + 1,
        show(&actual),
        show(&expected)
    ))
}

/// Sends the input without ever ending it, and terminates the activity once it has come to wait.
async fn terminate(run: Run<'_>, input: &[u8]) -> Result<(), Failure> {
    let (control, (_never_written, idle)) = (Control::new(), tokio::io::duplex(1));
    let mut run = run
        .input(BufReader::new(input.chain(idle)))
        .output(tokio::io::sink())
        .control(&control)
        .into_future();
    let mut busy = None;
    loop {
        if let Ok(report) = tokio::time::timeout(Duration::from_millis(50), &mut run).await {
            return report.into_result().map(drop);
        }
        let now = control.report().map(|report| report.activities[SUBJECT].running_ms);
        if now.is_some() && std::mem::replace(&mut busy, now) == now {
            break;
        }
    }
    let told = Instant::now();
    control.stop();
    drop(run.await);
    if told.elapsed() < GRACE {
        return Ok(());
    }
    Err(unexpected("it went on after it was told `terminated`, and had to be interrupted".to_owned())
        .hint("let an error from a pipe end the activity"))
}
