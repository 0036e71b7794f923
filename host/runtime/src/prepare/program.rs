//! A workflow with all of its components loaded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use sluicegate_workflow::template::Lookup;
use sluicegate_workflow::{Code, Failure, Mistake, Step, Variables, Workflow};

use super::{Pipeline, PreparedPipeline};
use crate::load::ActivityCodes;
use crate::{Component, Digest, Runtime, Span};

/// Says what is known of a variable.
pub type VariableLookup<'a> = dyn Fn(&str) -> Result<Lookup, Failure> + Sync + 'a;

/// A workflow with all of its components loaded, from which each step's [`Pipeline`] is prepared.
#[derive(Clone)]
pub struct Program {
    pub(super) runtime: Runtime,
    pub(super) workflow: Arc<Workflow>,
    pub(super) components: Arc<HashMap<String, Component>>,
}

/// The local date, as `${run.date}` shows it.
pub fn today() -> String {
    jiff::ZonedDateTime::now().date().to_string()
}

impl Runtime {
    /// Loads a workflow's components from `codes`, which holds what each `use` names.
    ///
    /// A host of plans uses this in place of [`pipeline`](Self::pipeline), in order to prepare each step
    /// when its variables are known, and to run again exactly the code that it has stored.
    pub async fn program(&self, workflow: Workflow, codes: &ActivityCodes) -> Result<Program, Failure> {
        let mut components = HashMap::new();
        for (reference, at) in workflow.uses() {
            let component = self.load_activity(reference, codes).await;
            components
                .insert(reference.to_owned(), component.map_err(|failure| workflow.locate(&at, failure))?);
        }
        Ok(Program { runtime: self.clone(), workflow: Arc::new(workflow), components: Arc::new(components) })
    }

    async fn load_activity(&self, reference: &str, codes: &ActivityCodes) -> Result<Component, Failure> {
        let Some(code) = codes.get(reference) else {
            return Err(Failure::of(Code::UnknownActivity, format!("there is no component `{reference}`")));
        };
        self.component(code).await?.require_activity()
    }
}

impl Program {
    /// The workflow.
    pub fn workflow(&self) -> &Arc<Workflow> {
        &self.workflow
    }

    /// The digest of what each `use` names.
    pub fn digests(&self) -> IndexMap<String, Digest> {
        let digest = |reference: &str| Some((reference.to_owned(), self.components.get(reference)?.digest()));
        self.workflow.uses().into_keys().filter_map(digest).collect()
    }

    /// The same program, with another `timeout` at its top.
    #[must_use]
    pub fn with_timeout(self, timeout: Span) -> Self {
        Self { workflow: Arc::new(Arc::unwrap_or_clone(self.workflow).with_timeout(timeout)), ..self }
    }

    /// Checks one pipeline step of the workflow against its components.
    ///
    /// If a variable that it uses comes [`Later`](Lookup::Later), all else is checked, and the
    /// result is not [complete](Pipeline::is_complete).
    pub async fn step(&self, step: &Step, variables: &VariableLookup<'_>) -> Result<Pipeline, Failure> {
        let prepared = PreparedPipeline::new(self, step, variables)
            .await
            .map_err(|Mistake { at, failure }| self.workflow.locate(&at, failure))?;
        Ok(Pipeline { prepared: Arc::new(prepared), template: None })
    }

    /// Checks every pipeline that can run, as far as is possible before the run, and gives each by
    /// the name of its step.
    pub async fn steps(&self, given: &Variables) -> Result<IndexMap<String, Pipeline>, Failure> {
        let paths = self.workflow.enabled_paths();
        let set_by_steps: HashSet<&str> =
            paths.iter().filter_map(|path| path.last()?.set.as_deref()).collect();
        let mut pipelines = IndexMap::new();
        for path in &paths {
            let Some(step) = path.last().filter(|step| step.pipeline.is_some()) else { continue };
            let lookup = |name: &str| {
                // A branch need not suit a value that would not choose it.
                let chooses_branch = path.iter().any(|step| step.case.as_deref() == Some(name));
                if set_by_steps.contains(name) || chooses_branch {
                    return Ok(Lookup::Later);
                }
                match path.iter().rev().find_map(|step| Workflow::declared(step, name, given)) {
                    None | Some(Value::Null) => Ok(Lookup::Later),
                    Some(value) => Ok(Lookup::Known(value.clone())),
                }
            };
            pipelines.insert(step.name.clone(), self.step(step, &lookup).await?);
        }
        Ok(pipelines)
    }

    /// The pipeline that the whole workflow is, with `given` in place of its variables' defaults.
    pub async fn pipeline(&self, given: &Variables) -> Result<Pipeline, Failure> {
        if self.workflow.root().pipeline.is_none() {
            return Err(Failure::of(
                Code::NotAPipeline,
                "this workflow is a plan, and only a recorded run can follow it",
            ));
        }
        self.workflow.check_variables(given, false)?;
        let mut pipeline = self.whole(given, None).await?;
        if !pipeline.is_complete() {
            pipeline.template = Some(Arc::new(Template { program: self.clone(), given: given.clone() }));
        }
        Ok(pipeline)
    }

    /// Prepares the whole workflow, for the run with `run_id` if there is one yet.
    async fn whole(&self, given: &Variables, run_id: Option<&str>) -> Result<Pipeline, Failure> {
        let root = self.workflow.root();
        let lookup = |name: &str| {
            if let Some(value) = Workflow::declared(root, name, given) {
                return Ok(Lookup::Known(value.clone()));
            }
            // The workflow has been checked, so any other name is `run.id` or `run.date`.
            Ok(match run_id {
                Some(id) if name == "run.id" => Lookup::Known(id.into()),
                Some(_) => Lookup::Known(today().into()),
                None => Lookup::Later,
            })
        };
        self.step(root, &lookup).await
    }
}

/// A pipeline that uses a variable of the run itself, and so is prepared again for each.
pub(crate) struct Template {
    program: Program,
    given: Variables,
}

impl Template {
    pub(crate) async fn prepare(&self, run_id: &str) -> Result<Arc<PreparedPipeline>, Failure> {
        Ok(self.program.whole(&self.given, Some(run_id)).await?.prepared)
    }
}
