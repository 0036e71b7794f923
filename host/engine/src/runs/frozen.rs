//! What is fixed when a run starts, so that a restart does not depend on any file.

use std::path::PathBuf;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sluicegate_plan::Start;
use sluicegate_runtime::advanced::{ActivityCodes, Program};
use sluicegate_runtime::{Code, Digest, Failure, Runtime, Span, Wasm, Workflow};
use sluicegate_workflow::Source;

/// A run's plan. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct Frozen {
    /// What the run was given.
    pub start: Start,
    /// The workflow file's name, as it was given.
    name: Option<String>,
    /// The folder that its paths are relative to.
    pub folder: PathBuf,
    /// The digest of its text.
    pub text: Digest,
    /// The `timeout` at its top, where that is not the file's own.
    timeout: Option<Span>,
    /// The digest of what each `use` names.
    pub components: IndexMap<String, Digest>,
    /// Whether an input was stored with it.
    pub has_input: bool,
}

impl Frozen {
    /// Freezes a workflow with its components.
    pub fn new(program: &Program, start: Start, has_input: bool) -> Self {
        let (Source { name, folder, text, .. }, timeout) =
            (program.workflow().source(), program.workflow().imposed_timeout());
        let (name, folder, text) = (name.clone(), folder.clone(), Digest::of(text.as_bytes()));
        Self { start, name, folder, text, timeout, components: program.digests(), has_input }
    }

    /// Where the workflow's file was.
    pub fn path(&self) -> PathBuf {
        self.folder.join(PathBuf::from(self.title()).file_name().unwrap_or_default())
    }

    /// What a list of runs calls it.
    pub fn title(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// What `exclusive` says while another run of its file is under way.
    pub fn already_running(&self) -> Failure {
        Failure::of(Code::AlreadyRunning, format!("another run of `{}` is under way", self.title()))
    }

    /// Parses a version of the workflow's file as this run's.
    pub fn parse(&self, text: &[u8]) -> Result<Workflow, Failure> {
        let source =
            Source::new(self.name.clone(), self.folder.clone(), String::from_utf8_lossy(text).into_owned());
        Ok(self.timeout.into_iter().fold(Workflow::from_source(source)?, Workflow::with_timeout))
    }

    /// The code of its activities. `read` gives the bytes that were stored under a component's digest.
    pub async fn codes<F: Future<Output = Result<Bytes, Failure>>>(
        &self,
        runtime: &Runtime,
        read: impl Fn(Digest) -> F,
    ) -> Result<ActivityCodes, Failure> {
        let mut codes = ActivityCodes::new();
        for (reference, &digest) in &self.components {
            let code = match runtime.native_by_digest(digest) {
                Some(native) => native,
                None => Wasm::new(reference, read(digest).await?)?.into(),
            };
            codes.insert(reference.clone(), code);
        }
        Ok(codes)
    }
}
