//! Streaming a request's body through a pipeline, and back.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::{FutureExt, SinkExt, Stream};
use parking_lot::Mutex;
use sluicegate_engine::StoredLine;
use sluicegate_runtime::advanced::{Data, Started, new_run_id};
use sluicegate_runtime::{Code, Control, Failure, LogLine, Pipeline, Report, RunStatus};
use sluicegate_store::runs::Runs;
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio_util::io::{CopyToBytes, SinkWriter};
use tokio_util::sync::PollSender;

use super::access::Needs;
use super::ask::ForTenant;
use super::problem::Problem;
use super::reply::Reply;
use super::table::Table;
use crate::tenant::Tenant;

pub(super) const VARIABLES: &str = "Each `var.NAME=value` sets a variable.";

/// What a guest wrote is never taken for a page of this origin.
pub(super) const INERT: [(HeaderName, HeaderValue); 2] = [
    (header::CONTENT_TYPE, HeaderValue::from_static("application/octet-stream")),
    (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
];

/// How many pieces of output wait for the client.
const PIECES: usize = 2;
/// How many of a call's last log lines are kept, in case it fails.
const LOG_LINES: usize = 100;

pub(super) fn routes(table: &mut Table) {
    table
        .tenant(
            "POST /v1/workflows/{name}/call",
            Needs::Run,
            "Stream the body through a pipeline and back. A failure after the first byte breaks the response",
            call,
        )
        .free_query("var", VARIABLES)
        .takes_raw("application/octet-stream")
        .gives_raw("application/octet-stream");
}

async fn call(mut ask: ForTenant) -> Reply {
    let (place, deployed) = (ask.who.limits().call()?, ask.who.workflow(ask.name()).await?);
    let (pipeline, (sender, pieces)) =
        (deployed.pipeline(ask.who.runtime(), ask.variables()?).await?, mpsc::channel(PIECES));
    let (id, control, input) = (new_run_id(), Control::new(), ask.stream());
    let run_id = [(HeaderName::from_static("sluicegate-run"), id.clone())];
    let call = Call {
        tenant: ask.who.clone(),
        program: deployed.program.clone(),
        id,
        control: control.clone(),
        _place: place,
    };
    let mut output = Output {
        run: Some(ask.who.runtime().start(call.run(pipeline, input, sender))),
        pieces,
        control,
        first: None,
        has_paused: false,
    };

    // Once it has ended nothing has been sent, so a failure can still be a document.
    let report = tokio::select! {
        biased;
        Some(report) = futures_util::future::OptionFuture::from(output.run.as_mut()) => report,
        Some(piece) = output.pieces.recv() => {
            output.first = Some(piece);
            return Ok((INERT, run_id, Body::from_stream(output)).into_response());
        }
    };
    output.run = None;
    if let Some(failure) = failure(&report) {
        return Err(Problem::of_call(failure, report));
    }
    let pieces: Vec<Bytes> = std::iter::from_fn(|| output.pieces.try_recv().ok()).collect();
    let whole = if let [only] = &pieces[..] { only.clone() } else { pieces.concat().into() };
    Ok((INERT, run_id, Body::from(whole)).into_response())
}

fn failure(report: &Report) -> Option<Failure> {
    let stopped = || Failure::of(Code::Stopped, "the server stopped the call");
    (report.status != RunStatus::Done).then(|| report.error.clone().unwrap_or_else(stopped))
}

struct Call {
    tenant: Arc<Tenant>,
    program: sluicegate_runtime::advanced::Program,
    id: String,
    control: Control,
    _place: OwnedSemaphorePermit,
}

impl Call {
    async fn run(self, pipeline: Pipeline, input: Data<'static>, output: mpsc::Sender<Bytes>) -> Report {
        let (logs, workflow) =
            (Arc::new(Mutex::new(std::collections::VecDeque::new())), self.program.workflow());
        let kept = logs.clone();
        let on_log = move |line: LogLine| {
            let mut kept = kept.lock();
            if kept.len() == LOG_LINES {
                kept.pop_front();
            }
            kept.push_back((jiff::Timestamp::now(), line));
        };
        let output = SinkWriter::new(CopyToBytes::new(
            PollSender::new(output).sink_map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe)),
        ));
        let mut run = pipeline
            .run()
            .id(self.id)
            .input(input)
            .output(output)
            .control(&self.control)
            .on_log(on_log)
            .into_future();
        let report = tokio::select! {
            biased;
            report = &mut run => report,
            () = self.tenant.abandoned.cancelled() => {
                self.control.stop();
                run.await
            }
        };
        if report.status == RunStatus::Failed {
            let (name, step) = (workflow.source().name.as_deref().unwrap_or_default(), &workflow.root().name);
            let stored = |(time, line)| StoredLine { time, step: step.clone(), attempt: 1, line };
            let logs: Vec<_> = logs.lock().drain(..).map(stored).collect();
            let size = serde_json::to_vec(&(&report, &logs)).map_or(0, |json| json.len() as u64);
            if self.tenant.runtime().meter().store(size).is_ok()
                && let Err(failure) = Box::pin(Runs::of(self.tenant.store()).record_failed_call(
                    name,
                    step,
                    report.clone(),
                    logs,
                ))
                .await
            {
                tracing::error!(tenant = self.tenant.name, "cannot record a failed call: {failure}");
            }
        }
        report
    }
}

/// The response's body. Dropping it, as happens when the client goes away, terminates the run.
struct Output {
    run: Option<Started<Report>>,
    pieces: mpsc::Receiver<Bytes>,
    control: Control,
    first: Option<Bytes>,
    has_paused: bool,
}

impl Stream for Output {
    type Item = Result<Bytes, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(piece) = self.first.take() {
            return Poll::Ready(Some(Ok(piece)));
        } else if let Some(piece) = ready!(self.pieces.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(piece)));
        } else if !std::mem::replace(&mut self.has_paused, true) {
            // An error discards what has not been flushed, and a pause flushes it.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let Some(run) = &mut self.run else { return Poll::Ready(None) };
        let report = ready!(run.poll_unpin(cx));
        self.run = None;
        Poll::Ready(failure(&report).map(Err))
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.run.is_some() {
            self.control.stop();
        }
    }
}
