//! What a step sees of variables: what is declared above it, and what earlier steps have set.

use serde_json::Value;
use sluicegate_workflow::{Body, Code, Failure, Workflow};

use crate::{Plan, State, StepId};

impl Plan<'_> {
    /// The value of a variable, as the step sees it now.
    pub fn variable(&self, state: &State, id: StepId, name: &str) -> Result<Value, Failure> {
        let (mut below, mut at) = (None, Some(id));
        while let Some(id) = at {
            let (node, step) = (&state.nodes[id], self.step(state, id));
            let from_handler = below.is_some() && below == node.handler;
            if let Some(error) = node.record.error.as_ref().filter(|_| from_handler) {
                match name {
                    "error.kind" => return Ok(error.kind.to_string().into()),
                    "error.code" => return Ok(error.code.as_str().into()),
                    "error.message" => return Ok(error.message.as_str().into()),
                    "error.step" => return Ok(error.step.as_deref().unwrap_or(&step.name).into()),
                    _ => {}
                }
            }
            // The children of a parallel step do not see what their siblings set.
            let set = node.live.set.get(name).filter(|_| from_handler || matches!(step.body(), Body::Serial));
            if let Some(value) = set.or_else(|| Workflow::declared(step, name, &self.start.variables)) {
                return Ok(value.clone());
            }
            (below, at) = (at, node.parent);
        }
        match name {
            "run.id" => Ok(self.start.id.as_str().into()),
            "run.date" => Ok(self.start.date.as_str().into()),
            _ => Err(Failure::of(Code::UnsetVariable, format!("the variable `{name}` was never set"))
                .hint("the step that sets it did not succeed; give it a default in `variables`")),
        }
    }

    /// Works out what a step that has ended passes on to later steps, from the records alone.
    pub(crate) fn gather(&self, state: &State, id: StepId, into: &mut impl Extend<(String, Value)>) {
        let node = &state.nodes[id];
        if let (Some(name), Some([value])) = (&self.step(state, id).set, &node.record.value) {
            into.extend([(name.clone(), value.clone())]);
        }
        node.children.clone().chain(node.handler).for_each(|inner| self.gather(state, inner, into));
    }
}
