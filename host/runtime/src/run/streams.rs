//! The run's input and output.

use std::io;
use std::sync::Arc;

use sluicegate_workflow::{Code, Failure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::{Input, Output};
use crate::Content;
use crate::pipes::{OutputId, PipeId, PipeSet, PipeWriter};

const CHUNK: usize = 128 << 10;

/// What an error from a run's input amounts to. One that wraps a [`Failure`] stands for that, so a
/// reader can say whose fault it was.
pub fn input_failure(error: &io::Error) -> Failure {
    let unknown = || Failure::of(Code::InputFailed, "cannot read the run's input").because(error);
    crate::net::cause::<Failure>(error).cloned().unwrap_or_else(unknown)
}

/// Feeds the run's input to its readers, until it ends or they have all closed.
pub(super) async fn pump(pipe_set: &Arc<PipeSet>, output: OutputId, mut input: Input<'_>) {
    let mut writer = PipeWriter::new(pipe_set, output);
    loop {
        let bytes = match input.fill_buf().await {
            Ok(bytes) => &bytes[..bytes.len().min(CHUNK)],
            Err(error) => return pipe_set.terminate("input", Some(input_failure(&error))),
        };
        if bytes.is_empty() {
            return drop(writer.finish());
        }
        if writer.write_bytes(bytes).await.is_err() {
            return;
        }
        let count = bytes.len();
        input.consume(count);
    }
}

/// Writes the run's output, with all that was written before a failure.
pub(super) async fn drain(pipe_set: &PipeSet, pipe: PipeId, mut output: Output<'_>) {
    let copy = async {
        loop {
            if !pipe_set.is_readable(pipe) {
                output.flush().await?;
            }
            let Ok(Some(batch)) = pipe_set.drain(pipe).await else { return output.flush().await };
            // Here and not in the pipe, so that it is not the last activity's core that does it.
            let is_bytes = pipe_set.layout.pipes[pipe].content == Content::Bytes;
            for bytes in if is_bytes { vec![batch] } else { batch.view().to_lines() } {
                output.write_all(&bytes.data).await?;
            }
        }
    };
    match copy.await {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            pipe_set.terminate(
                "output",
                Some(Failure::of(Code::OutputFailed, "cannot write the run's output").because(&error)),
            );
        }
        _ => pipe_set.close(pipe),
    }
}
