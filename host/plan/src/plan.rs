//! A workflow's steps, laid out for the reducer. It never changes during a run.

use std::collections::HashMap;
use std::ops::Range;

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
    /// The file's own step, then the exception steps, and then all that is in them, breadth first.
    pub(crate) definitions: Vec<Definition<'a>>,
    exceptions: HashMap<&'a str, DefinitionId>,
}

/// An index into a plan's definitions. A stored [`State`] holds these, so their order must not change.
pub(crate) type DefinitionId = usize;

pub(crate) const ROOT_DEFINITION: DefinitionId = 0;

/// A step as the file has it. An exception step has one definition, however many copies of it run.
pub(crate) struct Definition<'a> {
    pub(crate) step: &'a Step,
    pub(crate) children: Range<DefinitionId>,
}

impl<'a> Definition<'a> {
    fn without_children(step: &'a Step) -> Self {
        Self { step, children: 0..0 }
    }
}

impl<'a> Plan<'a> {
    /// Lays out a workflow.
    pub fn new(workflow: &'a Workflow, start: Start) -> Self {
        let root = workflow.root();
        let mut definitions = vec![Definition::without_children(root)];
        let mut exceptions = HashMap::new();
        for (name, step) in &root.exceptions {
            exceptions.insert(name.as_str(), definitions.len());
            definitions.push(Definition::without_children(step));
        }

        let mut parent = ROOT_DEFINITION;
        while parent < definitions.len() {
            let step = definitions[parent].step;
            let first_child = definitions.len();
            definitions.extend(step.children().map(Definition::without_children));
            definitions[parent].children = first_child..definitions.len();
            parent += 1;
        }
        Self { start, definitions, exceptions }
    }

    /// What the run was given.
    pub fn start(&self) -> &Start {
        &self.start
    }

    /// The step of the workflow that `id` stands for.
    pub fn step(&self, state: &State, id: StepId) -> &'a Step {
        self.definitions[state.nodes[id].definition].step
    }

    /// The exception step that a step's `on_error` runs.
    pub(crate) fn exception_of(&self, step: &Step) -> Option<DefinitionId> {
        let name = step.on_error.as_ref()?.run.as_deref()?;
        self.exceptions.get(name).copied()
    }
}
