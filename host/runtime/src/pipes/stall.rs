//! Finding activities that wait on one another in a cycle, and growing a pipe to free them.
//!
//! Data never flows in a cycle, but waits can. Suppose that one activity writes to two pipes, and
//! another reads the second to its end before it starts on the first. Once the first pipe is full,
//! each waits for the other. This takes two routes between the same nodes, so a pipeline that has
//! none is never looked at.
//!
//! Whenever a node begins to wait, [`relieve`] works out which nodes can still go on. If some cannot,
//! it follows their waits to a cycle, and doubles the smallest full pipe in it. A run may add up to
//! `max_buffer` in this way, and then fails with `pipeline-stalled`.
//!
//! No timer is involved. A pipeline never hangs on its own pipes, and one that is merely slow is
//! never taken for stalled.

use sluicegate_workflow::{Code, Failure, Size};

use super::state::{State, Wait};
use super::{Layout, NodeId, PipeId};

/// Grows a full pipe in a cycle of waits, if there is one. It fails when `max_buffer` is spent.
pub(super) fn relieve(layout: &Layout, state: &mut State) -> Result<(), Failure> {
    let Some(cycle) = find_cycle(layout, state) else { return Ok(()) };
    let full = cycle.iter().copied().filter(|pipe| state.pipes[*pipe].is_full());
    let Some(smallest) = full.min_by_key(|pipe| state.pipes[*pipe].capacity) else { return Ok(()) };
    let growth = state.pipes[smallest].capacity.min(layout.stall_buffer - state.added_capacity);
    if growth == 0 {
        return Err(stalled(layout, &cycle));
    }
    state.added_capacity += growth;
    state.pipes[smallest].capacity += growth;
    state.wake_writer(layout, smallest);
    Ok(())
}

fn stalled(layout: &Layout, cycle: &[PipeId]) -> Failure {
    let names: Vec<String> = cycle.iter().map(|pipe| layout.pipe_name(*pipe)).collect();
    let buffered = Size::from(layout.stall_buffer);
    let message =
        format!("activities wait on one another through {}, with {buffered} buffered", names.join(", "));
    Failure::of(Code::PipelineStalled, message)
        .with_details(serde_json::json!({ "pipes": names }))
        .hint("read these pipes in step, put a file between them, or raise `max_buffer` on the step")
}

/// One node waits on `pipe` for the node at its other end.
struct Edge {
    waiter: NodeId,
    pipe: PipeId,
    awaited: NodeId,
}

fn edges_from<'a>(layout: &'a Layout, state: &'a State, waiter: NodeId) -> impl Iterator<Item = Edge> + 'a {
    let wait = &state.nodes[waiter].wait;
    let pipes_to_write = match wait {
        Wait::Write(output) => layout.outputs[*output].pipes.as_slice(),
        _ => &[],
    };
    let to_readers = pipes_to_write
        .iter()
        .filter(|pipe| state.pipes[**pipe].is_full())
        .map(move |&pipe| Edge { waiter, pipe, awaited: layout.pipes[pipe].reader });
    let to_writers =
        wait.pipes_to_read().iter().map(move |&pipe| Edge { waiter, pipe, awaited: layout.writer(pipe) });
    to_readers.chain(to_writers)
}

/// For each node, how many of those that it needs will never go on. A node with none is not stuck.
///
/// A reader goes on when any one of its writers does, and a writer only when all of its readers do.
/// A node that waits for something outside the pipes counts as going on.
fn count_blockers(layout: &Layout, state: &State) -> Vec<usize> {
    let mut blockers: Vec<usize> = (0..state.nodes.len())
        .map(|node| match state.nodes[node].wait {
            Wait::Nothing => 0,
            Wait::Read(_) | Wait::Select(_) => 1,
            Wait::Write(_) => edges_from(layout, state, node).count(),
        })
        .collect();
    let mut going_on: Vec<NodeId> = (0..blockers.len()).filter(|node| blockers[*node] == 0).collect();
    while let Some(node) = going_on.pop() {
        let mut unblock = |waiter: NodeId| {
            if blockers[waiter] == 1 {
                going_on.push(waiter);
            }
            blockers[waiter] = blockers[waiter].saturating_sub(1);
        };
        for &pipe in &layout.nodes[node].inputs {
            if state.is_writer_waiting(layout, pipe) && state.pipes[pipe].is_full() {
                unblock(layout.writer(pipe));
            }
        }
        for &output in &layout.nodes[node].outputs {
            for &pipe in &layout.outputs[output].pipes {
                if state.is_reader_waiting(layout, pipe) {
                    unblock(layout.pipes[pipe].reader);
                }
            }
        }
    }
    blockers
}

fn find_cycle(layout: &Layout, state: &State) -> Option<Vec<PipeId>> {
    let blockers = count_blockers(layout, state);
    // Each stuck node waits on another stuck node, so following the waits comes round.
    let mut node = blockers.iter().position(|count| *count > 0)?;
    let mut path: Vec<Edge> = Vec::new();
    loop {
        if let Some(start) = path.iter().position(|edge| edge.waiter == node) {
            return Some(path[start..].iter().map(|edge| edge.pipe).collect());
        }
        let edge = edges_from(layout, state, node).find(|edge| blockers[edge.awaited] > 0)?;
        node = edge.awaited;
        path.push(edge);
    }
}
