//! Going on with a run that failed, was stopped or was interrupted.
//!
//! A restart needs nothing but the store. It parses the frozen text again, and rebuilds the reducer's state
//! from the record of each step, which it finds by the step's name. For a run that had ended, the reducer
//! then says which steps are to run again, by each step's `restart`. One that was interrupted goes on exactly
//! where it was, and repeats no finished step. From there on, a restart is recorded as a new run is, under
//! the same id, and how the attempt before it went moves to the run's history.
//!
//! A *refresh* takes the workflow and the components as they are now, for the steps that have not finished.
//! Finished steps keep their records, and so have to be recognisable in the new text.

use std::collections::{HashMap, HashSet};

use sluicegate_plan::{Plan, Start, State};
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_runtime::{Code, Digest, Failure, RunStatus, Variables, Workflow};
use sluicegate_store::runs::{FrozenPlan, Runs, SavedRun};
use sluicegate_store::{Blobs, Lock, LockName};
use sluicegate_workflow::{Source, Step};

use super::Recorded;
use super::check::CheckedPlan;
use super::start::Launch;
use crate::Engine;

/// How to restart a run.
#[derive(Clone, Default)]
pub struct RestartOptions {
    /// Steps to mark as complete.
    pub skip: Vec<String>,
    /// Reread the file and the components for unfinished steps, and set these variables.
    pub refresh: Option<Variables>,
    /// For a refresh of a workflow that is not in files: its text and its components as they are now.
    pub latest: Option<(String, ActivityCodes)>,
}

impl Engine {
    /// Records that a run begins again. One that was interrupted goes on exactly where it was.
    pub async fn restart(&self, id: &str, options: RestartOptions) -> Result<Recorded, Failure> {
        let record = Runs::of(&self.store).find(id)?;
        let id = record.id();
        let Some(run_lock) = Lock::try_take(&self.store, LockName::Run(id))? else {
            return Err(Failure::of(Code::StillRunning, format!("the run {id} is still running")));
        };
        let SavedRun { status, frozen, steps } = record.load()?;
        let Some(frozen) = frozen else {
            return Err(Failure::of(Code::NotRestartable, "this was a call, whose input is not kept")
                .hint("make the call again"));
        };
        if status == RunStatus::Done {
            let message = format!("the run {id} is done, so there is nothing to restart");
            return Err(Failure::of(Code::AlreadyDone, message));
        }

        let blobs = Blobs::of(&self.store);
        let original = frozen.parse(&blobs.get(frozen.text)?)?;
        let mut codes = frozen.codes(&self.runtime, |digest| std::future::ready(blobs.get(digest))).await?;
        let mut start = frozen.start.clone();
        let (latest_text, latest_codes) = options.latest.unzip();
        let workflow = match &options.refresh {
            Some(variables) => {
                let workflow = reread(&frozen, latest_text)?;
                refresh_variables(&mut start, &workflow, variables)?;
                workflow
            }
            None => original.clone(),
        };

        let plan = Plan::new(&workflow, start.clone());
        let mut state = plan.state(steps);
        let was_interrupted = status == RunStatus::Running;
        if !was_interrupted {
            plan.restart(&mut state);
        }
        for name in &options.skip {
            plan.skip(&mut state, name)?;
        }
        let finished = finished_steps(&state);

        let mut changed_files = Vec::new();
        if options.refresh.is_some() {
            check_finished_steps_match(&original, &workflow, &finished)?;
            let kept = codes_after_refresh(codes, latest_codes.unwrap_or_default(), &workflow, &finished);
            codes = self.runtime.fetch_all(&workflow, kept).await?;
        } else if self.runtime.policy().is_none() {
            changed_files = self.warn_of_changed_files(&frozen, &codes).await;
        }

        let program = self.runtime.program(workflow.clone(), &codes).await?;
        let mut checked = CheckedPlan::new(&self.runtime, program, &start.variables, &finished).await?;
        if checked.reads_input() && !frozen.has_input {
            let message = "a step now reads the run's input, but none was stored when the run began";
            return Err(Failure::of(Code::NoInput, message));
        }
        checked.warnings.extend(changed_files);
        let launch = Launch {
            frozen: FrozenPlan::new(&checked.program, start, frozen.has_input),
            checked,
            codes: codes.into_values().collect(),
            state,
            run_lock,
            idempotency_key: None,
        };
        self.record(launch, None::<&[u8]>).await
    }

    /// A warning for each file that is no longer what was frozen.
    async fn warn_of_changed_files(&self, frozen: &FrozenPlan, codes: &ActivityCodes) -> Vec<Failure> {
        let text_now = Source::read(&frozen.path()).ok().map(|source| Digest::of(source.text.as_bytes()));
        let mut warnings = Vec::from_iter(warning_if_changed(frozen.title(), frozen.text, text_now));
        // A restart asks no registry.
        for (reference, code) in codes.iter().filter(|(reference, _)| !reference.contains("://")) {
            let now = self.runtime.fetch(reference, &frozen.folder).await.ok().map(|code| code.digest());
            warnings.extend(warning_if_changed(reference, code.digest(), now));
        }
        warnings
    }
}

fn warning_if_changed(name: &str, frozen: Digest, now: Option<Digest>) -> Option<Failure> {
    let what = match now {
        Some(now) if now == frozen => return None,
        Some(_) => "has changed",
        None => "has gone",
    };
    let message = format!("`{name}` {what} since the run began, which goes on with it as it was");
    Some(
        Failure::of(Code::Changed, message)
            .hint("to use the files as they are now, restart with `--refresh`"),
    )
}

fn reread(frozen: &FrozenPlan, latest_text: Option<String>) -> Result<Workflow, Failure> {
    let text = match latest_text {
        Some(text) => text,
        None => Source::read(&frozen.path())?.text,
    };
    frozen.parse(text.as_bytes())
}

/// Adds the variables that are `given`, and drops those that the workflow no longer has.
fn refresh_variables(start: &mut Start, workflow: &Workflow, given: &Variables) -> Result<(), Failure> {
    workflow.check_variables(given, true)?;
    start.variables.extend(workflow.typed(given.clone()));
    start.variables.retain(|name, value| {
        let alone = Variables::from([(name.clone(), value.clone())]);
        workflow.check_variables(&alone, true).is_ok()
    });
    Ok(())
}

fn finished_steps(state: &State) -> HashSet<&str> {
    state
        .steps()
        .filter(|step| state.record(*step).status.is_complete())
        .map(|step| state.name(step))
        .collect()
}

/// The frozen code that only finished steps use, and `latest` for the rest. What is left out is fetched anew.
fn codes_after_refresh(
    mut frozen: ActivityCodes,
    latest: ActivityCodes,
    workflow: &Workflow,
    finished: &HashSet<&str>,
) -> ActivityCodes {
    for step in workflow.enabled_steps().filter(|step| !finished.contains(step.name.as_str())) {
        for activity in step.pipeline.iter().flatten() {
            frozen.swap_remove(&activity.component);
        }
    }
    for (reference, code) in latest {
        frozen.entry(reference).or_insert(code);
    }
    frozen
}

/// An unnamed step is named after its place, so an edit can give a finished one's name to another.
fn check_finished_steps_match(
    original: &Workflow,
    refreshed: &Workflow,
    finished: &HashSet<&str>,
) -> Result<(), Failure> {
    let before: HashMap<&str, &Step> =
        original.enabled_steps().map(|step| (step.name.as_str(), step)).collect();
    for step in refreshed.enabled_steps() {
        // No name that a user gives has a dot.
        let is_unnamed = step.name.contains('.');
        if is_unnamed
            && finished.contains(step.name.as_str())
            && before.get(step.name.as_str()).is_some_and(|old| !does_the_same(old, step))
        {
            let message = format!(
                "the finished step `{}` has no name, and another step is now in its place",
                step.name
            );
            let failure = Failure::of(Code::UnmatchedStep, message)
                .hint("put it back as it was; steps with names may move and change");
            return Err(refreshed.locate(&step.at, failure));
        }
    }
    Ok(())
}

fn does_the_same(old: &Step, new: &Step) -> bool {
    old.pipeline == new.pipeline
        && old.children().map(|child| &child.name).eq(new.children().map(|child| &child.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refresh(before: &str, after: &str, finished: &str) -> Result<(), Code> {
        let [before, after] =
            [before, after].map(|steps| Workflow::parse(&format!("serial: [{steps}]")).unwrap());
        check_finished_steps_match(&before, &after, &[finished].into())
            .map_err(|failure| failure.code.clone())
    }

    #[test]
    fn another_step_may_not_take_the_place_of_a_finished_one_that_has_no_name() {
        let before = "{ pipeline: [{ use: a }] }, { pipeline: [{ use: b }] }";
        assert_eq!(refresh(before, "{ pipeline: [{ use: b }] }", "main.1"), Err(Code::UnmatchedStep));
        assert_eq!(
            refresh(before, "{ pipeline: [{ use: a }] }, { pipeline: [{ use: c }] }", "main.1"),
            Ok(())
        );
    }

    #[test]
    fn a_finished_step_with_a_name_may_change() {
        assert_eq!(
            refresh("{ name: x, pipeline: [{ use: a }] }", "{ name: x, pipeline: [{ use: b }] }", "x"),
            Ok(())
        );
    }

    #[test]
    fn a_refresh_drops_the_variables_that_are_gone() {
        let workflow = Workflow::parse("{ variables: { kept: 1, new: 1 }, pipeline: [{ use: a }] }").unwrap();
        let mut start = Start::default();
        start.variables.extend([("kept".to_owned(), 2.into()), ("gone".to_owned(), 2.into())]);
        refresh_variables(&mut start, &workflow, &[("new".to_owned(), 3.into())].into()).unwrap();
        assert_eq!(serde_json::json!(start.variables), serde_json::json!({ "kept": 2, "new": 3 }));
    }
}
