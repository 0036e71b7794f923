//! A workflow's steps, laid out for the reducer. It never changes during a run.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sluicegate_workflow::{Step, Variables, Workflow};

use crate::{State, StepId};

/// What a run is given when it first starts, and keeps across restarts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// `${run.id}`
    pub id: String,
    /// `${run.date}`
    pub date: String,
    /// The values that were given in place of the file's defaults.
    pub variables: Variables,
}

/// The rules of one run of a workflow.
pub struct Plan<'a> {
    pub(crate) start: Start,
    /// The file's step is first. Each step's children are next to one another, after it.
    pub(crate) steps: Vec<Definition<'a>>,
    pub(crate) exceptions: HashMap<&'a str, usize>,
}

pub(crate) struct Definition<'a> {
    pub(crate) step: &'a Step,
    pub(crate) children: std::ops::Range<usize>,
}

impl<'a> Plan<'a> {
    /// Lays out a workflow.
    pub fn new(workflow: &'a Workflow, start: Start) -> Self {
        let root = workflow.root();
        let unlinked = |step| Definition { step, children: 0..0 };
        let mut steps: Vec<_> = [root].into_iter().chain(root.exceptions.values()).map(unlinked).collect();
        let mut next = 0;
        while let Some(step) = steps.get(next).map(|definition| definition.step) {
            let first = steps.len();
            steps.extend(step.children().map(unlinked));
            steps[next].children = first..steps.len();
            next += 1;
        }
        Self { start, steps, exceptions: root.exceptions.keys().map(String::as_str).zip(1..).collect() }
    }

    /// What the run was given.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// The step of the workflow that `id` stands for.
    pub fn step(&self, state: &State, id: StepId) -> &'a Step {
        self.steps[state.nodes[id].definition].step
    }

    /// The exception step that a step's `on_error` runs.
    pub(crate) fn exception_of(&self, step: &Step) -> Option<usize> {
        self.exceptions.get(step.on_error.as_ref()?.run.as_deref()?).copied()
    }
}
