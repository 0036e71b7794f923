//! Finding activities that wait on one another in a cycle, and growing a pipe to free them.

use sluicegate_workflow::{Code, Failure, Size};

use super::pipe_set::{State, Wait};
use super::{Layout, NodeId, PipeId};

/// Grows a full pipe in a cycle of waits, if there is one. It fails when the budget is spent.
pub(super) fn relieve(layout: &Layout, state: &mut State) -> Result<(), Failure> {
    let Some(cycle) = find_cycle(layout, state) else { return Ok(()) };
    let full = cycle.iter().copied().filter(|pipe| state.pipes[*pipe].is_full());
    let Some(pipe) = full.min_by_key(|pipe| state.pipes[*pipe].capacity) else { return Ok(()) };
    let growth = state.pipes[pipe].capacity.min(layout.stall_buffer - state.grown);
    if growth == 0 {
        let names: Vec<String> = cycle.iter().map(|pipe| layout.pipe_name(*pipe)).collect();
        let buffered = Size::from(layout.stall_buffer);
        let message =
            format!("activities wait on one another through {}, with {buffered} buffered", names.join(", "));
        return Err(Failure::of(Code::PipelineStalled, message)
            .with_details(serde_json::json!({ "pipes": names }))
            .hint("read these pipes in step, put a file between them, or raise `max_buffer` on the step"));
    }
    state.grown += growth;
    state.pipes[pipe].capacity += growth;
    state.wake_writer(layout, pipe);
    Ok(())
}

/// The pipes on which a node waits, each with the node at its other end.
fn awaited<'a>(
    layout: &'a Layout,
    state: &'a State,
    node: NodeId,
) -> impl Iterator<Item = (PipeId, NodeId)> + 'a {
    let wait = &state.nodes[node].wait;
    let written = if let Wait::Write(output) = wait { layout.outputs[*output].pipes.as_slice() } else { &[] };
    let full = written
        .iter()
        .filter(|pipe| state.pipes[**pipe].is_full())
        .map(|pipe| (*pipe, layout.pipes[*pipe].reader));
    full.chain(wait.pipes_to_read().iter().map(|pipe| (*pipe, layout.writer(*pipe))))
}

fn find_cycle(layout: &Layout, state: &State) -> Option<Vec<PipeId>> {
    // A reader goes on when any one of its writers does, and a writer only when all of its readers
    // do. A node that waits for something outside the pipes counts as going on.
    let mut needed: Vec<usize> = (0..state.nodes.len())
        .map(|node| match state.nodes[node].wait {
            Wait::Nothing => 0,
            Wait::Read(_) | Wait::Select(_) => 1,
            Wait::Write(_) => awaited(layout, state, node).count(),
        })
        .collect();
    let mut going: Vec<NodeId> = (0..needed.len()).filter(|node| needed[*node] == 0).collect();
    while let Some(node) = going.pop() {
        let spec = &layout.nodes[node];
        let blocked_writers = spec.inputs.iter().filter_map(|&pipe| {
            let writer = layout.writer(pipe);
            let waits = matches!(state.nodes[writer].wait, Wait::Write(output) if output == layout.pipes[pipe].output);
            (waits && state.pipes[pipe].is_full()).then_some(writer)
        });
        let blocked_readers =
            spec.outputs.iter().flat_map(|output| &layout.outputs[*output].pipes).filter_map(|pipe| {
                let reader = layout.pipes[*pipe].reader;
                state.nodes[reader].wait.pipes_to_read().contains(pipe).then_some(reader)
            });
        for waiter in blocked_writers.chain(blocked_readers) {
            if needed[waiter] == 1 {
                going.push(waiter);
            }
            needed[waiter] = needed[waiter].saturating_sub(1);
        }
    }

    // Each node that is left waits on another that is left, so following them comes round.
    let mut node = needed.iter().position(|count| *count > 0)?;
    let mut path: Vec<(NodeId, PipeId)> = Vec::new();
    loop {
        if let Some(start) = path.iter().position(|(visited, _)| *visited == node) {
            return Some(path[start..].iter().map(|(_, pipe)| *pipe).collect());
        }
        let (pipe, next) = awaited(layout, state, node).find(|(_, other)| needed[*other] > 0)?;
        path.push((node, pipe));
        node = next;
    }
}
