//! A workflow with all of its components loaded.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use sluicegate_workflow::template::Lookup;
use sluicegate_workflow::{Code, Failure, Step, Variables, Workflow};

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
    pub async fn program(&self, workflow: Workflow, codes: &ActivityCodes) -> Result<Program, Failure> {
        let mut components = HashMap::new();
        for (reference, at) in workflow.uses() {
            let missing =
                || Failure::of(Code::UnknownActivity, format!("there is no component `{reference}`"));
            let loaded =
                async { self.component(codes.get(reference).ok_or_else(missing)?).await?.of_kind(false) }
                    .await;
            components.insert(reference.to_owned(), loaded.map_err(|failure| workflow.locate(&at, failure))?);
        }
        Ok(Program { runtime: self.clone(), workflow: Arc::new(workflow), components: Arc::new(components) })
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
            .map_err(|(at, failure)| self.workflow.locate(&at, failure))?;
        Ok(Pipeline { prepared: Arc::new(prepared), template: None })
    }

    /// Checks every pipeline that can run, as far as is possible before the run, and gives each by
    /// the name of its step.
    pub async fn steps(&self, given: &Variables) -> Result<IndexMap<String, Pipeline>, Failure> {
        let paths = self.workflow.enabled_paths();
        let set: HashSet<&str> = paths.iter().filter_map(|path| path.last()?.set.as_deref()).collect();
        let mut pipelines = IndexMap::new();
        for path in &paths {
            let Some(step) = path.last().filter(|step| step.pipeline.is_some()) else { continue };
            let lookup = |name: &str| {
                // A branch need not suit a value that would not choose it.
                let varies = set.contains(name) || path.iter().any(|step| step.case.as_deref() == Some(name));
                let declared = path.iter().rev().find_map(|step| Workflow::declared(step, name, given));
                Ok(declared
                    .filter(|value| !varies && !value.is_null())
                    .cloned()
                    .map_or(Lookup::Later, Lookup::Known))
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
        let pipeline = self.whole(given, None).await?;
        Ok(Pipeline {
            template: (!pipeline.is_complete()).then(|| Arc::new((self.clone(), given.clone()))),
            ..pipeline
        })
    }

    /// Prepares the whole workflow, for the run with `id` if there is one yet.
    pub(crate) async fn whole(&self, given: &Variables, id: Option<&str>) -> Result<Pipeline, Failure> {
        let root = self.workflow.root();
        let lookup = |name: &str| {
            let built_in = |id: &str| {
                if name == "run.id" { id.to_owned() } else { today() }
            };
            let value =
                Workflow::declared(root, name, given).cloned().or_else(|| id.map(built_in).map(Value::from));
            Ok(value.map_or(Lookup::Later, Lookup::Known))
        };
        self.step(root, &lookup).await
    }
}
