//! Running a workflow that is deployed on a server.
//!
//! The server is first asked for the workflow's outline, which says how to go on. A pipeline is *called*:
//! standard input streams up as the body of one request, and the response streams down to standard
//! output. A plan is started as a recorded run, and then [followed](super::follow()).
//!
//! The target may be the workflow's file in place of its name. Nothing is uploaded then, and the run is
//! refused unless the file is exactly what is deployed, so that nobody takes a run for one of their edits.

use std::io;
use std::path::Path;
use std::time::Instant;

use reqwest::{Body, Method, RequestBuilder, Response};
use sluicegate_runtime::advanced::{input_failure, new_run_id};
use sluicegate_runtime::{Code, Digest, Failure, Report, RunStatus, Variables};
use sluicegate_server::Outline;
use sluicegate_workflow::Source;
use sluicegate_workflow::template::as_text;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use super::{default_name, follow};
use crate::backend::client::{Client, RequestError, server_unreachable};
use crate::show::Screen;
use crate::signals::Signals;
use crate::stdio;

pub enum Outcome {
    /// The run is a plan's, and can be restarted.
    Recorded(Report),
    /// It was a call, or it was stopped before the server had accepted it.
    Unrecorded(Report),
}

/// Runs the deployed workflow that `target` names, or is the file of.
pub async fn run(
    client: &Client,
    target: &str,
    variables: &Variables,
    screen: &Screen,
    signals: &mut Signals,
) -> Result<Outcome, Failure> {
    let workflow = DeployedWorkflow::find(client, target).await?;
    if workflow.name != target {
        screen.note(&format!("Running `{}` on the server", workflow.name));
    }
    let request = workflow.request(client, variables)?;

    if workflow.outline.is_plan {
        if let Some(accepted) = signals.unless_stopped(Client::fetch_json::<Report>(request)).await {
            let id = accepted?.id;
            return Ok(Outcome::Recorded(follow(client, &id, screen, signals).await?));
        }
    } else if let Some(report) = signals.unless_stopped(call(client, request, screen)).await {
        return Ok(Outcome::Unrecorded(report?));
    }
    Ok(Outcome::Unrecorded(Report::stopped(new_run_id())))
}

struct DeployedWorkflow<'a> {
    name: &'a str,
    outline: Outline,
}

impl<'a> DeployedWorkflow<'a> {
    async fn find(client: &Client, target: &'a str) -> Result<Self, Failure> {
        let path = Path::new(target);
        if !path.is_file() {
            return Self::named(client, target).await;
        }
        let file = Source::read(path)?;
        let name = default_name(target);
        let deployed = Self::named(client, name).await?;
        if Digest::of(file.text.as_bytes()) != deployed.outline.digest {
            return Err(Failure::of(
                Code::NotDeployed,
                format!("`{target}` is not what is deployed as `{name}`"),
            )
            .hint(format!("`deploy` it, or run what is there with `run {name}`")));
        }
        Ok(deployed)
    }

    async fn named(client: &Client, name: &'a str) -> Result<Self, Failure> {
        Ok(Self { name, outline: client.get(&["workflows", name, "outline"]).await? })
    }

    /// Makes the request that runs it. Standard input is left alone unless the workflow reads it.
    fn request(&self, client: &Client, variables: &Variables) -> Result<RequestBuilder, Failure> {
        let action = if self.outline.is_plan { "runs" } else { "call" };
        let query: Vec<_> =
            variables.iter().map(|(name, value)| (format!("var.{name}"), as_text(value))).collect();
        let request = client.request(Method::POST, &["workflows", self.name, action]).query(&query);
        if !self.outline.reads_input {
            return Ok(request);
        }
        let input = stdio::input().map_err(|error| input_failure(&error))?;
        Ok(request.body(Body::wrap_stream(ReaderStream::with_capacity(input, stdio::READ_SIZE))))
    }
}

/// Calls a pipeline, and copies its output to standard output.
async fn call(client: &Client, request: RequestBuilder, screen: &Screen) -> Result<Report, Failure> {
    let began = Instant::now();
    let mut response = match Client::send(request).await {
        Ok(response) => response,
        Err(RequestError { report: Some(report), .. }) => return Ok(*report),
        Err(RequestError { failure, report: None }) => return Err(failure),
    };
    let id = run_id(&response);
    let mut output = stdio::output(screen).map_err(output_failure)?;
    loop {
        let bytes = match response.chunk().await {
            Ok(Some(bytes)) => bytes,
            Ok(None) => break,
            // A failure after the first byte can only break the response. The server records its report.
            Err(broken) => return client.get(&["runs", &id]).await.map_err(|_| server_unreachable(broken)),
        };
        match output.write_all(&bytes).await.and(output.flush().await) {
            Ok(()) => {}
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            Err(error) => return Err(output_failure(error)),
        }
    }
    // The server sends no report of a call that succeeded.
    let mut report = Report::new(id);
    report.status = RunStatus::Done;
    report.elapsed_ms = began.elapsed().as_secs_f64() * 1000.0;
    Ok(report)
}

fn run_id(response: &Response) -> String {
    let header = response.headers().get("sluicegate-run");
    header.and_then(|id| id.to_str().ok()).unwrap_or_default().to_owned()
}

fn output_failure(error: io::Error) -> Failure {
    Failure::of(Code::OutputFailed, "cannot write the run's output").because(&error)
}
