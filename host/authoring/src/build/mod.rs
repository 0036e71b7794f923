//! Building a project with its language's own toolchain.

mod c;
mod javascript;
mod python;
mod rust;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use sluicegate_runtime::{Component, Failure, Runtime, Wasm};

use crate::sdk::{self, unwritable, write};
use crate::{Language, Project};

impl Project {
    /// Builds `NAME.wasm` in the project's folder, once it has been checked against the contract.
    ///
    /// It blocks while the toolchain runs, whose output goes to standard error. `say` is told of
    /// each slow step.
    pub async fn build(
        &self,
        runtime: &Runtime,
        say: &dyn Fn(&str),
    ) -> Result<(PathBuf, Component), Failure> {
        sdk::lay_out(self)?;
        let built = match self.language {
            Language::Rust => rust::build(self),
            Language::Python => python::build(self, say),
            Language::JavaScript => javascript::build(self, say),
            Language::C => c::build(self),
        }?;
        let path = self.folder.join(format!("{}.wasm", self.name));
        let wasm = Wasm::new(format!("{}.wasm", self.name), read(&built)?)?;
        let component = runtime.component(&wasm).await?;
        if component.is_agent() != self.agent {
            return Err(Failure::user(
                "wrong-kind",
                format!("sluicegate.yaml must say `agent: {}` for this code", !self.agent),
            ));
        }
        // By rename, so that a run never reads half of it.
        write(&self.own("draft.wasm"), wasm.bytes())?;
        std::fs::rename(self.own("draft.wasm"), &path).map_err(unwritable(&path))?;
        Ok((path, component))
    }

    /// A program to run in the project's folder.
    fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).stdin(Stdio::null()).stdout(std::io::stderr());
        command
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    std::fs::read(path).map_err(|error| {
        Failure::processing("io-error", format!("cannot read `{}`", path.display())).because(&error)
    })
}

fn missing(what: &str, install: &str) -> Failure {
    Failure::user("missing-tool", format!("the build needs {what}")).hint(install)
}

/// Runs a tool, whose own messages say what is wrong. `install` says how to get it.
fn run(command: &mut Command, install: &str) -> Result<Vec<u8>, Failure> {
    let name =
        Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let output =
        command.stderr(Stdio::inherit()).output().map_err(|_| missing(&format!("`{name}`"), install))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(Failure::user("build-failed", format!("`{name}` failed, as shown above")))
    }
}

/// Fills `folder` unless it was last filled for the same `recipe`.
fn unless_current(
    folder: &Path,
    recipe: &[u8],
    fill: impl FnOnce() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let stamp = folder.join(".recipe");
    if std::fs::read(&stamp).is_ok_and(|last| last == recipe) {
        return Ok(());
    }
    // What an interrupted or earlier install left would be mixed with the new.
    let _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir_all(folder).map_err(unwritable(folder))?;
    fill()?;
    write(&stamp, recipe)
}
