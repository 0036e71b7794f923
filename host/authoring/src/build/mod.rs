//! Building a project with its language's own toolchain.
//!
//! Every build has the same three parts. The SDK and the contract are laid out in the project. The
//! language's module runs its tools, and returns the path of a component. That component is then
//! loaded as a run would load it, which checks it against the contract.
//!
//! Only a component that has passed becomes `NAME.wasm`, so a failed build leaves the last good one
//! in place.

mod c;
mod javascript;
mod python;
mod rust;
mod tools;

use std::path::PathBuf;

use sluicegate_runtime::{Code, Component, Failure, Runtime, Wasm};

use crate::files::{cannot_write, read, write};
use crate::{Language, Project, sdk};

impl Project {
    /// Builds `NAME.wasm` in the project's folder, once it has been checked against the contract.
    ///
    /// It blocks while the toolchain runs, whose output goes to standard error. `progress` is told
    /// of each slow step.
    pub async fn build(
        &self,
        runtime: &Runtime,
        progress: &dyn Fn(&str),
    ) -> Result<(PathBuf, Component), Failure> {
        sdk::lay_out(self)?;
        let built = match self.language {
            Language::Rust => rust::build(self)?,
            Language::Python => python::build(self, progress)?,
            Language::JavaScript => javascript::build(self, progress)?,
            Language::C => c::build(self)?,
        };

        let wasm = Wasm::new(self.wasm_name(), read(&built)?)?;
        let component = runtime.component(&wasm).await?;
        if component.is_agent() != self.agent {
            return Err(Failure::of(
                Code::WrongKind,
                format!("sluicegate.yaml must say `agent: {}` for this code", !self.agent),
            ));
        }

        // The file is put in place by a rename, so that a run never reads half of it.
        let draft = self.work_path("draft.wasm");
        let path = self.folder.join(self.wasm_name());
        write(&draft, wasm.bytes())?;
        std::fs::rename(&draft, &path).map_err(|error| cannot_write(&path, &error))?;
        Ok((path, component))
    }
}
