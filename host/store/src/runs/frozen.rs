//! What is fixed when a run starts, so that a restart does not depend on any file.

use std::path::PathBuf;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sluicegate_plan::Start;
use sluicegate_runtime::advanced::{ActivityCodes, Program};
use sluicegate_runtime::{ActivityCode, Code, Digest, Failure, Runtime, Span, Workflow};
use sluicegate_workflow::Source;

/// A run's plan. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub struct FrozenPlan {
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

impl FrozenPlan {
    /// Freezes a workflow with its components.
    pub fn new(program: &Program, start: Start, has_input: bool) -> Self {
        let workflow = program.workflow();
        let source = workflow.source();
        Self {
            start,
            name: source.name.clone(),
            folder: source.folder.clone(),
            text: Digest::of(source.text.as_bytes()),
            timeout: workflow.imposed_timeout(),
            components: program.digests(),
            has_input,
        }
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
        let workflow = Workflow::from_source(source)?;
        Ok(match self.timeout {
            Some(timeout) => workflow.with_timeout(timeout),
            None => workflow,
        })
    }

    /// The digests of all the blobs that a restart needs.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        self.components.values().copied().chain([self.text])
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
                None => ActivityCode::stored_component(reference, read(digest).await?)?,
            };
            codes.insert(reference.clone(), code);
        }
        Ok(codes)
    }
}
