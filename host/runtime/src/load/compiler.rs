//! Compiling in a child process, since a compile can be neither cancelled nor bounded otherwise.
//!
//! The child is this same executable. A constructor sees the job in its environment and does it
//! before `main`, so that an embedder gets the protection without setting anything up.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use sluicegate_workflow::{Code, Failure, Size, Span};
use tokio::io::AsyncWriteExt;

use super::Wasm;
use crate::advanced::Vault;
use crate::limits;
use crate::sandbox::engine::{self, Addressing};

const JOB_VARIABLE: &str = "SLUICEGATE_COMPILE_JOB";
const INVALID: i32 = 65;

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
    /// The native code of a component, as `Component::deserialize` takes it.
    pub(crate) async fn compile(&self, wasm: &Wasm, addressing: Addressing) -> Result<Vec<u8>, Failure> {
        let label = wasm.label();
        let broken = |error: std::io::Error| {
            Failure::of(Code::CompilerFailed, "cannot run the compiler").because(&error)
        };
        let program = match &self.program {
            Some(program) => program.clone(),
            // This stays the running program even after an upgrade has replaced its file.
            None if cfg!(target_os = "linux") => "/proc/self/exe".into(),
            None => std::env::current_exe().map_err(broken)?,
        };
        let job = serde_json::to_string(&Job {
            addressing,
            memory: self.memory,
            time: self.time,
            in_background: self.in_background,
        });
        let mut child = tokio::process::Command::new(program)
            // A program without the constructor refuses this, and so never acts on its input.
            .arg("--sluicegate-compile")
            .env_clear()
            .envs(std::env::vars_os().filter(|(name, _)| name.to_string_lossy().ends_with("LD_LIBRARY_PATH")))
            .env(JOB_VARIABLE, job.map_err(|error| broken(error.into()))?)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .kill_on_drop(true)
            .spawn()
            .map_err(broken)?;
        let input = child.stdin.take();
        let send = async {
            // If this fails the child has died, and its status says why.
            let _ = input?.write_all(wasm.bytes()).await;
            Some(())
        };
        let too_costly = |limit: String| {
            Failure::of(Code::CompileLimit, format!("`{label}` did not compile within {limit}"))
        };
        let (_, output) =
            tokio::time::timeout(self.time, async { tokio::join!(send, child.wait_with_output()) })
                .await
                .map_err(|_| too_costly(Span(self.time).to_string()))?;
        let output = output.map_err(broken)?;
        let mut failure = match output.status.code() {
            Some(0) => return Ok(output.stdout),
            Some(INVALID) => {
                Failure::of(Code::InvalidComponent, format!("`{label}` is not a valid WebAssembly component"))
            }
            Some(_) => Failure::of(Code::CompilerFailed, format!("the compiler failed on `{label}`")),
            None => too_costly(format!("{} of memory", self.memory)),
        };
        failure.causes.push(Vault::default().hide(output.stderr.trim_ascii(), limits::ERROR_TEXT));
        Err(failure)
    }
}

// Before `main`, this reads one variable. Only in our own child does it go on, and it then exits
// without anything of the embedder's having run.
#[ctor::ctor(unsafe)]
fn compile_if_asked() {
    let Some(job) = std::env::var_os(JOB_VARIABLE) else { return };
    let outcome =
        serde_json::from_slice(job.as_encoded_bytes()).map_err(Into::into).and_then(|job| run_job(&job));
    if let Err(error) = &outcome {
        eprintln!("{error:#}");
    }
    std::process::exit(if outcome.is_ok() { 0 } else { INVALID });
}

fn run_job(job: &Job) -> wasmtime::Result<()> {
    // So that it gives way to guests.
    if job.in_background {
        // Where this is refused, it merely competes with them.
        let _ = rustix::process::nice(5);
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as u64;
    // The parent keeps the time. The limit on the processor is for when the parent has died.
    let processor = (job.time.as_secs() + 2) * cores;
    for (resource, limit) in [(Resource::Data, job.memory.0), (Resource::Cpu, processor), (Resource::Core, 0)]
    {
        // It fails only where a lower limit is in force already.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let mut wasm = Vec::new();
    std::io::stdin().read_to_end(&mut wasm)?;
    let code = wasmtime::Engine::new(&engine::config(job.addressing))?.precompile_component(&wasm)?;
    std::io::stdout().write_all(&code)?;
    Ok(std::io::stdout().flush()?)
}
