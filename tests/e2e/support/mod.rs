//! A scratch folder to run the binary in, and what came of a run.

pub mod browser;
pub mod cluster;
pub mod feed;
pub mod guests;
pub mod host;
pub mod pages;
pub mod plan;
pub mod services;
pub mod wait;
pub mod web;

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use sluicegate_runtime::{Builder, Pipeline, Runtime, Variables, Workflow};

pub use self::wait::wait_until;
use crate::PATIENCE;

pub const BINARY: &str = env!("CARGO_BIN_EXE_sluicegate");

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// All tests share one cache, so that each guest is compiled once.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

pub fn runtime() -> Builder {
    Runtime::builder()
        .with(sluicegate_connectors::add)
        .registry(sluicegate_oci::OciRegistry)
        .cache(Some(cache()))
        .instances(128)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in:\n{}", text.as_ref());
}

/// A folder in which `g/NAME.wasm` is each test guest.
pub struct Project {
    worker: Option<Running>,
    root: PathBuf,
    env: Vec<(&'static str, String)>,
    _scratch: Option<tempfile::TempDir>,
}

impl Project {
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let mut project = Self::at(scratch.path().to_owned());
        project._scratch = Some(scratch);
        std::os::unix::fs::symlink(guests::folder(), project.path("g")).unwrap();
        project
    }

    /// A folder that is there already, and stays.
    pub fn at(root: PathBuf) -> Self {
        Self { worker: None, root, env: Vec::new(), _scratch: None }
    }

    pub fn with_env(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.env.push((name, value.into()));
        self
    }

    /// A project whose `flow.yaml` is this.
    pub fn with(workflow: &str) -> Self {
        let project = Self::new();
        project.write("flow.yaml", workflow);
        project
    }

    /// A copy of a folder of `examples/`, with its samples taken from `g`.
    pub fn example(name: &str) -> Self {
        let project = Self::new();
        project.copy_in(&format!("examples/{name}"), ".");
        let _ = fs::remove_dir_all(project.path("out"));
        for file in project.list(".").iter().filter(|file| file.ends_with(".yaml")) {
            project.write(file, project.read(file).replace("../../target/guests/wasm32-wasip2/guest", "g"));
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Copies what is in a folder of the repository into one of the project.
    pub fn copy_in(&self, source: &str, folder: &str) -> &Self {
        assert!(
            self.program("cp")
                .arg("-R")
                .arg(repository().join(source).join("."))
                .arg(folder)
                .status()
                .unwrap()
                .success()
        );
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// A program to run in this project, with the project's own data folder.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.root)
            .envs(self.env.iter().cloned())
            .env("SLUICEGATE_CACHE_DIR", cache())
            .env("DB_PASSWORD", services::PASSWORD)
            .env("SLUICEGATE_DATA_DIR", self.path("state"));
        // Rust projects share what they have in common, and no registry credentials are the user's.
        command
            .env("CARGO_TARGET_DIR", cache().with_file_name("projects"))
            .env("DOCKER_CONFIG", self.path("docker"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The binary with these arguments, which are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub fn start(&self, mut command: Command) -> Running {
        let mut child = command
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()));
        let stdout = child.stdout.take().map(BufReader::new);
        let stderr = Collector::start(child.stderr.take());
        Running { child, stdout, stderr, report: self.path("report.json") }
    }

    /// Starts `flow.yaml` with its standard input left open.
    pub fn start_flow(&self) -> Running {
        self.start(self.command("run flow.yaml --report report.json"))
    }

    pub fn sluicegate(&self, arguments: &str) -> Outcome {
        self.start(self.command(arguments)).feed("")
    }

    pub fn run(&self, input: impl AsRef<[u8]>) -> Outcome {
        self.start_flow().feed(input)
    }

    /// Loads a workflow through the library, as if it were a file in this project.
    pub async fn load(&self, runtime: &Runtime, workflow: &str) -> Pipeline {
        self.write("loaded.yaml", workflow);
        runtime.pipeline(Workflow::read(self.path("loaded.yaml")).unwrap(), &Variables::new()).await.unwrap()
    }
}

/// Runs a workflow in a project of its own.
pub fn run(workflow: &str, input: impl AsRef<[u8]>) -> Outcome {
    Project::with(workflow).run(input)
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

pub struct Running {
    pub child: Child,
    pub stdout: Option<BufReader<ChildStdout>>,
    stderr: Collector,
    report: PathBuf,
}

impl Running {
    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub fn line(&mut self) -> String {
        let stdout = self.stdout.as_mut().unwrap();
        if stdout.buffer().is_empty() {
            let mut watched = [rustix::event::PollFd::new(stdout.get_ref(), rustix::event::PollFlags::IN)];
            assert_eq!(
                rustix::event::poll(&mut watched, Some(&PATIENCE.try_into().unwrap())),
                Ok(1),
                "no line came"
            );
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
        let (stdin, input) = (self.child.stdin.take(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.map(|mut stdin| stdin.write_all(&input)));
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
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
    pub report: Value,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn done(self) -> Self {
        self.exits(0)
    }

    /// Checks the report's root cause, and the exit code that goes with its kind.
    #[track_caller]
    pub fn fails(self, kind: &str, code: &str) -> Self {
        let error = &self.report["error"];
        assert_eq!(
            (error["kind"].as_str(), error["code"].as_str()),
            (Some(kind), Some(code)),
            "{}",
            self.stderr
        );
        assert_eq!(self.report["status"], "failed");
        self.exits(match kind {
            "user" => 2,
            "processing" => 1,
            _ => 75,
        })
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(&self.stderr, part);
        self
    }

    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        assert!(self.stdout == expected, "{:.2000?} is not {expected:.2000?}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks an activity's status, which is written `terminated by CAUSE` where it has a cause.
    #[track_caller]
    pub fn activity(self, name: &str, expected: &str) -> Self {
        let activity = &self.report["activities"][name];
        let cause = activity["caused_by"].as_str().map(|cause| format!(" by {cause}")).unwrap_or_default();
        assert_eq!(
            format!("{}{cause}", activity["status"].as_str().unwrap_or("absent")),
            expected,
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn output(self, name: &str, expected: Value) -> Self {
        assert_eq!(self.report["outputs"][name], expected, "{}", self.stderr);
        self
    }

    pub fn message(&self) -> &str {
        self.report["error"]["message"].as_str().unwrap()
    }
}

/// What the guest `count` writes.
pub fn numbers(range: impl IntoIterator<Item = u64>) -> String {
    range.into_iter().map(|number| format!("{number}\n")).collect()
}
