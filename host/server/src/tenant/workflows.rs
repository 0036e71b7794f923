//! A tenant's workflows, which are checked before they are stored.
//!
//! Checking a workflow compiles its components, and the result is kept in memory as a
//! [`LoadedWorkflow`] for as long as the workflow is stored. A call therefore only has to look it up.
//! When the server starts, workflows are loaded in the background, or on first use if that comes sooner.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::advanced::{ActivityCodes, Program};
use sluicegate_runtime::{Code, Digest, Failure, Pipeline, Runtime, Variables, Wasm, Workflow};
use sluicegate_store::hosting::{Definition, DefinitionKind};
use sluicegate_workflow::Source;

use super::bindings::Resolved;
use super::{Bindings, Saved, ScheduleInfo, Tenant};

const STEPS_PER_QUEUE_SLOT: usize = 100;

/// A workflow's or an agent's file.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StoredFile {
    /// The file as it was sent.
    pub(crate) text: String,
    /// What each `use` in it stands for.
    pub(crate) uses: Bindings,
    /// When it was stored.
    #[schemars(with = "String")]
    pub(crate) updated: jiff::Timestamp,
}

impl Definition for StoredFile {
    const KIND: DefinitionKind = DefinitionKind::Workflow;
}

/// A stored workflow.
#[derive(Serialize, JsonSchema)]
pub(crate) struct WorkflowInfo {
    /// Its name.
    pub(crate) name: String,
    #[serde(flatten)]
    file: StoredFile,
    /// Where an activity says that it needs more than it is granted. Only storing it gives these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<Failure>,
}

impl WorkflowInfo {
    pub(crate) fn new(name: String, file: StoredFile) -> Self {
        Self { name, file, warnings: Vec::new() }
    }
}

/// What a client must know in order to run a workflow.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    /// Whether it is a plan, which cannot be called.
    pub is_plan: bool,
    /// Whether it reads the request's body.
    pub reads_input: bool,
    /// The digest of its text.
    #[schemars(with = "String")]
    pub digest: Digest,
}

/// A workflow that has passed its checks, with its components compiled.
pub(crate) struct LoadedWorkflow {
    pub(crate) outline: Outline,
    pub(crate) program: Program,
    /// What a call that gives no variables runs. A plan has none, nor has a pipeline that needs a variable.
    default_pipeline: Option<Pipeline>,
    pub(super) queue_slots: u32,
    warnings: Vec<Failure>,
    bindings: Bindings,
}

/// How many slots of its tenant's queue a run of this workflow takes.
pub(super) fn queue_slots(workflow: &Workflow) -> u32 {
    1 + (workflow.enabled_steps().count() / STEPS_PER_QUEUE_SLOT) as u32
}

impl LoadedWorkflow {
    /// What a call with these variables runs.
    pub(crate) async fn pipeline(
        &self,
        runtime: &Runtime,
        variables: Variables,
    ) -> Result<Pipeline, Failure> {
        if let Some(pipeline) = &self.default_pipeline
            && variables.is_empty()
        {
            return Ok(pipeline.clone());
        }
        if self.outline.is_plan {
            return Err(Failure::of(Code::NotAPipeline, "this workflow is a plan, which cannot be called")
                .hint("start a recorded run of it, at `…/runs`"));
        }
        let program = self.program.clone();
        runtime.start(async move { program.pipeline(&program.workflow().typed(variables)).await }).await
    }
}

impl Tenant {
    /// Decodes a workflow's or an agent's file, whose paths are relative to the tenant's files.
    pub(crate) fn source(&self, name: &str, text: &[u8]) -> Result<Source, Failure> {
        Source::decode(name.to_owned(), self.files_folder(), text)
    }

    pub(crate) async fn put_workflow(
        &self,
        name: &str,
        mut file: StoredFile,
    ) -> Result<Saved<WorkflowInfo>, Failure> {
        self.deploy(async {
            let loaded = self.check_workflow(name, &file, None).await?;
            file.uses = loaded.bindings.clone();
            let change = self.save_definition(name, &file).await?;
            let info = WorkflowInfo { name: name.to_owned(), file, warnings: loaded.warnings.clone() };
            self.loaded_workflows.write().insert(name.to_owned(), loaded);
            Ok(Saved { change, value: info })
        })
        .await
    }

    pub(crate) async fn delete_workflow(&self, name: &str) -> Result<(), Failure> {
        self.deploy(async {
            for (schedule, info) in self.definitions().all::<ScheduleInfo>()? {
                if info.schedule.workflow == name {
                    let message = format!("`{name}` is used by the schedule `{schedule}`");
                    return Err(Failure::of(Code::InUse, message).hint("delete that first"));
                }
            }
            self.delete_definition::<StoredFile>(name).await?;
            self.loaded_workflows.write().remove(name);
            Ok(())
        })
        .await
    }

    /// Returns a workflow that is ready to run, and loads it first if need be.
    pub(crate) async fn workflow(&self, name: &str) -> Result<Arc<LoadedWorkflow>, Failure> {
        if let Some(loaded) = self.find_loaded(name) {
            return Ok(loaded);
        }
        // A name that is not stored is refused here, without a wait for the lock.
        self.definition::<StoredFile>(name)?;
        // Loading is rare and its future is large. The box keeps it out of the future of every call.
        Box::pin(self.deploy(self.load_workflow(name))).await
    }

    fn find_loaded(&self, name: &str) -> Option<Arc<LoadedWorkflow>> {
        self.loaded_workflows.read().get(name).cloned()
    }

    async fn load_workflow(&self, name: &str) -> Result<Arc<LoadedWorkflow>, Failure> {
        // Another request may have loaded it while this one waited for the lock.
        if let Some(loaded) = self.find_loaded(name) {
            return Ok(loaded);
        }
        let file = self.definition(name)?;
        let loaded = Box::pin(self.check_workflow(name, &file, None)).await?;
        self.loaded_workflows.write().insert(name.to_owned(), loaded.clone());
        Ok(loaded)
    }

    pub(super) async fn load_workflows(&self) -> Result<(), Failure> {
        for (name, _) in self.definitions().all::<StoredFile>()? {
            if let Err(failure) = self.workflow(&name).await {
                tracing::warn!(
                    tenant = self.name,
                    workflow = name,
                    code = failure.code.as_str(),
                    "a workflow no longer passes its checks"
                );
            }
        }
        Ok(())
    }

    /// Checks a workflow as if `candidate` were the current version of the component of its name.
    pub(super) async fn check_workflow(
        &self,
        name: &str,
        file: &StoredFile,
        candidate: Option<&Wasm>,
    ) -> Result<Arc<LoadedWorkflow>, Failure> {
        let (workflow, resolved) = self.parse_workflow(name, file, candidate).await?;
        let queue_slots = queue_slots(&workflow);
        let is_plan = workflow.is_plan();
        let program = self.runtime().program(workflow, &resolved.codes).await?;

        let no_variables = Variables::new();
        let steps = program.steps(&no_variables).await?;
        let outline = Outline {
            is_plan,
            reads_input: steps.values().any(Pipeline::reads_input),
            digest: Digest::of(file.text.as_bytes()),
        };
        let warnings = steps.values().flat_map(Pipeline::unmet_needs).cloned().collect();
        let default_pipeline = if is_plan { None } else { program.pipeline(&no_variables).await.ok() };
        let bindings = resolved.bindings;
        Ok(Arc::new(LoadedWorkflow { outline, program, default_pipeline, queue_slots, warnings, bindings }))
    }

    async fn parse_workflow(
        &self,
        name: &str,
        file: &StoredFile,
        candidate: Option<&Wasm>,
    ) -> Result<(Workflow, Resolved), Failure> {
        let workflow = Workflow::from_source(self.source(name, file.text.as_bytes())?)?;
        let resolved = self.resolve(workflow.source(), workflow.uses(), &file.uses, candidate).await?;
        Ok((workflow, resolved))
    }

    /// The text and the components that a workflow has at present, for a restart with `refresh`.
    pub(super) async fn latest_version(&self, name: &str) -> Result<(String, ActivityCodes), Failure> {
        let file: StoredFile = self.definition(name)?;
        let (_, resolved) = self.parse_workflow(name, &file, None).await?;
        Ok((file.text, resolved.codes))
    }
}
