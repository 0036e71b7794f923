//! Calling a workflow on a server, and following a recorded run there.

use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::TryStreamExt;
use reqwest::{Method, RequestBuilder};
use sluicegate_engine::StoredLine;
use sluicegate_runtime::advanced::{input_failure, new_run_id};
use sluicegate_runtime::{Code, Digest, ErrorKind, Failure, Report, RunStatus, Variables};
use sluicegate_server::Outline;
use sluicegate_workflow::Source;
use sluicegate_workflow::template::as_text;
use tokio::io::AsyncWriteExt;

use super::client::{Client, Problem, unreachable};
use crate::show::{Screen, steps};
use crate::signals::Signals;
use crate::stdio;

/// How many seconds in a row the server may be away, as when it restarts.
const PATIENCE: u32 = 60;

impl Client {
    /// Runs the deployed workflow that `target` names, or is the file of. It says too whether the run is recorded.
    pub async fn run(
        &self,
        target: &str,
        variables: &Variables,
        screen: &Screen,
        signals: &mut Signals,
    ) -> Result<(Report, bool), Failure> {
        let file =
            std::path::Path::new(target).is_file().then(|| Source::read(target.as_ref())).transpose()?;
        let name = if file.is_some() { crate::commands::deploy::name_of(target) } else { target };
        let outline: Outline = self.get(&["workflows", name, "outline"]).await?;
        if file.is_some_and(|file| Digest::of(file.text.as_bytes()) != outline.digest) {
            return Err(Failure::of(
                Code::NotDeployed,
                format!("`{target}` is not what is deployed as `{name}`"),
            )
            .hint(format!("`deploy` it, or run what is there with `run {name}`")));
        }
        if name != target {
            screen.note(&format!("Running `{name}` on the server"));
        }
        let variables: Vec<_> =
            variables.iter().map(|(name, value)| (format!("var.{name}"), as_text(value))).collect();
        let mut request = self
            .request(Method::POST, &["workflows", name, if outline.is_plan { "runs" } else { "call" }])
            .query(&variables);
        if outline.reads_input {
            let input = stdio::input().map_err(|error| input_failure(&error))?;
            request = request.body(reqwest::Body::wrap_stream(tokio_util::io::ReaderStream::with_capacity(
                input,
                128 << 10,
            )));
        }
        let stopped = || (Report::stopped(new_run_id()), false);
        if !outline.is_plan {
            return signals
                .unless_stopped(self.call(request, screen))
                .await
                .map_or_else(|| Ok(stopped()), |report| Ok((report?, false)));
        }
        let Some(accepted) = signals.unless_stopped(Self::json::<Report>(request)).await else {
            return Ok(stopped());
        };
        Ok((self.follow(&accepted?.id, screen, signals).await?, true))
    }

    async fn call(&self, request: RequestBuilder, screen: &Screen) -> Result<Report, Failure> {
        let began = std::time::Instant::now();
        let mut response = match Self::send(request).await {
            Ok(response) => response,
            Err(Problem { report, failure }) => return report.map(|report| *report).ok_or(failure),
        };
        let id = response
            .headers()
            .get("sluicegate-run")
            .and_then(|id| id.to_str().ok())
            .unwrap_or_default()
            .to_owned();
        let unwritable = |error: std::io::Error| {
            Failure::of(Code::OutputFailed, "cannot write the run's output").because(&error)
        };
        let mut output = stdio::output(screen).map_err(unwritable)?;
        loop {
            let written = match response.chunk().await {
                Ok(Some(bytes)) => output.write_all(&bytes).await.and(output.flush().await),
                Ok(None) => break,
                // A failure after the first byte breaks the response, and is recorded.
                Err(broken) => return self.get(&["runs", &id]).await.map_err(|_| unreachable(broken)),
            };
            match written {
                Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => break,
                written => written.map_err(unwritable)?,
            }
        }
        let mut report = Report::new(id);
        (report.status, report.elapsed_ms) = (RunStatus::Done, began.elapsed().as_secs_f64() * 1000.0);
        Ok(report)
    }

    /// Shows a recorded run until it ends. A signal stops it at once.
    pub async fn follow(&self, id: &str, screen: &Screen, signals: &mut Signals) -> Result<Report, Failure> {
        screen.note(&format!("Run {id}"));
        let latest = std::cell::RefCell::new(None);
        let watch = async {
            let (mut last_line, mut failures) = (String::new(), 0);
            loop {
                let outcome = self
                    .watch(id, &mut last_line, screen, |report| {
                        (failures, _) = (0, latest.replace(Some(report)))
                    })
                    .await;
                match outcome {
                    Err(failure) if failure.kind == ErrorKind::Temporary && failures < PATIENCE => {
                        failures += 1
                    }
                    outcome => return outcome,
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        };
        let stop = async {
            signals.next().await;
            match self.stop(id, true).await {
                Err(failure) if failure.code != Code::NotRunning => failure,
                _ => {
                    signals.next().await;
                    Failure::of(
                        Code::Stopping,
                        format!("the run {id} has been told to stop, and has not yet"),
                    )
                }
            }
        };
        tokio::select! {
            report = watch => report,
            failure = stop => Err(failure),
            never = screen.animate(|rows| Some(steps::tree(latest.borrow().as_ref()?, Some(rows)))) => never,
        }
    }

    async fn watch(
        &self,
        id: &str,
        last_line: &mut String,
        screen: &Screen,
        mut on_report: impl FnMut(Report),
    ) -> Result<Report, Failure> {
        let request = self.request(Method::GET, &["runs", id, "events"]).header("last-event-id", &*last_line);
        let mut events = Self::send(request).await?.bytes_stream().eventsource();
        let broken = || {
            Failure::of(Code::ServerUnreachable, format!("the server broke off, and the run {id} may go on"))
        };
        let garbled = |error: serde_json::Error| {
            Failure::of(Code::ServerFailed, "the server's events make no sense").because(&error)
        };
        while let Some(event) = events.try_next().await.map_err(|_| broken())? {
            match event.event.as_str() {
                "log" => {
                    screen.log(&serde_json::from_str::<StoredLine>(&event.data).map_err(garbled)?.shown())
                }
                "report" => on_report(serde_json::from_str(&event.data).map_err(garbled)?),
                "end" => return serde_json::from_str(&event.data).map_err(garbled),
                _ => {}
            }
            if !event.id.is_empty() {
                *last_line = event.id;
            }
        }
        Err(broken())
    }

    /// Gives the run's whole id.
    pub async fn stop(&self, id: &str, now: bool) -> Result<String, Failure> {
        Ok(Self::json::<Report>(self.request(Method::POST, &["runs", id, "stop"]).query(&[("now", now)]))
            .await?
            .id)
    }
}
