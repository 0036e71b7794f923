//! A whole workflow file, parsed and checked.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::{Activity, Failure, Pointer, Source, Span, Step, check, perform};

/// A workflow that has passed every check that needs no component.
#[derive(Clone, Debug)]
pub struct Workflow {
    source: Source,
    root: Step,
    imposed_timeout: Option<Span>,
}

impl Workflow {
    /// Reads a YAML or JSON file, or an OGSA-DAI perform document.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Failure> {
        Self::from_source(Source::read(path.as_ref())?)
    }

    /// Parses YAML or JSON whose paths are relative to the current folder.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        Self::from_source(Source::inline(text))
    }

    /// Parses a source that has been read already.
    pub fn from_source(mut source: Source) -> Result<Self, Failure> {
        let root = if perform::looks_like_xml(&source) {
            perform::read(&mut source)?
        } else {
            // An empty file is a step with no keys, so the checks get to say what it lacks.
            source.parse::<Option<Step>>()?.unwrap_or_default()
        };
        Self::checked(source, root, &[])
    }

    /// A workflow that is built in code. Its paths are relative to the current folder.
    pub fn from_step(root: Step) -> Result<Self, Failure> {
        Self::from_step_in(Source::new(None, ".".into(), String::new()), root)
    }

    /// As [`from_step`](Self::from_step), with paths that are relative to the folder of `source`.
    pub fn from_step_in(source: Source, root: Step) -> Result<Self, Failure> {
        Self::checked(source, root, &[])
    }

    /// A workflow that is just a pipeline of these activities.
    pub fn of(activities: impl IntoIterator<Item = Activity>) -> Result<Self, Failure> {
        Self::from_step(Step { pipeline: Some(activities.into_iter().collect()), ..Step::default() })
    }

    /// The one way to make a workflow. Its steps may use `extra_variables` without declaring them.
    pub(crate) fn checked(source: Source, mut root: Step, extra_variables: &[&str]) -> Result<Self, Failure> {
        check::check_workflow(&mut root, extra_variables).map_err(|mistake| mistake.locate_in(&source))?;
        Ok(Self { source, root, imposed_timeout: None })
    }

    /// Whether it was read from a perform document, which has no way to grant anything.
    pub fn is_perform_document(&self) -> bool {
        perform::looks_like_xml(&self.source)
    }

    /// The same workflow, with each activity of its top pipeline changed. It is checked again.
    pub fn with_each_activity(mut self, mut change: impl FnMut(&mut Activity)) -> Result<Self, Failure> {
        for activity in self.root.pipeline.iter_mut().flatten() {
            change(activity);
        }
        Self::checked(self.source, self.root, &[])
    }

    /// The same workflow with another `timeout` at its top.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Span) -> Self {
        self.root.timeout = Some(timeout);
        self.imposed_timeout = Some(timeout);
        self
    }

    /// What [`with_timeout`](Self::with_timeout) was given, which the source's text does not show.
    pub fn imposed_timeout(&self) -> Option<Span> {
        self.imposed_timeout
    }

    /// The text that it was parsed from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The outermost step, whose keys are those at the top of the file.
    pub fn root(&self) -> &Step {
        &self.root
    }

    /// Whether it is more than a pipeline, and so is run by the plan rules and recorded.
    pub fn is_plan(&self) -> bool {
        let root = &self.root;
        root.pipeline.is_none()
            || root.retry.is_some()
            || root.on_error.is_some()
            || root.exclusive.is_some()
            || !root.is_enabled()
    }

    /// Every step that is not in a disabled one, parents first, with the exception steps last.
    pub fn enabled_steps(&self) -> impl Iterator<Item = &Step> {
        self.enabled_paths().into_iter().filter_map(|path| path.last().copied())
    }

    /// As [`enabled_steps`](Self::enabled_steps), but each step comes after those that it is in.
    pub fn enabled_paths(&self) -> Vec<Vec<&Step>> {
        let mut paths = Vec::new();
        add_enabled_paths(&self.root, &[], &mut paths);
        for exception in self.root.exceptions.values() {
            add_enabled_paths(exception, &[], &mut paths);
        }
        paths
    }

    /// Each distinct `use` of the steps that can run, with the place where it first stands.
    pub fn uses(&self) -> IndexMap<&str, Pointer> {
        let mut uses = IndexMap::new();
        for step in self.enabled_steps() {
            for (index, activity) in step.activities().iter().enumerate() {
                uses.entry(activity.component.as_str())
                    .or_insert_with(|| step.at.child("pipeline").child(index).child("use"));
            }
        }
        uses
    }

    /// Points `failure` at a part of the file.
    #[must_use]
    pub fn locate(&self, at: &Pointer, failure: Failure) -> Failure {
        self.source.locate(at, failure)
    }

    /// The JSON Schema of the file, for editors.
    pub fn schema() -> Value {
        let mut schema = schemars::schema_for!(Step);
        schema.insert("title".to_owned(), "Sluicegate workflow".into());
        schema.to_value()
    }
}

fn add_enabled_paths<'a>(step: &'a Step, ancestors: &[&'a Step], paths: &mut Vec<Vec<&'a Step>>) {
    if !step.is_enabled() {
        return;
    }
    let path = [ancestors, &[step]].concat();
    paths.push(path.clone());
    for child in step.children() {
        add_enabled_paths(child, &path, paths);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_is_a_plan_only_if_it_has_a_key_that_needs_the_plan_rules() {
        let is_plan = |keys| Workflow::parse(&format!("pipeline: [{{ use: x }}]\n{keys}")).unwrap().is_plan();
        assert!(!is_plan("timeout: 1s"));
        for keys in ["retry: { attempts: 2 }", "on_error: {}", "exclusive: wait", "enabled: false"] {
            assert!(is_plan(keys), "{keys}");
        }
    }

    #[test]
    fn steps_are_listed_in_order_without_those_that_are_disabled() {
        let workflow = Workflow::parse(
            "exceptions: { alert: { pipeline: [{ use: mail }, { use: read }] } }
serial:
  - { name: outer, parallel: [{ name: inner, pipeline: [{ use: read }] }] }
  - { enabled: false, serial: [{ pipeline: [{ use: unused }] }] }
  - { name: last, serial: [] }",
        )
        .unwrap();
        let names: Vec<_> = workflow.enabled_steps().map(|step| &step.name).collect();
        assert_eq!(names, ["main", "outer", "inner", "last", "alert"]);

        let uses = workflow.uses();
        assert_eq!(uses.keys().copied().collect::<Vec<_>>(), ["read", "mail"]);
        assert_eq!(uses["read"].as_str(), "/serial/0/parallel/0/pipeline/0/use");
    }
}
