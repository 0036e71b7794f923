//! A tenant's workflows, which are checked before they are stored and stay loaded while they are.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::advanced::{ActivityCodes, Program};
use sluicegate_runtime::{Code, Digest, Failure, Pipeline, Runtime, Variables, Wasm, Workflow};
use sluicegate_workflow::Source;

use super::schedules::ScheduleInfo;
use super::{Bindings, Tenant};
use sluicegate_store::hosting::{Definition, DefinitionKind};

/// A workflow's or an agent's file.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct StoredWorkflow {
    /// The file as it was sent.
    pub(crate) text: String,
    /// What each `use` in it stands for.
    pub(crate) uses: Bindings,
    /// When it was stored.
    #[schemars(with = "String")]
    pub(crate) updated: jiff::Timestamp,
}

impl Definition for StoredWorkflow {
    const KIND: DefinitionKind = DefinitionKind::Workflow;
}

/// A stored workflow.
#[derive(Serialize, JsonSchema)]
pub(crate) struct WorkflowInfo {
    /// Its name.
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) file: StoredWorkflow,
    /// Where an activity says that it needs more than it is granted. Only storing it gives these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) warnings: Vec<Failure>,
}

/// What a client must know in order to run a workflow.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Outline {
    /// Whether it is a plan, which cannot be called.
    pub is_plan: bool,
    /// Whether it reads the request's body.
    pub reads_input: bool,
    /// The digest of its text.
    #[schemars(with = "String")]
    pub digest: Digest,
}

pub(crate) struct Deployed {
    pub(crate) outline: Outline,
    pub(crate) program: Program,
    /// The pipeline that it is, where that needs no variable to be given.
    ready: Option<Pipeline>,
    /// How many places in the queue one of its runs takes.
    pub(super) weight: u32,
    warnings: Vec<Failure>,
}

pub(super) fn weight(workflow: &Workflow) -> u32 {
    1 + (workflow.enabled_steps().count() / 100) as u32
}

impl Deployed {
    /// What a call with these variables runs.
    pub(crate) async fn pipeline(
        &self,
        runtime: &Runtime,
        variables: Variables,
    ) -> Result<Pipeline, Failure> {
        match &self.ready {
            Some(ready) if variables.is_empty() => Ok(ready.clone()),
            _ if self.outline.is_plan => {
                Err(Failure::of(Code::NotAPipeline, "this workflow is a plan, which cannot be called")
                    .hint("start a recorded run of it, at `…/runs`"))
            }
            _ => {
                let program = self.program.clone();
                runtime
                    .start(async move { program.pipeline(&program.workflow().typed(variables)).await })
                    .await
            }
        }
    }
}

impl Tenant {
    pub(crate) fn source(&self, name: &str, text: &[u8]) -> Result<Source, Failure> {
        Source::decode(name.to_owned(), self.files(), text)
    }

    async fn parse_workflow(
        &self,
        name: &str,
        stored: &StoredWorkflow,
        trial: Option<&Wasm>,
    ) -> Result<(Workflow, ActivityCodes, Bindings), Failure> {
        let workflow = Workflow::from_source(self.source(name, stored.text.as_bytes())?)?;
        let (files, uses) = self.resolve((workflow.source(), workflow.uses()), &stored.uses, trial).await?;
        Ok((workflow, files, uses))
    }

    pub(super) async fn check_workflow(
        &self,
        name: &str,
        stored: &StoredWorkflow,
        trial: Option<&Wasm>,
    ) -> Result<(Arc<Deployed>, Bindings), Failure> {
        let (workflow, files, uses) = self.parse_workflow(name, stored, trial).await?;
        let (weight, is_plan, none) = (weight(&workflow), workflow.is_plan(), Variables::new());
        let program = self.runtime().program(workflow, &files).await?;
        let steps = program.steps(&none).await?;
        let (reads_input, digest) =
            (steps.values().any(Pipeline::reads_input), Digest::of(stored.text.as_bytes()));
        let warnings = steps.values().flat_map(Pipeline::unmet_needs).cloned().collect();
        let ready = if is_plan { None } else { program.pipeline(&none).await.ok() };
        Ok((
            Arc::new(Deployed {
                outline: Outline { is_plan, reads_input, digest },
                program,
                ready,
                weight,
                warnings,
            }),
            uses,
        ))
    }

    /// Says whether it is new.
    pub(crate) async fn put_workflow(
        &self,
        name: &str,
        mut file: StoredWorkflow,
    ) -> Result<(bool, WorkflowInfo), Failure> {
        self.deploy(async {
            let deployed;
            (deployed, file.uses) = self.check_workflow(name, &file, None).await?;
            let (is_new, warnings) = (self.define(name, &file).await?, deployed.warnings.clone());
            self.workflows.write().insert(name.to_owned(), deployed);
            Ok((is_new, WorkflowInfo { name: name.to_owned(), file, warnings }))
        })
        .await
    }

    pub(crate) async fn delete_workflow(&self, name: &str) -> Result<(), Failure> {
        self.deploy(async {
            if let Some((user, _)) = self
                .definitions()
                .all::<ScheduleInfo>()?
                .iter()
                .find(|(_, info)| info.schedule.workflow == name)
            {
                return Err(Failure::of(Code::InUse, format!("`{name}` is used by the schedule `{user}`"))
                    .hint("delete that first"));
            }
            self.undefine::<StoredWorkflow>(name).await?;
            self.workflows.write().remove(name);
            Ok(())
        })
        .await
    }

    pub(crate) async fn workflow(&self, name: &str) -> Result<Arc<Deployed>, Failure> {
        let loaded = || self.workflows.read().get(name).cloned();
        if let Some(deployed) = loaded() {
            return Ok(deployed);
        }
        // One that is not there is refused without a wait.
        self.definition::<StoredWorkflow>(name)?;
        let load = async {
            if let Some(deployed) = loaded() {
                return Ok(deployed);
            }
            let (deployed, _) = Box::pin(self.check_workflow(name, &self.definition(name)?, None)).await?;
            self.workflows.write().insert(name.to_owned(), deployed.clone());
            Ok(deployed)
        };
        Box::pin(self.deploy(load)).await
    }

    /// The text and components of a workflow as they are now.
    pub(super) async fn latest(&self, name: &str) -> Result<(String, ActivityCodes), Failure> {
        let stored: StoredWorkflow = self.definition(name)?;
        let (_, files, _) = self.parse_workflow(name, &stored, None).await?;
        Ok((stored.text, files))
    }

    pub(super) async fn load_workflows(&self) -> Result<(), Failure> {
        for (name, _) in self.definitions().all::<StoredWorkflow>()? {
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
}
