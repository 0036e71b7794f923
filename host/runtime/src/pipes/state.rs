//! All that the lock of a [`PipeSet`](super::PipeSet) guards, and the changes that are made under it.
//!
//! Nothing here wakes a task. Wakers are gathered in [`State::to_wake`], and are woken once the lock
//! has been released, so that a woken task does not find it held.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use sluicegate_workflow::Failure;

use super::{Batch, Layout, NodeId, OutputId, PipeError, PipeId};
use crate::budget::Reservation;
use crate::{ActivityReport, ActivityStatus, limits};

pub(super) struct State {
    pub(super) pipes: Vec<PipeState>,
    pub(super) nodes: Vec<NodeState>,
    pub(super) termination: Option<Termination>,
    /// The memory that queues and unfinished lines hold.
    pub(super) memory: Reservation,
    /// The capacity that has been added to pipes in order to relieve stalls.
    pub(super) added_capacity: usize,
    /// Numbers the deliveries, so that `select` can favour the pipe that has waited longest.
    pub(super) arrivals: u64,
    pub(super) to_wake: Vec<Waker>,
}

/// Why a run is ending early.
pub(super) struct Termination {
    /// What each terminated activity's `caused_by` says.
    pub(super) cause: String,
    /// The root cause. A run that was merely stopped has none.
    pub(super) failure: Option<Failure>,
    /// When the grace period ends.
    pub(super) interrupt_at: Instant,
}

#[derive(Default)]
pub(super) struct PipeState {
    pub(super) queue: VecDeque<Queued>,
    /// The sum of the queued batches' weights.
    pub(super) weight: usize,
    pub(super) capacity: usize,
    /// The writer has declared the stream complete.
    pub(super) finished: bool,
    /// The reader wants no more.
    pub(super) closed: bool,
    pub(super) blocks_read: u64,
    pub(super) bytes_read: u64,
}

pub(super) struct Queued {
    pub(super) arrival: u64,
    /// A failure to convert the stream is queued too, so that the reader first gets all that came before.
    pub(super) item: Result<Arc<Batch>, Failure>,
}

#[derive(Default)]
pub(super) struct NodeState {
    pub(super) wait: Wait,
    /// Wakes the node when its wait is over.
    pub(super) waker: Option<Waker>,
    /// Wakes whatever enforces its grace period, when the run is terminated.
    pub(super) supervisor: Option<Waker>,
    /// One of its calls has been answered with `terminated`, so no later failure is its own.
    pub(super) saw_terminated: bool,
    /// One of its writes has been answered with `closed`, so it may have returned early.
    pub(super) saw_closed: bool,
    pub(super) report: ActivityReport,
}

/// What a node is waiting for, among the pipes.
#[derive(Default)]
pub(super) enum Wait {
    #[default]
    Nothing,
    Read(PipeId),
    Select(Vec<PipeId>),
    Write(OutputId),
}

impl Wait {
    pub(super) fn pipes_to_read(&self) -> &[PipeId] {
        match self {
            Self::Read(pipe) => std::slice::from_ref(pipe),
            Self::Select(pipes) => pipes,
            Self::Nothing | Self::Write(_) => &[],
        }
    }
}

impl PipeState {
    pub(super) fn is_full(&self) -> bool {
        !self.closed && self.weight >= self.capacity
    }

    /// Whether a read would be answered at once.
    pub(super) fn is_readable(&self) -> bool {
        !self.queue.is_empty() || self.finished || self.closed
    }
}

impl State {
    pub(super) fn new(layout: &Layout, memory: Reservation) -> Self {
        let empty_pipe = || PipeState { capacity: limits::PIPE, ..PipeState::default() };
        Self {
            pipes: layout.pipes.iter().map(|_| empty_pipe()).collect(),
            nodes: layout.nodes.iter().map(|_| NodeState::default()).collect(),
            termination: None,
            memory,
            added_capacity: 0,
            arrivals: 0,
            to_wake: Vec::new(),
        }
    }

    /// Fails with `Terminated` if the run is ending, and notes that the node has seen that.
    pub(super) fn check_terminated(&mut self, node: NodeId) -> Result<(), PipeError> {
        if self.termination.is_none() {
            return Ok(());
        }
        self.nodes[node].saw_terminated = true;
        Err(PipeError::Terminated)
    }

    /// Begins the end of the run, and wakes every node. Only the first call counts.
    pub(super) fn terminate(&mut self, cause: &str, failure: Option<Failure>) {
        if self.termination.is_some() {
            return;
        }
        let interrupt_at = Instant::now() + limits::GRACE;
        self.termination = Some(Termination { cause: cause.to_owned(), failure, interrupt_at });
        for node in &mut self.nodes {
            node.wait = Wait::Nothing;
            self.to_wake.extend(node.waker.take());
            self.to_wake.extend(node.supervisor.take());
        }
    }

    /// Fails a node that is still running, and terminates the run. It returns what the node's current
    /// call is answered with.
    pub(super) fn fail(&mut self, layout: &Layout, id: NodeId, failure: Failure) -> PipeError {
        let node = &mut self.nodes[id];
        if node.saw_terminated {
            return PipeError::Terminated;
        }
        if node.report.status == ActivityStatus::Running {
            node.report.status = ActivityStatus::Failed;
            node.report.error = Some(failure.clone());
            let name = &layout.nodes[id].name;
            let mut root_cause = failure.clone();
            root_cause.activity = layout.is_activity(id).then(|| name.clone());
            self.terminate(name, Some(root_cause));
        }
        PipeError::Io(failure)
    }

    /// Drops what a pipe holds, and has it take no more.
    pub(super) fn close(&mut self, layout: &Layout, id: PipeId) {
        let pipe = &mut self.pipes[id];
        pipe.closed = true;
        pipe.queue.clear();
        self.memory.shrink(mem::take(&mut pipe.weight));
        self.wake_writer(layout, id);
    }

    pub(super) fn are_all_closed(&self, pipes: &[PipeId]) -> bool {
        pipes.iter().all(|pipe| self.pipes[*pipe].closed)
    }

    /// Whether the pipe's writer is waiting for room on the output that feeds it.
    pub(super) fn is_writer_waiting(&self, layout: &Layout, pipe: PipeId) -> bool {
        let wait = &self.nodes[layout.writer(pipe)].wait;
        matches!(wait, Wait::Write(output) if *output == layout.pipes[pipe].output)
    }

    pub(super) fn is_reader_waiting(&self, layout: &Layout, pipe: PipeId) -> bool {
        self.nodes[layout.pipes[pipe].reader].wait.pipes_to_read().contains(&pipe)
    }

    pub(super) fn wake_writer(&mut self, layout: &Layout, pipe: PipeId) {
        if self.is_writer_waiting(layout, pipe) {
            self.wake(layout.writer(pipe));
        }
    }

    pub(super) fn wake_reader(&mut self, layout: &Layout, pipe: PipeId) {
        if self.is_reader_waiting(layout, pipe) {
            self.wake(layout.pipes[pipe].reader);
        }
    }

    fn wake(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        node.wait = Wait::Nothing;
        self.to_wake.extend(node.waker.take());
    }
}
