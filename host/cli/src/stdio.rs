//! Standard input and output.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::io::AllowStdIo;
use sluicegate_runtime::printable;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader};
use tokio::net::unix::pipe;
use tokio_util::compat::{FuturesAsyncReadCompatExt, FuturesAsyncWriteCompatExt};

use crate::show::Screen;

/// What is behind a standard stream, which decides the quickest way to use it without blocking.
enum Kind {
    /// It never waits for another process, so it is used on this thread.
    Regular(AllowStdIo<File>),
    /// A pipe, and a path that opens it anew. That can be made non-blocking without affecting the
    /// other processes that share the stream.
    Pipe(String),
    /// Anything else goes through a thread that may block.
    Other,
}

fn duplicate(stream: &impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

fn kind(stream: &impl AsFd) -> io::Result<Kind> {
    let file = duplicate(stream)?;
    let kind = file.metadata()?.file_type();
    #[cfg(target_os = "linux")]
    if kind.is_fifo() {
        // Fewer, larger reads and writes. Where it is refused, the pipe works as it is.
        let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
        return Ok(Kind::Pipe(format!("/proc/self/fd/{}", stream.as_fd().as_raw_fd())));
    }
    Ok(if kind.is_file() { Kind::Regular(AllowStdIo::new(file)) } else { Kind::Other })
}

pub fn input() -> io::Result<impl AsyncBufRead + Send> {
    let quick: Option<Pin<Box<dyn AsyncRead + Send>>> = match kind(&io::stdin())? {
        Kind::Regular(file) => Some(Box::pin(file.compat())),
        Kind::Pipe(path) => pipe::OpenOptions::new().open_receiver(path).ok().map(|pipe| Box::pin(pipe) as _),
        Kind::Other => None,
    };
    Ok(BufReader::with_capacity(128 << 10, quick.unwrap_or_else(|| Box::pin(tokio::io::stdin()))))
}

/// Where a run's output goes. On a terminal, a guest's data cannot act as escape sequences.
pub fn output(screen: &Screen) -> io::Result<Pin<Box<dyn AsyncWrite + Send>>> {
    if io::stdout().is_terminal() {
        return Ok(Box::pin(Terminal { screen: screen.clone(), partial: Vec::new() }));
    }
    let quick: Option<Pin<Box<dyn AsyncWrite + Send>>> = match kind(&io::stdout())? {
        Kind::Regular(file) => Some(Box::pin(file.compat_write())),
        Kind::Pipe(path) => pipe::OpenOptions::new().open_sender(path).ok().map(|pipe| Box::pin(pipe) as _),
        Kind::Other => None,
    };
    Ok(quick.unwrap_or(Box::pin(tokio::fs::File::from_std(duplicate(&io::stdout())?))))
}

/// Prints a command's own text.
pub fn print(text: &str) -> io::Result<()> {
    unless_closed(io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()))
}

/// The outcome of writing to standard output, where a reader that has gone away is no error.
pub fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// Prints text that has been coloured for standard error, where standard output may not take it.
pub fn print_styled(text: &str) -> io::Result<()> {
    print(&if console::colors_enabled() { text.into() } else { console::strip_ansi_codes(text) })
}

pub fn print_json(value: &impl serde::Serialize) -> io::Result<()> {
    print(&json(value)?)
}

/// JSON in which no character can act on a terminal.
pub fn json(value: &impl serde::Serialize) -> io::Result<String> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        match c {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(c)),
            c => text.push(c),
        }
    }
    Ok(text + "\n")
}

struct Terminal {
    screen: Screen,
    /// The start of a character whose end is in the next write.
    partial: Vec<u8>,
}

impl AsyncWrite for Terminal {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.screen.disable_live_view();
        self.partial.extend_from_slice(bytes);
        let unfinished = self.partial.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let whole = self.partial.len() - unfinished;
        let whole: Vec<u8> = self.partial.drain(..whole).collect();
        Poll::Ready(print(&printable(&String::from_utf8_lossy(&whole))).map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}
