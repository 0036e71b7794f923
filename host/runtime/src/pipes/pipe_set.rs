//! The queues of one run and the state of its nodes, under one lock.
//!
//! The lock is taken once for a batch, never for a block. Having only one makes "the first
//! failure" and "had it been told yet" exact, and lets a stall be seen the moment that it forms.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use parking_lot::Mutex;
use sluicegate_workflow::{Code, Failure};

use super::{Batch, Layout, NodeId, OutputId, PipeId, stall};
use crate::budget::Reservation;
use crate::{ActivityReport, ActivityStatus, PipeReport, limits};

/// Why a call on a pipe did not succeed.
#[derive(Debug, PartialEq)]
pub(crate) enum PipeError {
    Closed,
    /// The caller has failed with this, whatever it does next.
    Io(Failure),
    Terminated,
}

/// How a node's own work came to an end.
pub(crate) enum Ending {
    Returned,
    Failed(Failure),
    /// It says that it was terminated, or was interrupted after its grace.
    Terminated,
}

pub(crate) struct PipeSet {
    pub(crate) layout: Arc<Layout>,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) pipes: Vec<Pipe>,
    pub(super) nodes: Vec<Node>,
    termination: Option<Termination>,
    /// The memory that queues and unfinished lines hold.
    charge: Reservation,
    pub(super) grown: usize,
    /// Numbers the batches, so that `select` can favour the one that has waited longest.
    arrivals: u64,
    /// Those to wake once the lock is released.
    woken: Vec<Waker>,
}

struct Termination {
    cause: String,
    failure: Option<Failure>,
    interrupt_at: Instant,
}

#[derive(Default)]
pub(super) struct Pipe {
    queue: VecDeque<(u64, Result<Arc<Batch>, Failure>)>,
    weight: usize,
    pub(super) capacity: usize,
    finished: bool,
    closed: bool,
    blocks_read: u64,
    bytes_read: u64,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) wait: Wait,
    waker: Option<Waker>,
    /// Wakes whatever enforces its grace, when the run is terminated.
    watcher: Option<Waker>,
    told_terminated: bool,
    told_closed: bool,
    report: ActivityReport,
}

#[derive(Default)]
pub(super) enum Wait {
    #[default]
    Nothing,
    Read(PipeId),
    Select(Vec<PipeId>),
    Write(OutputId),
}

impl Pipe {
    pub(super) fn is_full(&self) -> bool {
        !self.closed && self.weight >= self.capacity
    }

    fn is_readable(&self) -> bool {
        !self.queue.is_empty() || self.finished || self.closed
    }
}

impl PipeSet {
    pub(crate) fn new(layout: Arc<Layout>, charge: Reservation) -> Self {
        let pipes = layout.pipes.iter().map(|_| Pipe { capacity: limits::PIPE, ..Pipe::default() }).collect();
        let nodes = layout.nodes.iter().map(|_| Node::default()).collect();
        let state =
            State { pipes, nodes, termination: None, charge, grown: 0, arrivals: 0, woken: Vec::new() };
        Self { layout, state: Mutex::new(state) }
    }

    fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = action(&mut state);
        let woken = std::mem::take(&mut state.woken);
        drop(state);
        woken.into_iter().for_each(Waker::wake);
        result
    }

    /// Waits until `attempt` gives an answer. `wait` says what the node is waiting for meanwhile.
    async fn wait_until<T>(
        &self,
        node: NodeId,
        wait: impl Fn() -> Wait,
        mut attempt: impl FnMut(&mut State) -> Option<Result<T, PipeError>>,
    ) -> Result<T, PipeError> {
        poll_fn(|cx| {
            self.with(|state| {
                if let Some(answer) = attempt(state) {
                    state.nodes[node].wait = Wait::Nothing;
                    return Poll::Ready(answer);
                }
                state.nodes[node].wait = wait();
                state.nodes[node].waker = Some(cx.waker().clone());
                if self.layout.can_stall
                    && let Err(failure) = stall::relieve(&self.layout, state)
                {
                    state.terminate("stall", Some(failure));
                }
                Poll::Pending
            })
        })
        .await
    }

    /// The next batch, or `None` once the stream is complete.
    pub(crate) async fn read(&self, pipe: PipeId) -> Result<Option<Arc<Batch>>, PipeError> {
        let node = self.layout.pipes[pipe].reader;
        let attempt = |state: &mut State| {
            state.check_terminated(node).err().map(Err).or_else(|| self.take(state, pipe))
        };
        self.wait_until(node, || Wait::Read(pipe), attempt).await
    }

    /// As `read`, but what was written before a termination is still handed over.
    pub(crate) async fn drain(&self, pipe: PipeId) -> Result<Option<Arc<Batch>>, PipeError> {
        let node = self.layout.pipes[pipe].reader;
        let attempt = |state: &mut State| {
            self.take(state, pipe).or_else(|| state.check_terminated(node).err().map(Err))
        };
        self.wait_until(node, || Wait::Read(pipe), attempt).await
    }

    fn take(&self, state: &mut State, id: PipeId) -> Option<Result<Option<Arc<Batch>>, PipeError>> {
        let (pipe, reader) = (&mut state.pipes[id], self.layout.pipes[id].reader);
        let batch = match pipe.queue.pop_front() {
            Some((_, Ok(batch))) => batch,
            Some((_, Err(failure))) => return Some(Err(self.blame(state, reader, failure))),
            None if pipe.closed => {
                return Some(Err(self.blame(state, reader, misuse("it read a pipe that it had closed"))));
            }
            None => return pipe.finished.then_some(Ok(None)),
        };
        let weight = batch.view().weight();
        pipe.weight -= weight;
        pipe.blocks_read += batch.ends.len() as u64;
        pipe.bytes_read += batch.data.len() as u64;
        // Waking it for a run of batches saves switches. Where routes meet, the wait could be a stall.
        if pipe.weight <= pipe.capacity / 2 || (self.layout.can_stall && !pipe.is_full()) {
            state.wake_writer(&self.layout, id);
        }
        state.charge.shrink(weight);
        Some(Ok(Some(batch)))
    }

    /// The index of a pipe that can be read without waiting.
    pub(crate) async fn select(&self, node: NodeId, pipes: &[PipeId]) -> Result<usize, PipeError> {
        if pipes.is_empty() {
            return Err(self.fail(node, misuse("it called `select` with no readers")));
        }
        let attempt = |state: &mut State| {
            state.check_terminated(node).err().map(Err).or_else(|| {
                let ready = pipes
                    .iter()
                    .map(|pipe| &state.pipes[*pipe])
                    .enumerate()
                    .filter(|(_, pipe)| pipe.is_readable());
                ready
                    .min_by_key(|(_, pipe)| pipe.queue.front().map(|(arrival, _)| *arrival))
                    .map(|(index, _)| Ok(index))
            })
        };
        self.wait_until(node, || Wait::Select(pipes.to_vec()), attempt).await
    }

    /// Whether a read would not wait.
    pub(crate) fn is_readable(&self, pipe: PipeId) -> bool {
        self.state.lock().pipes[pipe].is_readable()
    }

    pub(crate) fn is_terminated(&self) -> bool {
        self.state.lock().termination.is_some()
    }

    /// The reader wants no more.
    pub(crate) fn close(&self, pipe: PipeId) {
        self.with(|state| state.close(&self.layout, pipe));
    }

    /// Waits until every pipe of the output that is still read has room.
    pub(super) async fn room(&self, output: OutputId) -> Result<(), PipeError> {
        let (node, pipes) = (self.layout.outputs[output].node, &self.layout.outputs[output].pipes);
        let attempt = |state: &mut State| {
            if let Err(terminated) = state.check_terminated(node) {
                Some(Err(terminated))
            } else if pipes.iter().all(|pipe| state.pipes[*pipe].closed) {
                state.nodes[node].told_closed = true;
                Some(Err(PipeError::Closed))
            } else {
                pipes.iter().all(|pipe| !state.pipes[*pipe].is_full()).then_some(Ok(()))
            }
        };
        self.wait_until(node, || Wait::Write(output), attempt).await
    }

    /// Queues what one conversion made of a batch, on each of the pipes that share it.
    pub(super) fn deliver(&self, pipes: &[PipeId], delivery: Delivery) -> Result<(), PipeError> {
        self.with(|state| {
            let writer = self.layout.writer(pipes[0]);
            let report = &mut state.nodes[writer].report;
            report.blocks_out += delivery.written.0 as u64;
            report.bytes_out += delivery.written.1 as u64;
            let weight: usize = delivery.batches.iter().map(|batch| batch.view().weight()).sum();
            let open = pipes.iter().filter(|pipe| !state.pipes[**pipe].closed).count();
            if let Err(exhausted) = state.charge.grow(weight * open + delivery.held.1) {
                return Err(self.blame(state, writer, exhausted));
            }
            state.charge.shrink(delivery.held.0);
            for &id in pipes {
                let pipe = &mut state.pipes[id];
                if pipe.closed {
                    continue;
                }
                state.arrivals += 1;
                let entries =
                    delivery.batches.iter().cloned().map(Ok).chain(delivery.failure.clone().map(Err));
                pipe.queue.extend(entries.map(|entry| (state.arrivals, entry)));
                pipe.weight += weight;
                pipe.finished = delivery.finishes;
                if pipe.is_readable() {
                    state.wake_reader(&self.layout, id);
                }
            }
            Ok(())
        })
    }

    /// Fails with `Terminated` if the run is ending, and notes that the node was told.
    pub(super) fn check_terminated(&self, node: NodeId) -> Result<(), PipeError> {
        self.with(|state| state.check_terminated(node))
    }

    /// Records a failure of the node that is found while it is still running.
    pub(crate) fn fail(&self, node: NodeId, failure: Failure) -> PipeError {
        self.with(|state| self.blame(state, node, failure))
    }

    /// Fails the run for what was found in a pipe, even if its writer has returned since.
    pub(crate) fn fail_writer(&self, pipe: PipeId, failure: Failure) {
        let writer = self.layout.writer(pipe);
        self.with(|state| {
            let report = &mut state.nodes[writer].report;
            if report.status == ActivityStatus::Done {
                report.status = ActivityStatus::Running;
            }
            self.blame(state, writer, failure);
        });
    }

    fn blame(&self, state: &mut State, id: NodeId, failure: Failure) -> PipeError {
        let node = &mut state.nodes[id];
        if node.told_terminated {
            return PipeError::Terminated;
        }
        if node.report.status == ActivityStatus::Running {
            (node.report.status, node.report.error) = (ActivityStatus::Failed, Some(failure.clone()));
            let name = &self.layout.nodes[id].name;
            let mut first = failure.clone();
            first.activity = (id < self.layout.activities).then(|| name.clone());
            state.terminate(name, Some(first));
        }
        PipeError::Io(failure)
    }

    /// GuestPipes the run for a cause outside its activities, unless it is ending already.
    pub(crate) fn terminate(&self, cause: &str, failure: Option<Failure>) {
        self.with(|state| state.terminate(cause, failure));
    }

    /// When the node is to be interrupted, if the run is ending. If not, `waker` is woken when it is.
    pub(crate) fn interrupt_at(&self, node: NodeId, waker: &Waker) -> Option<Instant> {
        let mut state = self.state.lock();
        state.nodes[node].watcher = Some(waker.clone());
        state.termination.as_ref().map(|termination| termination.interrupt_at)
    }

    /// Waits until the run is ending.
    pub(crate) async fn terminated(&self, node: NodeId) {
        poll_fn(|cx| self.interrupt_at(node, cx.waker()).map_or(Poll::Pending, |_| Poll::Ready(()))).await;
    }

    /// Whether its writer's return completes an unfinished output. If the writer has been told
    /// `closed` and this output is still read, that is its failure.
    pub(super) fn may_complete(&self, output: OutputId) -> Result<bool, PipeError> {
        let spec = &self.layout.outputs[output];
        self.with(|state| {
            let node = &state.nodes[spec.node];
            if state.termination.is_some() || spec.pipes.iter().all(|pipe| state.pipes[*pipe].closed) {
                return Ok(false);
            } else if !node.told_closed {
                return Ok(true);
            }
            let message =
                format!("it returned after another output was closed, without finishing `{}`", spec.port);
            Err(self.blame(state, spec.node, Failure::of(Code::OutputCutShort, message)))
        })
    }

    /// Records how a node ended.
    pub(crate) fn end(&self, id: NodeId, ending: Ending) {
        self.with(|state| {
            let terminating = state.termination.is_some();
            let node = &mut state.nodes[id];
            (node.wait, node.waker, node.watcher) = (Wait::Nothing, None, None);
            if node.report.status != ActivityStatus::Running {
                return;
            }
            match ending {
                _ if node.told_terminated => node.report.status = ActivityStatus::Terminated,
                Ending::Terminated if terminating => node.report.status = ActivityStatus::Terminated,
                Ending::Terminated => {
                    let message = "it returned `terminated`, but nothing had terminated it";
                    self.blame(state, id, Failure::of(Code::UnpromptedTermination, message));
                }
                Ending::Failed(failure) => drop(self.blame(state, id, failure)),
                Ending::Returned => {
                    node.report.status = ActivityStatus::Done;
                    self.layout.nodes[id].inputs.iter().for_each(|pipe| state.close(&self.layout, *pipe));
                }
            }
        });
    }

    /// What the pipes know of each activity, whether the run was terminated, and by what failure.
    pub(crate) fn outcome(&self) -> (Vec<ActivityReport>, Option<Option<Failure>>) {
        let state = self.state.lock();
        let cause = state.termination.as_ref().map(|termination| &termination.cause);
        let read = |id: &PipeId| {
            let (layout, pipe) = (&self.layout, &self.layout.pipes[*id]);
            let writer = layout.nodes[..layout.activities].get(layout.outputs[pipe.output].node);
            PipeReport {
                from: writer.map(|writer| writer.name.clone()),
                port: pipe.port.clone(),
                blocks: state.pipes[*id].blocks_read,
                bytes: state.pipes[*id].bytes_read,
            }
        };
        let reports =
            state.nodes[..self.layout.activities].iter().zip(&self.layout.nodes).map(|(node, shape)| {
                let pipes: Vec<_> = shape.inputs.iter().map(read).collect();
                let (blocks_in, bytes_in) =
                    pipes.iter().fold((0, 0), |sum, pipe| (sum.0 + pipe.blocks, sum.1 + pipe.bytes));
                let caused_by = cause.filter(|_| node.report.status == ActivityStatus::Terminated).cloned();
                ActivityReport { caused_by, pipes, blocks_in, bytes_in, ..node.report.clone() }
            });
        (reports.collect(), state.termination.as_ref().map(|termination| termination.failure.clone()))
    }
}

/// What one conversion made of one call by the writer.
pub(super) struct Delivery {
    pub(super) batches: Vec<Arc<Batch>>,
    /// The reader's failure, once it has read the batches.
    pub(super) failure: Option<Failure>,
    pub(super) finishes: bool,
    /// Blocks and bytes, for the writer's tally.
    pub(super) written: (usize, usize),
    /// The bytes that the conversion held back before, and holds back now.
    pub(super) held: (usize, usize),
}

pub(super) fn misuse(what: &str) -> Failure {
    Failure::of(Code::PipeMisused, what)
}

impl State {
    fn check_terminated(&mut self, node: NodeId) -> Result<(), PipeError> {
        if self.termination.is_none() {
            return Ok(());
        }
        self.nodes[node].told_terminated = true;
        Err(PipeError::Terminated)
    }

    fn terminate(&mut self, cause: &str, failure: Option<Failure>) {
        if self.termination.is_some() {
            return;
        }
        self.termination = Some(Termination {
            cause: cause.to_owned(),
            failure,
            interrupt_at: Instant::now() + limits::GRACE,
        });
        for node in &mut self.nodes {
            node.wait = Wait::Nothing;
            self.woken.extend(node.waker.take().into_iter().chain(node.watcher.take()));
        }
    }

    fn close(&mut self, layout: &Layout, id: PipeId) {
        let pipe = &mut self.pipes[id];
        pipe.closed = true;
        pipe.queue.clear();
        self.charge.shrink(std::mem::take(&mut pipe.weight));
        self.wake_writer(layout, id);
    }

    pub(super) fn wake_writer(&mut self, layout: &Layout, pipe: PipeId) {
        let writer = layout.writer(pipe);
        if matches!(self.nodes[writer].wait, Wait::Write(output) if output == layout.pipes[pipe].output) {
            self.wake(writer);
        }
    }

    fn wake_reader(&mut self, layout: &Layout, pipe: PipeId) {
        let reader = layout.pipes[pipe].reader;
        if self.nodes[reader].wait.pipes_to_read().contains(&pipe) {
            self.wake(reader);
        }
    }

    fn wake(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        node.wait = Wait::Nothing;
        self.woken.extend(node.waker.take());
    }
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
