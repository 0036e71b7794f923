//! What is fixed when a run starts, so that a restart does not depend on any file.

use std::path::PathBuf;

use bytes::Bytes;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use sluicegate_plan::Start;
use sluicegate_runtime::{Digest, Failure, Span, Wasm, Workflow};
use sluicegate_workflow::Source;

use crate::Store;

/// What each `use` of a workflow names.
pub(super) type Files = IndexMap<String, Wasm>;

/// It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Frozen {
    pub(crate) start: Start,
    /// The workflow file: its name as it was given, its folder, and the digest of its text.
    pub(super) name: Option<String>,
    pub(super) folder: PathBuf,
    pub(super) text: String,
    /// The `timeout` at its top, where that is not the file's own.
    pub(super) timeout: Option<Span>,
    /// The digest of what each `use` names.
    pub(super) components: IndexMap<String, String>,
    pub(super) has_input: bool,
}

impl Frozen {
    /// Freezes a workflow, and gives the blobs that must be stored with it.
    pub(super) fn new(
        workflow: &Workflow,
        files: &Files,
        start: Start,
        has_input: bool,
    ) -> (Self, Vec<(Digest, Bytes)>) {
        let Source { name, folder, text, .. } = workflow.source().clone();
        let text = (Digest::of(text.as_bytes()), Bytes::from(text));
        let components =
            files.iter().map(|(reference, wasm)| (reference.clone(), wasm.digest().to_string())).collect();
        let frozen = Self {
            start,
            name,
            folder,
            text: text.0.to_string(),
            timeout: workflow.imposed_timeout(),
            components,
            has_input,
        };
        (frozen, files.values().map(|wasm| (wasm.digest(), wasm.bytes().clone())).chain([text]).collect())
    }

    /// Where the workflow's file was.
    pub(super) fn path(&self) -> PathBuf {
        self.folder
            .join(PathBuf::from(self.name.as_deref().unwrap_or_default()).file_name().unwrap_or_default())
    }

    /// What a list of runs calls it.
    pub(crate) fn title(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub(super) fn workflow(&self, store: &Store) -> Result<Workflow, Failure> {
        let text = String::from_utf8_lossy(&store.blob(&self.text)?).into_owned();
        self.adopt(Source::new(self.name.clone(), self.folder.clone(), text))
    }

    /// Parses a version of the workflow's file as this run's.
    pub(super) fn adopt(&self, mut source: Source) -> Result<Workflow, Failure> {
        source.name.clone_from(&self.name);
        Ok(self.timeout.into_iter().fold(Workflow::from_source(source)?, Workflow::with_timeout))
    }

    pub(super) fn files(&self, store: &Store) -> Result<Files, Failure> {
        let thaw = |(reference, digest): (&String, &String)| {
            Ok((reference.clone(), Wasm::new(reference, store.blob(digest)?)?))
        };
        self.components.iter().map(thaw).collect()
    }
}
