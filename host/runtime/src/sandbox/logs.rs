//! An activity's log: cut to size, cleaned, and never refused.
//!
//! What a guest prints is gathered into lines before anything is shown, so that a secret which is
//! written in pieces is still hidden. Past the limit, lines are dropped and the guest goes on. The
//! last lines of standard error are kept all the same, because that is where a panic leaves its message.

use std::collections::VecDeque;
use std::mem;

use super::ActivityState;
use crate::{Level, LogLine, limits, printable};

const STDERR_TAIL_LINES: usize = 12;
/// What a line counts as on top of its text, so that empty lines use up the limit too.
const LINE_OVERHEAD: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stream {
    Stdout,
    Stderr,
}

#[derive(Default)]
pub(super) struct LogBuffer {
    logged_bytes: usize,
    partial_stdout: Vec<u8>,
    partial_stderr: Vec<u8>,
    stderr_tail: VecDeque<Vec<u8>>,
}

impl LogBuffer {
    fn partial_line(&mut self, stream: Stream) -> &mut Vec<u8> {
        match stream {
            Stream::Stdout => &mut self.partial_stdout,
            Stream::Stderr => &mut self.partial_stderr,
        }
    }

    fn is_full(&self) -> bool {
        self.logged_bytes > limits::LOG.bytes()
    }
}

impl ActivityState {
    pub(crate) fn log(&self, level: Level, message: impl AsRef<[u8]>) {
        self.send_to_logger(&mut self.logs.lock(), level, message.as_ref());
    }

    fn send_to_logger(&self, buffer: &mut LogBuffer, level: Level, message: &[u8]) {
        if buffer.is_full() {
            return;
        }
        buffer.logged_bytes += message.len().min(limits::LOG_LINE) + LINE_OVERHEAD;
        let activity = self.settings.name.clone();
        let line = if buffer.is_full() {
            let message = format!("it has logged more than {}, so the rest is dropped", limits::LOG);
            LogLine { activity, level: Level::Warn, message }
        } else {
            let message = printable(&self.run.vault.hide(message, limits::LOG_LINE)).into_owned();
            LogLine { activity, level, message }
        };
        (self.run.logger)(line);
    }

    pub(super) fn print(&self, stream: Stream, bytes: &[u8]) {
        let buffer = &mut *self.logs.lock();
        // Enough is kept past the limit to see a secret that crosses it, and that the line was cut.
        let longest = limits::LOG_LINE + self.run.vault.longest() + 1;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let partial = buffer.partial_line(stream);
            let kept = piece.len().min(longest - partial.len());
            partial.extend_from_slice(&piece[..kept]);
            if piece.ends_with(b"\n") {
                self.end_line(buffer, stream);
            }
        }
    }

    fn end_line(&self, buffer: &mut LogBuffer, stream: Stream) {
        let mut line = mem::take(buffer.partial_line(stream));
        line.truncate(line.trim_ascii_end().len());
        if line.is_empty() {
            return;
        }
        self.send_to_logger(buffer, Level::Info, &line);
        if stream == Stream::Stderr {
            if buffer.stderr_tail.len() == STDERR_TAIL_LINES {
                buffer.stderr_tail.pop_front();
            }
            buffer.stderr_tail.push_back(line);
        }
    }

    /// Logs the lines that are unfinished, and starts the count afresh. It returns the last lines of
    /// standard error, as many as fit in an error's message.
    pub(super) fn flush_logs(&self) -> String {
        let buffer = &mut *self.logs.lock();
        self.end_line(buffer, Stream::Stdout);
        self.end_line(buffer, Stream::Stderr);
        let tail = mem::take(buffer).stderr_tail;

        let mut shown = Vec::new();
        let mut room = limits::ERROR_TEXT / 2;
        for line in tail.iter().rev() {
            shown.push(self.run.vault.hide(line, room));
            room = room.saturating_sub(line.len());
            if room == 0 {
                break;
            }
        }
        shown.reverse();
        shown.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Activity;
    use crate::sandbox::state::tests::activity_with;

    #[test]
    fn a_secret_that_is_printed_in_pieces_is_hidden() {
        let (activity, logged) = activity_with(&Activity::default());
        activity.print(Stream::Stdout, b"it is hun");
        activity.print(Stream::Stderr, b"between\r\n\n");
        activity.print(Stream::Stdout, b"ter22");
        assert_eq!(activity.flush_logs(), "between");
        assert_eq!(*logged.lock(), ["between", "it is [secret TOKEN]"]);
    }

    #[test]
    fn a_full_log_says_so_once_and_still_keeps_the_end_of_standard_error() {
        let (activity, logged) = activity_with(&Activity::default());
        for _ in 0..20_000 {
            activity.log(Level::Info, "");
        }
        activity.print(Stream::Stderr, b"it panicked\nhere\n");
        assert_eq!(activity.flush_logs(), "it panicked\nhere");
        assert_eq!(logged.lock().iter().filter(|line| !line.is_empty()).count(), 1);
        assert!(logged.lock().last().unwrap().ends_with("the rest is dropped"));
    }
}
