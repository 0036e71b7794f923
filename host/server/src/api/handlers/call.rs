//! `/v1/workflows/{name}/call`: streaming a request's body through a pipeline, and back.
//!
//! The pipeline reads the request's body directly, and writes its output to a short channel that the
//! response's body reads. Nothing else buffers, so a client that reads slowly slows the pipeline, and
//! the pipeline in turn slows the reading of the request.
//!
//! The status has to be sent before the output, and so often before the outcome is known. The handler
//! therefore waits for whichever comes first:
//!
//! - If the run ends first, the answer is whole: all of the output with its length, or a problem document.
//! - If output comes first, the answer is 200 and a stream. A later failure ends the stream with an
//!   error, which breaks off the response, so a client cannot take a part for the whole.
//!
//! If the client goes away at any point, its [`Output`] is dropped, and that terminates the run.
//!
//! This is the server's hottest path. A call that succeeds does not touch the store, and the run starts
//! on the request's own thread, where a small one also ends.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use axum::body::Body;
use axum::extract::Path;
use axum::http::HeaderName;
use bytes::Bytes;
use futures_util::future::OptionFuture;
use futures_util::{FutureExt, SinkExt, Stream};
use sluicegate_runtime::advanced::{Started, new_run_id};
use sluicegate_runtime::{Code, Control, Failure, Report, RunStatus};
use tokio::io::AsyncWrite;
use tokio::sync::mpsc;
use tokio_util::io::{CopyToBytes, SinkWriter};
use tokio_util::sync::PollSender;

use crate::api::extract::{AsTenant, BodyStream, ByName, VarParams, load, scope};
use crate::api::media::OctetStream;
use crate::api::problem::Problem;
use crate::api::response::Raw;
use crate::tenant::Call;

/// How many pieces of output may wait for the client.
const WAITING_PIECES: usize = 2;

pub(crate) async fn call(
    tenant: AsTenant<scope::RunWorkflow, load::Call>,
    Path(ByName { name }): Path<ByName>,
    variables: Result<VarParams, Problem>,
    BodyStream(input): BodyStream,
) -> Result<Raw<OctetStream>, Problem> {
    let slot = tenant.limits().take_call_slot()?;
    let workflow = tenant.workflow(&name).await?;
    let VarParams(variables) = variables?;
    let pipeline = workflow.pipeline(tenant.runtime(), variables).await?;

    let id = new_run_id();
    let control = Control::new();
    let call = Call {
        tenant: tenant.clone(),
        program: workflow.program.clone(),
        id: id.clone(),
        control: control.clone(),
        _slot: slot,
    };
    let (sender, pieces) = mpsc::channel(WAITING_PIECES);
    let run = tenant.runtime().start(call.run(pipeline, input, writer_to(sender)));
    let output = Output { run: Some(run), control, first_piece: None, pieces, has_flushed: false };
    let body = output.into_body().await?;
    Ok(Raw::untrusted(([(HeaderName::from_static("sluicegate-run"), id)], body)))
}

fn writer_to(sender: mpsc::Sender<Bytes>) -> impl AsyncWrite + Send + Unpin {
    let sink = PollSender::new(sender).sink_map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe));
    SinkWriter::new(CopyToBytes::new(sink))
}

fn failure_of(report: &Report) -> Option<Failure> {
    if report.status == RunStatus::Done {
        return None;
    }
    Some(report.error.clone().unwrap_or_else(|| Failure::of(Code::Stopped, "the server stopped the call")))
}

/// The output of a call, followed by its outcome. Dropping it terminates the run.
struct Output {
    /// There is none once the run has ended.
    run: Option<Started<Report>>,
    control: Control,
    /// The piece that was received in order to choose the status.
    first_piece: Option<Bytes>,
    pieces: mpsc::Receiver<Bytes>,
    has_flushed: bool,
}

impl Output {
    /// Waits for the end of the run or for its first output, whichever comes first.
    async fn into_body(mut self) -> Result<Body, Problem> {
        let report = tokio::select! {
            biased;
            Some(report) = OptionFuture::from(self.run.as_mut()) => report,
            Some(piece) = self.pieces.recv() => {
                self.first_piece = Some(piece);
                return Ok(Body::from_stream(self));
            }
        };
        self.run = None;
        if let Some(failure) = failure_of(&report) {
            return Err(Problem::of_call(failure, report));
        }
        let mut pieces = Vec::new();
        while let Ok(piece) = self.pieces.try_recv() {
            pieces.push(piece);
        }
        // A single piece, which is the usual case, is not copied.
        Ok(if pieces.len() == 1 { pieces.remove(0).into() } else { pieces.concat().into() })
    }
}

impl Stream for Output {
    type Item = Result<Bytes, Failure>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(piece) = self.first_piece.take() {
            return Poll::Ready(Some(Ok(piece)));
        }
        if let Some(piece) = ready!(self.pieces.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(piece)));
        }
        if !self.has_flushed {
            // On an error, hyper discards what it has not flushed. It flushes when the stream is pending.
            self.has_flushed = true;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let Some(run) = &mut self.run else { return Poll::Ready(None) };
        let report = ready!(run.poll_unpin(cx));
        self.run = None;
        Poll::Ready(failure_of(&report).map(Err))
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if self.run.is_some() {
            self.control.stop();
        }
    }
}
