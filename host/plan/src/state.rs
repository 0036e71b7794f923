//! The state of a run: a tree with one node for each step, and for each use of an exception step.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Plan, Record};

/// Stands for a step in one [`State`]. They count from 0, which is the file's own step.
pub type StepId = usize;

/// All that changes during a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(crate) nodes: Vec<Node>,
    pub(crate) stopping: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) definition: usize,
    /// For an exception step, the step that failed.
    pub(crate) parent: Option<StepId>,
    pub(crate) children: Range<StepId>,
    pub(crate) handler: Option<StepId>,
    pub(crate) record: Record,
    pub(crate) live: Live,
}

/// What is known only while a run is driven. It is worked out again when a run is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Live {
    /// Whether it has been started and its parent has not yet been told of its end.
    pub(crate) active: bool,
    pub(crate) has_timer: bool,
    pub(crate) has_pipeline: bool,
    /// Whether a step above has given up on it.
    pub(crate) aborted: bool,
    /// Whether its own time ran out.
    pub(crate) timed_out: bool,
    /// How many of its attempts in a row were lost.
    pub(crate) lost: u32,
    /// How many of its children have been started, are active, and have failed.
    pub(crate) started: usize,
    pub(crate) running: usize,
    pub(crate) failed: usize,
    /// The variables that steps in it have set.
    pub(crate) set: BTreeMap<String, Value>,
}

impl State {
    /// Every step. More appear as exception steps come to be run.
    pub fn steps(&self) -> Range<StepId> {
        0..self.nodes.len()
    }

    /// The name that its record is stored under. An exception step's is `NAME@FAILED-STEP`.
    pub fn name(&self, step: StepId) -> &str {
        &self.nodes[step].name
    }

    /// The step that it is in or, for an exception step, the one that failed.
    pub fn parent(&self, step: StepId) -> Option<StepId> {
        self.nodes[step].parent
    }

    /// What must be remembered of it.
    pub fn record(&self, step: StepId) -> &Record {
        &self.nodes[step].record
    }
}

impl Plan<'_> {
    /// The state of a run whose steps have these records, by name. A new run has none.
    pub fn state(&self, mut records: HashMap<String, Record>) -> State {
        let mut state = State { nodes: Vec::new(), stopping: false };
        self.instantiate(&mut state, 0, None);
        for id in state.steps() {
            let exception = self.exception_of(self.step(&state, id));
            if exception
                .is_some_and(|exception| records.contains_key(&self.node_name(&state, exception, Some(id))))
            {
                self.handler(&mut state, id);
            }
        }
        for node in &mut state.nodes {
            node.record = records.remove(&node.name).unwrap_or_default();
        }
        state
    }

    /// The exception step for a failure of `id`. Each failing step gets a copy of its own, when it
    /// first needs one, since several may run at once.
    pub(crate) fn handler(&self, state: &mut State, id: StepId) -> Option<StepId> {
        let exception = self.exception_of(self.step(state, id))?;
        if state.nodes[id].handler.is_none() {
            state.nodes[id].handler = Some(self.instantiate(state, exception, Some(id)));
        }
        state.nodes[id].handler
    }

    /// Adds nodes for a step and all that is in it.
    fn instantiate(&self, state: &mut State, definition: usize, failed: Option<StepId>) -> StepId {
        let add = |state: &mut State, definition, parent| {
            let name = self.node_name(state, definition, failed);
            state.nodes.push(Node { name, definition, parent, ..Node::default() });
        };
        let top = state.nodes.len();
        add(state, definition, failed);
        let mut next = top;
        while let Some(definition) = state.nodes.get(next).map(|node| node.definition) {
            let first = state.nodes.len();
            self.steps[definition].children.clone().for_each(|child| add(state, child, Some(next)));
            state.nodes[next].children = first..state.nodes.len();
            next += 1;
        }
        top
    }

    fn node_name(&self, state: &State, definition: usize, failed: Option<StepId>) -> String {
        let name = &self.steps[definition].step.name;
        failed.map_or_else(|| name.clone(), |failed| format!("{name}@{}", state.name(failed)))
    }
}
