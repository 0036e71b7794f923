//! The run's input and output, and the literals that stand in its file.

use std::io;
use std::sync::Arc;

use sluicegate_workflow::{Code, Failure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{Input, Output};
use crate::pipes::{OutputId, PipeError, PipeId, PipeSet, PipeWriter};
use crate::prepare::Literal;
use crate::{Content, limits, net};

/// The most of the input that is written as one block.
const LARGEST_CHUNK: usize = 128 << 10;

/// What an error from a run's input amounts to. One that wraps a [`Failure`] stands for that, so a
/// reader can say whose fault it was.
pub fn input_failure(error: &io::Error) -> Failure {
    match net::cause::<Failure>(error) {
        Some(failure) => failure.clone(),
        None => Failure::of(Code::InputFailed, "cannot read the run's input").because(error),
    }
}

/// Queues a whole literal. It is in memory already, so nothing is gained by waiting for room.
pub(super) fn write_literal(pipe_set: &Arc<PipeSet>, literal: &Literal) -> Result<(), PipeError> {
    let mut writer = PipeWriter::new(pipe_set, literal.output);
    for batch in &literal.batches {
        writer.push(batch.view())?;
    }
    writer.finish()
}

/// Feeds the run's input to its readers, until it ends or they have all closed.
pub(super) async fn feed_input(pipe_set: &Arc<PipeSet>, output: OutputId, mut input: Input<'_>) {
    let mut writer = PipeWriter::new(pipe_set, output);
    loop {
        let bytes = match input.fill_buf().await {
            Ok(bytes) => &bytes[..bytes.len().min(LARGEST_CHUNK)],
            Err(error) => return pipe_set.terminate("input", Some(input_failure(&error))),
        };
        if bytes.is_empty() {
            // An error here means that the run is ending already.
            let _ = writer.finish();
            return;
        }
        if writer.write_bytes(bytes).await.is_err() {
            return;
        }
        let count = bytes.len();
        input.consume(count);
    }
}

/// Writes the run's output, with all that was written before a failure.
pub(super) async fn write_output(pipe_set: &PipeSet, pipe: PipeId, mut output: Output<'_>) {
    let copied = tokio::select! {
        biased;
        copied = copy(pipe_set, pipe, &mut output) => copied,
        // A reader that has stopped reading must not keep a terminated run from ending.
        () = end_of_grace(pipe_set, pipe) => return,
    };
    match copied {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let failure = Failure::of(Code::OutputFailed, "cannot write the run's output").because(&error);
            pipe_set.terminate("output", Some(failure));
        }
        _ => pipe_set.close(pipe),
    }
}

async fn copy(pipe_set: &PipeSet, pipe: PipeId, output: &mut Output<'_>) -> io::Result<()> {
    loop {
        // Flushing before each wait shows the output as it comes, and costs nothing while it flows.
        if !pipe_set.is_readable(pipe) {
            output.flush().await?;
        }
        let Ok(Some(batch)) = pipe_set.drain(pipe).await else { return output.flush().await };
        // Records become lines here and not in the pipe, so that the last activity's core is spared that.
        let pieces = match pipe_set.layout.pipes[pipe].content {
            Content::Bytes => vec![batch],
            _ => batch.view().to_lines(),
        };
        for piece in pieces {
            output.write_all(&piece.data).await?;
        }
    }
}

async fn end_of_grace(pipe_set: &PipeSet, pipe: PipeId) {
    pipe_set.terminated(pipe_set.layout.pipes[pipe].reader).await;
    tokio::time::sleep(limits::GRACE).await;
}
