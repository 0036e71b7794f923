//! Compiling in a child process, since a compile can be neither cancelled nor bounded otherwise.
//!
//! The child is this same executable. A constructor sees the job in its environment and does it
//! before `main`, so that an embedder gets the protection without setting anything up. It reads
//! the component from standard input, and writes the machine code to standard output.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use sluicegate_workflow::{Code, Failure, Size, Span};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

use super::Wasm;
use crate::limits;
use crate::sandbox::engine::{self, Addressing};
use crate::secrets::Vault;

const JOB_VARIABLE: &str = "SLUICEGATE_COMPILE_JOB";
/// How the child exits when the file is at fault.
const EXIT_INVALID: i32 = 65;

#[derive(Serialize, Deserialize)]
struct Job {
    addressing: Addressing,
    memory: Size,
    time: Duration,
    in_background: bool,
}

pub(crate) struct Compiler {
    pub(crate) in_background: bool,
    /// Another program that has this library in it, for when the current executable does not.
    pub(crate) program: Option<PathBuf>,
    pub(crate) time: Duration,
    pub(crate) memory: Size,
}

impl Compiler {
    /// The machine code of a component, as `Component::deserialize` takes it.
    pub(crate) async fn compile(&self, wasm: &Wasm, addressing: Addressing) -> Result<Vec<u8>, Failure> {
        let label = wasm.label();
        let cannot_run =
            |error: io::Error| Failure::of(Code::CompilerFailed, "cannot run the compiler").because(&error);
        let too_costly = |limit: String| {
            Failure::of(Code::CompileLimit, format!("`{label}` did not compile within {limit}"))
        };

        let mut child = self.spawn(addressing).map_err(cannot_run)?;
        let stdin = child.stdin.take();
        let send = async {
            if let Some(mut stdin) = stdin {
                // If this fails the child has died, and its status says why.
                let _ = stdin.write_all(wasm.bytes()).await;
            }
        };
        let exchange = async { tokio::join!(send, child.wait_with_output()) };
        let Ok(((), output)) = tokio::time::timeout(self.time, exchange).await else {
            return Err(too_costly(Span(self.time).to_string()));
        };
        let output = output.map_err(cannot_run)?;

        let mut failure = match output.status.code() {
            Some(0) => return Ok(output.stdout),
            Some(EXIT_INVALID) => {
                Failure::of(Code::InvalidComponent, format!("`{label}` is not a valid WebAssembly component"))
            }
            Some(_) => Failure::of(Code::CompilerFailed, format!("the compiler failed on `{label}`")),
            // A signal ended it, which is what happens when an allocation fails.
            None => too_costly(format!("{} of memory", self.memory)),
        };
        failure.causes.push(Vault::default().hide(output.stderr.trim_ascii(), limits::ERROR_TEXT));
        Err(failure)
    }

    /// Starts a child that is killed when it is dropped.
    fn spawn(&self, addressing: Addressing) -> io::Result<Child> {
        let program = match &self.program {
            Some(program) => program.clone(),
            // This stays the running program even after an upgrade has replaced its file.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe()?,
        };
        let job = Job { addressing, memory: self.memory, time: self.time, in_background: self.in_background };
        Command::new(program)
            // A program without the constructor refuses this, and so never acts on its input.
            .arg("--sluicegate-compile")
            // The environment may hold secrets, so the child gets only what it needs in order to start.
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().ends_with("LD_LIBRARY_PATH")))
            .env(JOB_VARIABLE, serde_json::to_string(&job)?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
    }
}

// Before `main`, this reads one variable. Only in our own child does it go on, and it then exits
// without anything of the embedder's having run.
#[ctor::ctor(unsafe)]
fn compile_if_asked() {
    let Some(job) = std::env::var_os(JOB_VARIABLE) else { return };
    if let Err(error) = run_job(job.as_encoded_bytes()) {
        eprintln!("{error:#}");
        std::process::exit(EXIT_INVALID);
    }
    std::process::exit(0);
}

fn run_job(job: &[u8]) -> wasmtime::Result<()> {
    let job: Job = serde_json::from_slice(job)?;
    if job.in_background {
        // Where this is refused, the compile merely competes with guests for the processors.
        let _ = rustix::process::nice(5);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    // The parent keeps the time. The limit on the processor is for when the parent has died.
    let cpu_seconds = (job.time.as_secs() + 2) * cores;
    limit_this_process(Resource::Data, job.memory.into());
    limit_this_process(Resource::Cpu, cpu_seconds);
    limit_this_process(Resource::Core, 0);

    let mut wasm = Vec::new();
    io::stdin().read_to_end(&mut wasm)?;
    let code = wasmtime::Engine::new(&engine::config(job.addressing))?.precompile_component(&wasm)?;
    io::stdout().write_all(&code)?;
    Ok(io::stdout().flush()?)
}

fn limit_this_process(resource: Resource, limit: u64) {
    // It fails only where a lower limit is in force already.
    let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
}
