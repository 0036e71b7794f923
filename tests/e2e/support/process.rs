//! A process that a test has started.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, kill_process};

use super::{Outcome, wait_until};
use crate::PATIENCE;

/// A process that may still be running. Dropping it kills it with SIGKILL, which is how tests stage a crash.
pub struct Running {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
    stderr: Collector,
    report: PathBuf,
}

impl Running {
    /// `report` is the file in which the process will leave a report, if it is asked for one.
    pub(super) fn start(mut command: Command, report: PathBuf) -> Self {
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot start {:?}: {error}", command.get_program()),
        };
        let stdout = child.stdout.take().map(BufReader::new);
        let stderr = Collector::start(child.stderr.take());
        Self { child, stdout, stderr, report }
    }

    /// Writes to standard input, and leaves it open.
    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Waits for the next line of standard output.
    pub fn line(&mut self) -> String {
        let stdout = self.stdout.as_mut().unwrap();
        if stdout.buffer().is_empty() {
            let mut watched = [PollFd::new(stdout.get_ref(), PollFlags::IN)];
            let ready = poll(&mut watched, Some(&PATIENCE.try_into().unwrap()));
            assert_eq!(ready, Ok(1), "no line came");
        }
        let mut line = String::new();
        stdout.read_line(&mut line).unwrap();
        line.trim_end().to_owned()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn await_stderr(&self, part: &str) {
        wait_until(&format!("the process says {part:?}"), || self.stderr.text_so_far().contains(part));
    }

    /// Waits until the process has done all that it can with what it has been sent, whether data or a
    /// signal. This lets a test show that something does not happen, without guessing how long to watch.
    #[track_caller]
    pub fn await_idle(&self) {
        // Threads are looked at one by one, so a look can miss work that one is handing to another.
        // It takes a new handover to fool each look, and no chain of them is this long.
        for _ in 0..10 {
            wait_until("the process is idle", || !self.has_busy_thread());
        }
    }

    /// Whether any thread is running, is ready to run, or is waiting for the disk.
    fn has_busy_thread(&self) -> bool {
        for thread in fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten() {
            // A thread that has just ended has no status.
            let status = fs::read_to_string(thread.path().join("status")).unwrap_or_default();
            if status.contains("State:\tR") || status.contains("State:\tD") {
                return true;
            }
        }
        false
    }

    /// Sends the whole input, and waits for the end.
    pub fn feed(mut self, input: impl AsRef<[u8]>) -> Outcome {
        if let Some(mut stdin) = self.child.stdin.take() {
            let input = input.as_ref().to_vec();
            // The write fails if the process ends without reading it all, which it is free to do.
            std::thread::spawn(move || stdin.write_all(&input));
        }
        self.wait()
    }

    /// Waits for the end, with standard input still open.
    pub fn wait(mut self) -> Outcome {
        let mut stdout = Collector::start(self.stdout.take());
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        let bytes = stdout.finish();
        Outcome {
            code: self.child.wait().unwrap().code(),
            stdout: String::from_utf8_lossy(&bytes).into_owned(),
            bytes,
            stderr: String::from_utf8(self.stderr.finish()).unwrap(),
            report: serde_json::from_slice(&fs::read(&self.report).unwrap_or_default()).unwrap_or_default(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            let _ = self.child.wait();
        }
    }
}

/// Reads one of a process's streams in the background, so that the process never waits for room in it.
struct Collector {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Collector {
    /// The stream is absent if the test has taken it, or has sent it elsewhere.
    fn start(stream: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let Some(mut stream) = stream else { return Self { bytes, reader: None } };
        let collected = bytes.clone();
        let reader = std::thread::spawn(move || {
            let mut buffer = vec![0; 64 << 10];
            loop {
                match stream.read(&mut buffer) {
                    Ok(0) => break,
                    Ok(count) => collected.lock().unwrap().extend_from_slice(&buffer[..count]),
                    Err(error) => assert_eq!(error.kind(), std::io::ErrorKind::Interrupted, "{error}"),
                }
            }
        });
        Self { bytes, reader: Some(reader) }
    }

    fn text_so_far(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    /// Waits for the end of the stream, and gives all of it.
    fn finish(&mut self) -> Vec<u8> {
        if let Some(reader) = self.reader.take() {
            reader.join().unwrap();
        }
        std::mem::take(&mut self.bytes.lock().unwrap())
    }
}
