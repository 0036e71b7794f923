//! Standard input and output.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};

use sluicegate_runtime::printable;
use tokio::fs::File;
use tokio::io::{AsyncWrite, BufReader};

use crate::show::Screen;

/// As files, because the standard library's own handles scan for lines and copy once more.
fn as_file(stream: impl AsFd) -> io::Result<File> {
    Ok(File::from_std(stream.as_fd().try_clone_to_owned()?.into()))
}

pub fn input() -> io::Result<BufReader<File>> {
    Ok(BufReader::with_capacity(256 << 10, as_file(io::stdin())?))
}

/// Where a run's output goes. On a terminal, a guest's data cannot act as escape sequences.
pub fn output(screen: &Screen) -> io::Result<Pin<Box<dyn AsyncWrite + Send>>> {
    if io::stdout().is_terminal() {
        return Ok(Box::pin(Terminal { screen: screen.clone(), partial: Vec::new() }));
    }
    Ok(Box::pin(as_file(io::stdout())?))
}

/// Prints a command's own text. A reader that has gone away is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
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
        self.screen.give_way();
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
