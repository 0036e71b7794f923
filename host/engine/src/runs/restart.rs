//! Going on with a run that failed, was stopped or was interrupted.

use std::collections::{HashMap, HashSet};

use sluicegate_plan::Plan;
use sluicegate_runtime::{Code, Digest, Failure, RunStatus, Variables, Workflow};
use sluicegate_workflow::{Source, Step};

use super::begin::Beginning;
use super::{Frozen, Recorded};
use crate::{Engine, Store};
use sluicegate_runtime::advanced::ActivityCodes;

/// How to restart a run.
#[derive(Clone, Default)]
pub struct RestartOptions {
    /// Steps to mark as complete.
    pub skip: Vec<String>,
    /// Reread the file and the components for unfinished steps, and set these variables.
    pub refresh: Option<Variables>,
    /// The workflow's text and components as they are now, where they are not files.
    pub latest: Option<(String, ActivityCodes)>,
}

impl Engine {
    /// Records that a run begins again. One that was interrupted goes on exactly where it was.
    pub async fn restart(&self, id: &str, options: RestartOptions) -> Result<Recorded, Failure> {
        let key = self.store.find(id)?;
        let lock = self.store.try_lock(&Store::run_lock(&key.id))?;
        let lock = lock
            .ok_or_else(|| Failure::of(Code::StillRunning, format!("the run {} is still running", key.id)))?;
        let (status, frozen, records) = self.store.thaw(key.seq)?;
        let frozen = frozen.ok_or_else(|| {
            Failure::of(Code::NotRestartable, "this was a call, whose input is not kept")
                .hint("make the call again")
        })?;
        if status == RunStatus::Done {
            return Err(Failure::of(
                Code::AlreadyDone,
                format!("the run {} is done, so there is nothing to restart", key.id),
            ));
        }

        let (original, mut files, mut start) = (
            frozen.parse(&self.store.blob(frozen.text)?)?,
            frozen.codes(&self.runtime, async |digest| Ok(self.store.blob(digest)?.into())).await?,
            frozen.start.clone(),
        );
        let workflow = match &options.refresh {
            Some(variables) => {
                let workflow = match &options.latest {
                    Some((text, _)) => frozen.parse(text.as_bytes()),
                    None => frozen.parse(Source::read(&frozen.path())?.text.as_bytes()),
                }?;
                workflow.check_variables(variables, true)?;
                start.variables.extend(workflow.typed(variables.clone()));
                start.variables.retain(|name, value| {
                    workflow.check_variables(&[(name.clone(), value.clone())].into(), true).is_ok()
                });
                workflow
            }
            None => original.clone(),
        };
        let plan = Plan::new(&workflow, start.clone());
        let mut state = plan.state(records);
        if status != RunStatus::Running {
            plan.restart(&mut state);
        }
        options.skip.iter().try_for_each(|name| plan.skip(&mut state, name))?;
        let finished = state.steps().filter(|step| state.record(*step).status.is_complete());
        let finished: HashSet<&str> = finished.map(|step| state.name(step)).collect();

        let mut changes = Vec::new();
        if options.refresh.is_some() {
            check_matching(&original, &workflow, &finished)?;
            for step in workflow.enabled_steps().filter(|step| !finished.contains(step.name.as_str())) {
                step.pipeline
                    .iter()
                    .flatten()
                    .for_each(|activity| drop(files.swap_remove(&activity.component)));
            }
            for (reference, wasm) in options.latest.into_iter().flat_map(|(_, latest)| latest) {
                files.entry(reference).or_insert(wasm);
            }
            files = self.runtime.fetch_all(&workflow, files).await?;
        } else if self.runtime.policy().is_none() {
            changes = self.changes(&frozen, &files).await;
        }
        let program = self.runtime.program(workflow.clone(), &files).await?;
        let mut checked = self.check(program, &start, &|name| finished.contains(name)).await?;
        if checked.reads_input() && !frozen.has_input {
            return Err(Failure::of(
                Code::NoInput,
                "a step now reads the run's input, but none was stored when the run began",
            ));
        }
        checked.warnings.extend(changes);
        let (components, has_input) = (files.into_values().collect(), frozen.has_input);
        self.record(
            Beginning { checked, components, start, has_input, state, lock, key: None },
            None::<&[u8]>,
        )
        .await
    }

    /// A warning for each file that is no longer what was frozen.
    async fn changes(&self, frozen: &Frozen, files: &ActivityCodes) -> Vec<Failure> {
        let text =
            Source::read(&frozen.path()).map(|source| Digest::of(source.text.as_bytes()) == frozen.text);
        let mut verdicts = vec![(frozen.title(), text)];
        for (reference, wasm) in files.iter().filter(|(reference, _)| !reference.contains("://")) {
            let current = self.runtime.fetch(reference, &frozen.folder).await;
            verdicts.push((reference, current.map(|current| current.digest() == wasm.digest())));
        }
        let warn = |(name, same): (&str, Result<bool, Failure>)| {
            let what = if same.is_ok() { "has changed" } else { "has gone" };
            let warning = Failure::of(
                Code::Changed,
                format!("`{name}` {what} since the run began, which goes on with it as it was"),
            );
            (same != Ok(true))
                .then(|| warning.hint("to use the files as they are now, restart with `--refresh`"))
        };
        verdicts.into_iter().filter_map(warn).collect()
    }
}

/// An unnamed step is named after its place, so an edit can give a finished one's name to another.
fn check_matching(
    original: &Workflow,
    refreshed: &Workflow,
    finished: &HashSet<&str>,
) -> Result<(), Failure> {
    let before: HashMap<&str, &Step> =
        original.enabled_steps().map(|step| (step.name.as_str(), step)).collect();
    let after: HashMap<&str, &Step> =
        refreshed.enabled_steps().map(|step| (step.name.as_str(), step)).collect();
    let is_same = |old: &Step, new: &Step| {
        old.pipeline == new.pipeline
            && old.children().map(|child| &child.name).eq(new.children().map(|child| &child.name))
    };
    let unnamed = finished.iter().filter(|name| name.contains('.'));
    let moved = unnamed
        .filter_map(|name| before.get(name).zip(after.get(name)))
        .find(|(old, new)| !is_same(old, new));
    moved.map_or(Ok(()), |(_, step)| {
        let message =
            format!("the finished step `{}` has no name, and another step is now in its place", step.name);
        Err(refreshed.locate(
            &step.at,
            Failure::of(Code::UnmatchedStep, message)
                .hint("put it back as it was; steps with names may move and change"),
        ))
    })
}
