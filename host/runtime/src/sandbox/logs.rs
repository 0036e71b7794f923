//! A guest's logs, standard output and standard error: cut to size, cleaned, and never refused.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::ActivityState;
use crate::{Level, LogLine, limits, printable};

const TAIL_LINES: usize = 12;
/// What a line counts as on top of its text, so that empty lines use up the allowance too.
const LINE_OVERHEAD: usize = 64;

#[derive(Default)]
pub(super) struct LogBuffer {
    logged: usize,
    /// The unfinished line of standard output and of standard error.
    partial: [Vec<u8>; 2],
    /// The last lines of standard error, which go on being kept when the log is full.
    tail: VecDeque<Vec<u8>>,
}

impl ActivityState {
    pub(crate) fn log(&self, level: Level, message: impl AsRef<[u8]>) {
        self.emit(&mut self.console.lock(), level, message.as_ref());
    }

    fn emit(&self, console: &mut LogBuffer, level: Level, message: &[u8]) {
        if console.logged > limits::LOG.bytes() {
            return;
        }
        console.logged += message.len().min(limits::LOG_LINE) + LINE_OVERHEAD;
        let (level, message) = if console.logged > limits::LOG.bytes() {
            (Level::Warn, format!("it has logged more than {}, so the rest is dropped", limits::LOG))
        } else {
            (level, printable(&self.run.vault.hide(message, limits::LOG_LINE)).into_owned())
        };
        (self.run.logger)(LogLine { activity: self.settings.name.clone(), level, message });
    }

    fn print(&self, stream: Stream, bytes: &[u8]) {
        let console = &mut *self.console.lock();
        let longest = limits::LOG_LINE + self.run.vault.longest() + 1;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let partial = &mut console.partial[stream as usize];
            partial.extend_from_slice(&piece[..piece.len().min(longest - partial.len())]);
            if piece.ends_with(b"\n") {
                self.end_line(console, stream);
            }
        }
    }

    fn end_line(&self, console: &mut LogBuffer, stream: Stream) {
        let mut line = std::mem::take(&mut console.partial[stream as usize]);
        line.truncate(line.trim_ascii_end().len());
        if line.is_empty() {
            return;
        }
        self.emit(console, Level::Info, &line);
        if stream == Stream::Stderr {
            if console.tail.len() == TAIL_LINES {
                console.tail.pop_front();
            }
            console.tail.push_back(line);
        }
    }

    /// Logs the lines that are unfinished, and starts the allowance afresh. It returns the last
    /// lines of standard error, as many as fit in an error's message.
    pub(super) fn flush_console(&self) -> String {
        let console = &mut *self.console.lock();
        self.end_line(console, Stream::Stdout);
        self.end_line(console, Stream::Stderr);
        let (mut lines, mut room) = (VecDeque::new(), limits::ERROR_TEXT / 2);
        for line in std::mem::take(console).tail.iter().rev() {
            lines.push_front(self.run.vault.hide(line, room));
            room = room.saturating_sub(line.len());
            if room == 0 {
                break;
            }
        }
        Vec::from(lines).join("\n")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone)]
pub(super) struct Printer(pub(super) Arc<ActivityState>, pub(super) Stream);

impl IsTerminal for Printer {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printer {
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Printer {
    async fn ready(&mut self) {}
}

impl OutputStream for Printer {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(wasmtime_wasi::p2::StreamError::trap("it wrote more than `check-write` allowed"));
        }
        self.0.print(self.1, &bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl tokio::io::AsyncWrite for Printer {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        self.0.print(self.1, bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        self.poll_flush(cx)
    }
}
