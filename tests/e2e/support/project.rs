//! A scratch folder to run the binary in.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use sluicegate_runtime::{Pipeline, Runtime, Variables, Workflow};

use super::{BINARY, Outcome, Running, cache, guests, repository, services};

/// A folder in which `g/NAME.wasm` is each test guest, and `state` is the data folder.
///
/// The other modules of the support add the methods for their own subjects.
pub struct Project {
    /// It comes first, so that it is killed before its folder is deleted.
    pub(super) worker: Option<Running>,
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

    /// Sets an environment variable for every program that the project runs.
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

    /// Writes a file, and makes the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    /// Copies what is in a folder of the repository into one of the project.
    pub fn copy_in(&self, source: &str, folder: &str) -> &Self {
        let mut copy = self.program("cp");
        copy.arg("-R").arg(repository().join(source).join(".")).arg(folder);
        self.start(copy).feed("").done();
        self
    }

    /// The text of a file, which is empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// The sorted names in a folder, of which there are none if there is no such folder.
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

    pub fn start(&self, command: Command) -> Running {
        Running::start(command, self.path("report.json"))
    }

    /// Starts `flow.yaml` with its standard input left open.
    pub fn start_flow(&self) -> Running {
        self.start(self.command("run flow.yaml --report report.json"))
    }

    /// Runs the binary to its end, with no input.
    pub fn sluicegate(&self, arguments: &str) -> Outcome {
        self.start(self.command(arguments)).feed("")
    }

    /// Runs `flow.yaml` to its end.
    pub fn run(&self, input: impl AsRef<[u8]>) -> Outcome {
        self.start_flow().feed(input)
    }

    /// Loads a workflow through the library, as if it were a file in this project.
    pub async fn load(&self, runtime: &Runtime, workflow: &str) -> Pipeline {
        self.write("loaded.yaml", workflow);
        runtime.pipeline(Workflow::read(self.path("loaded.yaml")).unwrap(), &Variables::new()).await.unwrap()
    }
}
