//! Standard input and standard output, which carry data and nothing else.
//!
//! A run's data goes through [`input`] and [`output`]. They are polled on the same thread as signals and
//! timers, so they must never wait there for another process. Tokio's own standard streams avoid that by
//! handing each read and write to another thread, which is slow. So the way is chosen by what is behind
//! the stream, and that one is only the last resort: see [`StreamKind`].
//!
//! A file or a pipe gets a run's bytes exactly. A terminal gets them as text with the control characters
//! spelled out, so that a guest cannot act on it.
//!
//! A command's own text, such as a list or JSON, goes through [`print()`] and its relatives. For these, a
//! reader that has gone away, as `head` does, is not an error.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileTypeExt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::io::AllowStdIo;
use serde::Serialize;
use sluicegate_runtime::printable;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, BufReader};
use tokio::net::unix::pipe;
use tokio_util::compat::{FuturesAsyncReadCompatExt, FuturesAsyncWriteCompatExt};

use crate::show::Screen;

/// How many bytes of standard input are read at a time.
pub const READ_SIZE: usize = 128 << 10;

/// What is behind a standard stream, which decides the quickest way to use it without blocking.
enum StreamKind {
    /// A regular file never waits for another process, so it is used directly on this thread.
    RegularFile(AllowStdIo<File>),
    /// On Linux, a pipe is opened anew by this path. The new handle can be made non-blocking without
    /// affecting the other processes that share the stream.
    Pipe { path: String },
    /// Anything else goes through a thread that may block.
    Other,
}

impl StreamKind {
    fn of(stream: &impl AsFd) -> io::Result<Self> {
        let file = duplicate(stream)?;
        let file_type = file.metadata()?.file_type();
        #[cfg(target_os = "linux")]
        if file_type.is_fifo() {
            // A larger pipe takes fewer reads and writes. Where that is refused, it works as it is.
            let _ = rustix::pipe::fcntl_setpipe_size(&file, 1 << 20);
            return Ok(Self::Pipe { path: format!("/proc/self/fd/{}", stream.as_fd().as_raw_fd()) });
        }
        Ok(if file_type.is_file() { Self::RegularFile(AllowStdIo::new(file)) } else { Self::Other })
    }
}

fn duplicate(stream: &impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// Opens standard input as a run's input.
pub fn input() -> io::Result<impl AsyncBufRead + Send> {
    let reader: Pin<Box<dyn AsyncRead + Send>> = match StreamKind::of(&io::stdin())? {
        StreamKind::RegularFile(file) => Box::pin(file.compat()),
        StreamKind::Pipe { path } => match pipe::OpenOptions::new().open_receiver(path) {
            Ok(receiver) => Box::pin(receiver),
            Err(_) => Box::pin(tokio::io::stdin()),
        },
        StreamKind::Other => Box::pin(tokio::io::stdin()),
    };
    Ok(BufReader::with_capacity(READ_SIZE, reader))
}

/// Opens standard output as a run's output.
pub fn output(screen: &Screen) -> io::Result<Pin<Box<dyn AsyncWrite + Send>>> {
    let stdout = io::stdout();
    if stdout.is_terminal() {
        return Ok(Box::pin(TerminalOutput { screen: screen.clone(), text: TerminalText::default() }));
    }
    match StreamKind::of(&stdout)? {
        StreamKind::RegularFile(file) => return Ok(Box::pin(file.compat_write())),
        StreamKind::Pipe { path } => {
            if let Ok(sender) = pipe::OpenOptions::new().open_sender(path) {
                return Ok(Box::pin(sender));
            }
        }
        StreamKind::Other => {}
    }
    Ok(Box::pin(tokio::fs::File::from_std(duplicate(&stdout)?)))
}

/// Prints a command's own text.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    ignore_broken_pipe(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// Prints text that was coloured for standard error. It loses its colours unless standard output takes them.
pub fn print_styled(text: &str) -> io::Result<()> {
    if console::colors_enabled() { print(text) } else { print(&console::strip_ansi_codes(text)) }
}

pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(&pretty_json(value)?)
}

/// Gives JSON, with a final newline, in which no control character stands for itself.
pub fn pretty_json(value: &impl Serialize) -> io::Result<String> {
    let mut text = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        match c {
            // JSON lets these stand unescaped, but a terminal may act on them.
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(c)),
            c => text.push(c),
        }
    }
    Ok(text + "\n")
}

/// Counts a write to standard output as done if its reader has gone away.
pub fn ignore_broken_pipe(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

/// A run's output, when standard output is a terminal.
struct TerminalOutput {
    screen: Screen,
    text: TerminalText,
}

impl AsyncWrite for TerminalOutput {
    fn poll_write(mut self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.screen.disable_live_view();
        let printed = print(&self.text.decode(bytes));
        Poll::Ready(printed.map(|()| bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(cx)
    }
}

/// Turns a stream of bytes into text that is safe to show.
#[derive(Default)]
struct TerminalText {
    /// What may be the start of a character whose end is in the next write.
    pending: Vec<u8>,
}

impl TerminalText {
    fn decode(&mut self, bytes: &[u8]) -> String {
        self.pending.extend_from_slice(bytes);
        let unfinished = self.pending.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let complete = self.pending.len() - unfinished;
        let text = printable(&String::from_utf8_lossy(&self.pending[..complete])).into_owned();
        self.pending.drain(..complete);
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_that_is_split_between_writes_is_shown_whole() {
        let mut text = TerminalText::default();
        assert_eq!(text.decode(b"5 \xe2\x82"), "5 ");
        assert_eq!(text.decode(b"\xac\xff\n"), "€\u{fffd}\n");
    }

    #[test]
    fn a_control_character_is_spelled_out_even_if_it_is_split() {
        let mut text = TerminalText::default();
        assert_eq!(text.decode(b"\x1b[2J\xc2"), r"\u{1b}[2J");
        assert_eq!(text.decode(b"\x9b2J"), r"\u{9b}2J");
    }

    #[test]
    fn json_escapes_every_control_character_and_keeps_its_meaning() {
        let value = "é\x1b\x7f\u{9b}";
        let json = pretty_json(&value).unwrap();
        assert_eq!(json, "\"é\\u001b\\u007f\\u009b\"\n");
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), value);
    }
}
