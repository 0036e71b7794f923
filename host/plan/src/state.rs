//! The state of a run: a tree with one node for each step, and for each use of an exception step.
//!
//! The nodes are in one list, where a step's children are next to one another. The file's steps get their
//! nodes at the start. An exception step gets new ones for each step that fails into it, since several
//! copies may run at once.
//!
//! A node has a [`Record`], which drivers store under the node's name, and its [`Progress`], which the
//! reducer works out again from the records. On Temporal the whole state is also carried from one history
//! to the next as JSON, so the serialized names of these fields must not change.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::plan::{DefinitionId, ROOT_DEFINITION};
use crate::{Plan, Record, StepStatus};

/// Stands for a step in one [`State`]. They count from 0, which is the file's own step.
pub type StepId = usize;

pub(crate) const ROOT: StepId = 0;

/// All that changes during a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(crate) nodes: Vec<Node>,
    pub(crate) stopping: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Node {
    pub(crate) name: String,
    pub(crate) definition: DefinitionId,
    /// For an exception step, the step that failed.
    pub(crate) parent: Option<StepId>,
    pub(crate) children: Range<StepId>,
    /// Its own copy of the step that its `on_error` runs, once it has needed one.
    #[serde(rename = "handler")]
    pub(crate) exception_step: Option<StepId>,
    pub(crate) record: Record,
    #[serde(rename = "live")]
    pub(crate) progress: Progress,
}

impl Node {
    /// Its children, and then its exception step.
    pub(crate) fn inner_steps(&self) -> impl Iterator<Item = StepId> + use<> {
        self.children.clone().chain(self.exception_step)
    }
}

/// What the reducer keeps track of while a step is under way. It is cleared when the step ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// Whether it has been launched and its parent has not yet been notified of its end.
    #[serde(rename = "active")]
    pub(crate) is_launched: bool,
    pub(crate) has_timer: bool,
    /// Whether the driver owes an outcome for it.
    pub(crate) has_pipeline: bool,
    /// Whether a step above has given up on it.
    #[serde(rename = "aborted")]
    pub(crate) is_aborted: bool,
    /// Whether its own time ran out.
    pub(crate) timed_out: bool,
    #[serde(rename = "lost")]
    pub(crate) losses_in_a_row: u32,
    /// The position, among its children, of the next one to launch.
    #[serde(rename = "started")]
    pub(crate) next_child: usize,
    #[serde(rename = "running")]
    pub(crate) running_children: usize,
    #[serde(rename = "failed")]
    pub(crate) failed_children: usize,
    /// The variables that its children have set, for its later children or its exception step.
    #[serde(rename = "set")]
    pub(crate) variables: BTreeMap<String, Value>,
}

impl State {
    /// Every step. More appear as exception steps come to be run.
    pub fn steps(&self) -> Range<StepId> {
        0..self.nodes.len()
    }

    /// The name that the step's record is stored under. An exception step's is `NAME@FAILED-STEP`.
    pub fn name(&self, step: StepId) -> &str {
        &self.nodes[step].name
    }

    /// The step that it is in or, for an exception step, the one that failed.
    pub fn parent(&self, step: StepId) -> Option<StepId> {
        self.nodes[step].parent
    }

    /// What a driver stores when it is told to save the step.
    pub fn record(&self, step: StepId) -> &Record {
        &self.nodes[step].record
    }

    pub(crate) fn find(&self, name: &str) -> Option<StepId> {
        self.nodes.iter().position(|node| node.name == name)
    }

    /// Marks a step as skipped, with all in it that is not complete, and adds each to `changed`.
    pub(crate) fn mark_skipped(&mut self, id: StepId, changed: &mut Vec<StepId>) {
        let node = &mut self.nodes[id];
        if node.record.status.is_complete() {
            return;
        }
        node.record.status = StepStatus::Skipped;
        node.record.error = None;
        changed.push(id);
        for child in node.children.clone() {
            self.mark_skipped(child, changed);
        }
    }
}

impl Plan<'_> {
    /// The state of a run whose steps have these records, by name. A new run has none.
    pub fn state(&self, mut records: HashMap<String, Record>) -> State {
        let mut state = State { nodes: Vec::new(), stopping: false };
        self.add_subtree(&mut state, ROOT_DEFINITION, None);
        for id in state.steps() {
            if let Some(exception) = self.exception_of(self.step(&state, id))
                && records.contains_key(&self.node_name(&state, exception, Some(id)))
            {
                self.ensure_exception_step(&mut state, id);
            }
        }
        for node in &mut state.nodes {
            node.record = records.remove(&node.name).unwrap_or_default();
        }
        state
    }

    /// The step's own copy of its exception step, which is added if this is the first need of it.
    /// There is none unless its `on_error` has `run`.
    pub(crate) fn ensure_exception_step(&self, state: &mut State, id: StepId) -> Option<StepId> {
        let exception = self.exception_of(self.step(state, id))?;
        if state.nodes[id].exception_step.is_none() {
            state.nodes[id].exception_step = Some(self.add_subtree(state, exception, Some(id)));
        }
        state.nodes[id].exception_step
    }

    /// Adds nodes for a step and all that is in it, breadth first, and returns the topmost.
    /// For an exception step, `failed_step` is the step that this copy belongs to.
    fn add_subtree(
        &self,
        state: &mut State,
        definition: DefinitionId,
        failed_step: Option<StepId>,
    ) -> StepId {
        let add_node = |state: &mut State, definition: DefinitionId, parent: Option<StepId>| {
            let name = self.node_name(state, definition, failed_step);
            state.nodes.push(Node { name, definition, parent, ..Node::default() });
        };
        let top = state.nodes.len();
        add_node(state, definition, failed_step);

        let mut parent = top;
        while parent < state.nodes.len() {
            let first_child = state.nodes.len();
            for child in self.definitions[state.nodes[parent].definition].children.clone() {
                add_node(state, child, Some(parent));
            }
            state.nodes[parent].children = first_child..state.nodes.len();
            parent += 1;
        }
        top
    }

    fn node_name(&self, state: &State, definition: DefinitionId, failed_step: Option<StepId>) -> String {
        let name = &self.definitions[definition].step.name;
        match failed_step {
            Some(failed_step) => format!("{name}@{}", state.name(failed_step)),
            None => name.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestRun;

    #[test]
    fn each_failed_step_gets_its_own_copy_of_an_exception_step() {
        let mut run = TestRun::new(
            "exceptions: { alert: { serial: [{ name: mail, PIPELINE }] } }
parallel:
  - { name: a, on_error: { run: alert }, PIPELINE }
  - { name: b, on_error: { run: alert }, PIPELINE }",
        );
        run.begin();
        assert_eq!(run.fail("b"), ["run mail@b"]);
        assert_eq!(run.fail("a"), ["run mail@a"]);
        assert_eq!(run.state.parent(run.id("alert@a")), Some(run.id("a")));
    }

    #[test]
    fn the_state_keeps_the_json_that_histories_hold() {
        let stored = concat!(
            r#"{"nodes":[{"name":"main","definition":0,"parent":null,"children":{"start":1,"end":1},"#,
            r#""handler":null,"record":{"status":"running","attempts":1,"failures":0,"successes":0},"#,
            r#""live":{"active":true,"has_timer":false,"has_pipeline":true,"aborted":false,"timed_out":false,"#,
            r#""lost":0,"started":0,"running":0,"failed":0,"set":{}}}],"stopping":false}"#,
        );
        let mut run = TestRun::new("{ PIPELINE }");
        run.begin();
        assert_eq!(serde_json::to_string(&run.state).unwrap(), stored);
    }
}
