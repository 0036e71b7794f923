//! A whole workflow file, parsed and checked.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::Value;

use crate::{Activity, Code, Failure, Pointer, Source, Span, Step, Variables, check, did_you_mean};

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
        let root = if crate::perform::is_meant(&source) {
            crate::perform::read(&mut source)?
        } else {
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

    pub(crate) fn checked(source: Source, mut root: Step, provided: &[&str]) -> Result<Self, Failure> {
        check::check(&mut root, provided).map_err(|(at, failure)| source.locate(&at, failure))?;
        Ok(Self { source, root, imposed_timeout: None })
    }

    /// Reads each given text as a number or a boolean, where the variable's default is one.
    pub fn typed(&self, mut given: Variables) -> Variables {
        for (name, default) in self.enabled_steps().flat_map(|step| &step.variables) {
            let Some(value) = given.get_mut(name) else { continue };
            let text = value.as_str().unwrap_or_default().trim().to_lowercase();
            match (serde_json::from_str(&text), default) {
                (Ok(truth @ Value::Bool(_)), Value::Bool(_)) => *value = truth,
                // An integer that is too large would lose digits.
                (Ok(Value::Number(number)), Value::Number(_))
                    if !number.is_f64() || text.contains(['.', 'e']) =>
                {
                    *value = number.into()
                }
                _ => {}
            }
        }
        given
    }

    /// Whether it was read from a perform document, which has no way to grant anything.
    pub fn is_perform_document(&self) -> bool {
        crate::perform::is_meant(&self.source)
    }

    /// The same workflow, with each activity of its top pipeline changed.
    pub fn with_each_activity(mut self, change: impl FnMut(&mut Activity)) -> Result<Self, Failure> {
        self.root.pipeline.iter_mut().flatten().for_each(change);
        Self::checked(self.source, self.root, &[])
    }

    /// The same workflow with another `timeout` at its top.
    #[must_use]
    pub fn with_timeout(mut self, timeout: Span) -> Self {
        (self.root.timeout, self.imposed_timeout) = (Some(timeout), Some(timeout));
        self
    }

    /// What [`with_timeout`](Self::with_timeout) was given.
    pub fn imposed_timeout(&self) -> Option<Span> {
        self.imposed_timeout
    }

    /// The text that it was parsed from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The step that the file is.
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

    /// As [`enabled_steps`](Self::enabled_steps), but each as the way down to it.
    pub fn enabled_paths(&self) -> Vec<Vec<&Step>> {
        let tops = self.root.exceptions.values().rev().chain([&self.root]);
        let (mut waiting, mut paths) = (tops.map(|top| vec![top]).collect::<Vec<_>>(), Vec::new());
        while let Some(path) = waiting.pop() {
            let Some(step) = path.last().filter(|step| step.is_enabled()) else { continue };
            let first = waiting.len();
            waiting.extend(step.children().map(|child| [path.as_slice(), &[child]].concat()));
            waiting[first..].reverse();
            paths.push(path);
        }
        paths
    }

    /// Each distinct `use` of the steps that can run, with the place where it first stands.
    pub fn uses(&self) -> IndexMap<&str, Pointer> {
        let mut uses = IndexMap::new();
        for step in self.enabled_steps() {
            for (index, activity) in step.pipeline.iter().flatten().enumerate() {
                uses.entry(activity.component.as_str())
                    .or_insert_with(|| step.at.child("pipeline").child(index).child("use"));
            }
        }
        uses
    }

    /// Checks the values given for a run: each names a variable, and none that is required is missing.
    ///
    /// A given value replaces the default at the top of the file, and fills a `null` further down.
    /// With `partial`, one that is required may be missing.
    pub fn check_variables(&self, given: &Variables, partial: bool) -> Result<(), Failure> {
        let steps: Vec<&Step> = self.enabled_steps().collect();
        let required = || {
            let declared =
                steps.iter().flat_map(|step| step.variables.iter().map(move |entry| (*step, entry)));
            declared.filter(|(_, (_, default))| default.is_null()).map(|(step, (name, _))| (step, name))
        };
        let settable = || self.root.variables.keys().chain(required().map(|(_, name)| name));
        if let Some(name) = given.keys().find(|name| !settable().any(|known| known == *name)) {
            let failure =
                Failure::of(Code::UnknownVariable, format!("the workflow has no variable `{name}` to set"));
            return Err(failure.hint(did_you_mean(name, settable().map(String::as_str))));
        }
        match required().find(|(_, name)| !partial && !given.contains_key(*name)) {
            None => Ok(()),
            Some((step, name)) => {
                let failure =
                    Failure::of(Code::MissingVariable, format!("the variable `{name}` is required")).hint(
                        format!(
                            "set it with `--var {name}=…`; over HTTP with `?var.{name}=…`, or in `variables`"
                        ),
                    );
                Err(self.locate(&step.at.child("variables").child(name), failure))
            }
        }
    }

    /// The value that `step` declares for a variable, once the `given` values are applied.
    pub fn declared<'a>(step: &'a Step, name: &str, given: &'a Variables) -> Option<&'a Value> {
        let default = step.variables.get(name)?;
        let settable = default.is_null() || step.at.as_str().is_empty();
        given.get(name).filter(|_| settable).or(Some(default))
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
