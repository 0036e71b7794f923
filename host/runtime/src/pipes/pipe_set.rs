//! The queues of one run and the state of its nodes, under one lock.
//!
//! # Flow
//!
//! Each pipe is a queue of batches with a capacity. A writer waits until every pipe of its output has
//! room, and then queues a whole batch, however large. A stream ends in one of two ways: its writer
//! *finishes* it, which tells the reader that it has everything, or its reader *closes* it.
//!
//! # Termination
//!
//! The first failure, stop or timeout terminates the run, and is kept as its root cause. From then on
//! every call on a pipe is answered with `terminated`, so no reader takes a stream that was cut off
//! for a complete one. A node has [`GRACE`](crate::limits::GRACE) to clean up and return.
//!
//! A node that has seen `terminated` is reported as terminated, whatever it does next. A node that
//! fails before it has seen that is reported as failed, even if its failure was not the first.
//!
//! # The lock
//!
//! The lock is taken for a batch, and never for a block. Having only one makes "the first failure"
//! and "had it seen `terminated` yet" exact, and lets a stall be seen the moment that it forms.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use parking_lot::Mutex;
use sluicegate_workflow::{Code, Failure};

use super::outcome::Outcome;
use super::state::{Queued, State, Wait};
use super::{Batch, Layout, NodeId, OutputId, PipeId, stall};
use crate::ActivityStatus;
use crate::budget::Reservation;

/// Why a call on a pipe did not succeed.
#[derive(Debug, PartialEq)]
pub(crate) enum PipeError {
    /// Nothing reads the output any more.
    Closed,
    /// The caller has failed with this, whatever it does next.
    Io(Failure),
    /// The run is ending.
    Terminated,
}

/// How a node's own work came to an end.
pub(crate) enum Ending {
    Returned,
    Failed(Failure),
    /// It says that it was terminated, or was interrupted after its grace period.
    Terminated,
}

/// What one conversion made of one call by the writer.
pub(super) struct Converted {
    pub(super) batches: Vec<Arc<Batch>>,
    /// The reader's failure, once it has read the batches.
    pub(super) failure: Option<Failure>,
    /// Whether the stream is complete after this.
    pub(super) is_last: bool,
    pub(super) written: Written,
    /// The bytes of an unfinished line or value that the conversion held before this call.
    pub(super) held_before: usize,
    pub(super) held_after: usize,
}

/// What to add to the writer's figures in the report.
#[derive(Default)]
pub(super) struct Written {
    pub(super) blocks: usize,
    pub(super) bytes: usize,
}

/// The next batch, or `None` once the stream is complete.
type ReadResult = Result<Option<Arc<Batch>>, PipeError>;

pub(crate) struct PipeSet {
    pub(crate) layout: Arc<Layout>,
    state: Mutex<State>,
}

impl PipeSet {
    /// Empty pipes, whose contents will be counted against `memory`.
    pub(crate) fn new(layout: Arc<Layout>, memory: Reservation) -> Self {
        let state = State::new(&layout, memory);
        Self { layout, state: Mutex::new(state) }
    }

    /// Makes a change under the lock, and then wakes the tasks that it concerns.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let to_wake = mem::take(&mut state.to_wake);
        drop(state);
        for waker in to_wake {
            waker.wake();
        }
        result
    }

    /// Waits until `attempt` is ready. `wait` says what the node is waiting for meanwhile.
    async fn wait_until<T>(
        &self,
        node: NodeId,
        wait: impl Fn() -> Wait,
        mut attempt: impl FnMut(&mut State) -> Poll<Result<T, PipeError>>,
    ) -> Result<T, PipeError> {
        poll_fn(|cx| {
            self.update(|state| {
                if let Poll::Ready(answer) = attempt(state) {
                    state.nodes[node].wait = Wait::Nothing;
                    return Poll::Ready(answer);
                }
                state.nodes[node].wait = wait();
                state.nodes[node].waker = Some(cx.waker().clone());
                // A stall can only form at the moment that a node begins to wait.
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
}

// Reading.
impl PipeSet {
    /// The next batch, or `None` once the stream is complete.
    pub(crate) async fn read(&self, pipe: PipeId) -> ReadResult {
        let node = self.layout.pipes[pipe].reader;
        let attempt = |state: &mut State| {
            state.check_terminated(node)?;
            self.dequeue(state, pipe)
        };
        self.wait_until(node, || Wait::Read(pipe), attempt).await
    }

    /// As [`read`](Self::read), but what was written before a termination is still handed over.
    pub(crate) async fn drain(&self, pipe: PipeId) -> ReadResult {
        let node = self.layout.pipes[pipe].reader;
        let attempt = |state: &mut State| {
            let next = self.dequeue(state, pipe);
            if next.is_pending() {
                state.check_terminated(node)?;
            }
            next
        };
        self.wait_until(node, || Wait::Read(pipe), attempt).await
    }

    fn dequeue(&self, state: &mut State, id: PipeId) -> Poll<ReadResult> {
        let reader = self.layout.pipes[id].reader;
        let pipe = &mut state.pipes[id];
        let batch = match pipe.queue.pop_front().map(|queued| queued.item) {
            Some(Ok(batch)) => batch,
            Some(Err(failure)) => return Poll::Ready(Err(state.fail(&self.layout, reader, failure))),
            None if pipe.closed => {
                let failure = Failure::of(Code::PipeMisused, "it read a pipe that it had closed");
                return Poll::Ready(Err(state.fail(&self.layout, reader, failure)));
            }
            None if pipe.finished => return Poll::Ready(Ok(None)),
            None => return Poll::Pending,
        };
        let weight = batch.view().weight();
        pipe.weight -= weight;
        pipe.blocks_read += batch.ends.len() as u64;
        pipe.bytes_read += batch.data.len() as u64;
        // Leaving the writer asleep until the pipe is half empty saves switches between tasks. Where
        // a stall is possible, that wait could become one, so any room at all wakes it.
        if pipe.weight <= pipe.capacity / 2 || (self.layout.can_stall && !pipe.is_full()) {
            state.wake_writer(&self.layout, id);
        }
        state.memory.shrink(weight);
        Poll::Ready(Ok(Some(batch)))
    }

    /// The index in `pipes` of one that can be read without waiting. A pipe that has ended comes
    /// first, and then the one whose next batch arrived earliest.
    pub(crate) async fn select(&self, node: NodeId, pipes: &[PipeId]) -> Result<usize, PipeError> {
        if pipes.is_empty() {
            let failure = Failure::of(Code::PipeMisused, "it called `select` with no readers");
            return Err(self.fail(node, failure));
        }
        let attempt = |state: &mut State| {
            state.check_terminated(node)?;
            let pipe_at = |index: usize| &state.pipes[pipes[index]];
            let earliest = (0..pipes.len())
                .filter(|index| pipe_at(*index).is_readable())
                .min_by_key(|index| pipe_at(*index).queue.front().map(|queued| queued.arrival));
            match earliest {
                Some(index) => Poll::Ready(Ok(index)),
                None => Poll::Pending,
            }
        };
        self.wait_until(node, || Wait::Select(pipes.to_vec()), attempt).await
    }

    /// Whether a read would be answered at once.
    pub(crate) fn is_readable(&self, pipe: PipeId) -> bool {
        self.state.lock().pipes[pipe].is_readable()
    }

    /// Says that the reader wants no more.
    pub(crate) fn close(&self, pipe: PipeId) {
        self.update(|state| state.close(&self.layout, pipe));
    }
}

// Writing, which is done through a `PipeWriter`.
impl PipeSet {
    /// Waits until every pipe of the output that is still read has room.
    pub(super) async fn wait_for_room(&self, output: OutputId) -> Result<(), PipeError> {
        let node = self.layout.outputs[output].node;
        let pipes = &self.layout.outputs[output].pipes;
        let attempt = |state: &mut State| {
            state.check_terminated(node)?;
            if state.are_all_closed(pipes) {
                state.nodes[node].saw_closed = true;
                Poll::Ready(Err(PipeError::Closed))
            } else if pipes.iter().any(|pipe| state.pipes[*pipe].is_full()) {
                Poll::Pending
            } else {
                Poll::Ready(Ok(()))
            }
        };
        self.wait_until(node, || Wait::Write(output), attempt).await
    }

    /// Queues what one conversion made of a batch, on each of the pipes that share it.
    pub(super) fn deliver(&self, pipes: &[PipeId], delivery: Converted) -> Result<(), PipeError> {
        self.update(|state| {
            let writer = self.layout.writer(pipes[0]);
            let report = &mut state.nodes[writer].report;
            report.blocks_out += delivery.written.blocks as u64;
            report.bytes_out += delivery.written.bytes as u64;

            let weight: usize = delivery.batches.iter().map(|batch| batch.view().weight()).sum();
            let open_pipes = pipes.iter().filter(|pipe| !state.pipes[**pipe].closed).count();
            if let Err(exhausted) = state.memory.grow(weight * open_pipes + delivery.held_after) {
                return Err(state.fail(&self.layout, writer, exhausted));
            }
            state.memory.shrink(delivery.held_before);

            for &id in pipes {
                let pipe = &mut state.pipes[id];
                if pipe.closed {
                    continue;
                }
                state.arrivals += 1;
                let arrival = state.arrivals;
                let batches = delivery.batches.iter();
                pipe.queue.extend(batches.map(|batch| Queued { arrival, item: Ok(batch.clone()) }));
                if let Some(failure) = &delivery.failure {
                    pipe.queue.push_back(Queued { arrival, item: Err(failure.clone()) });
                }
                pipe.weight += weight;
                pipe.finished = delivery.is_last;
                if pipe.is_readable() {
                    state.wake_reader(&self.layout, id);
                }
            }
            Ok(())
        })
    }

    /// Whether its writer's return completes an output that it has not finished.
    ///
    /// A writer that has seen `closed` on another output may have returned because of that. If this
    /// output is still read, the writer fails, since the stream may lack its end.
    pub(super) fn may_complete(&self, output: OutputId) -> Result<bool, PipeError> {
        let output = &self.layout.outputs[output];
        self.update(|state| {
            if state.termination.is_some() || state.are_all_closed(&output.pipes) {
                return Ok(false);
            }
            if !state.nodes[output.node].saw_closed {
                return Ok(true);
            }
            let message =
                format!("it returned after another output was closed, without finishing `{}`", output.port);
            Err(state.fail(&self.layout, output.node, Failure::of(Code::OutputCutShort, message)))
        })
    }
}

// Failing and ending.
impl PipeSet {
    pub(crate) fn is_terminated(&self) -> bool {
        self.state.lock().termination.is_some()
    }

    /// Fails with `Terminated` if the run is ending, and notes that the node has seen that.
    pub(super) fn check_terminated(&self, node: NodeId) -> Result<(), PipeError> {
        self.update(|state| state.check_terminated(node))
    }

    /// Records a failure of the node that is found while it is still running.
    pub(crate) fn fail(&self, node: NodeId, failure: Failure) -> PipeError {
        self.update(|state| state.fail(&self.layout, node, failure))
    }

    /// Fails the run for what was found in a pipe, even if its writer has returned since.
    pub(crate) fn fail_writer(&self, pipe: PipeId, failure: Failure) {
        let writer = self.layout.writer(pipe);
        self.update(|state| {
            let report = &mut state.nodes[writer].report;
            if report.status == ActivityStatus::Done {
                report.status = ActivityStatus::Running;
            }
            state.fail(&self.layout, writer, failure);
        });
    }

    /// Ends the run for a cause outside its activities, unless it is ending already.
    pub(crate) fn terminate(&self, cause: &str, failure: Option<Failure>) {
        self.update(|state| state.terminate(cause, failure));
    }

    /// When the node is to be interrupted, if the run is ending. If not, `waker` is woken when it is.
    pub(crate) fn interrupt_at(&self, node: NodeId, waker: &Waker) -> Option<Instant> {
        let mut state = self.state.lock();
        state.nodes[node].supervisor = Some(waker.clone());
        state.termination.as_ref().map(|termination| termination.interrupt_at)
    }

    /// Waits until the run is ending.
    pub(crate) async fn terminated(&self, node: NodeId) {
        poll_fn(|cx| match self.interrupt_at(node, cx.waker()) {
            Some(_) => Poll::Ready(()),
            None => Poll::Pending,
        })
        .await;
    }

    /// Records how a node ended, unless it has failed already.
    pub(crate) fn end(&self, id: NodeId, ending: Ending) {
        self.update(|state| {
            let is_run_ending = state.termination.is_some();
            let node = &mut state.nodes[id];
            node.wait = Wait::Nothing;
            node.waker = None;
            node.supervisor = None;
            if node.report.status != ActivityStatus::Running {
                return;
            }
            if node.saw_terminated {
                node.report.status = ActivityStatus::Terminated;
                return;
            }
            match ending {
                Ending::Terminated if is_run_ending => node.report.status = ActivityStatus::Terminated,
                Ending::Terminated => {
                    let message = "it returned `terminated`, but nothing had terminated it";
                    state.fail(&self.layout, id, Failure::of(Code::UnpromptedTermination, message));
                }
                Ending::Failed(failure) => {
                    state.fail(&self.layout, id, failure);
                }
                Ending::Returned => {
                    node.report.status = ActivityStatus::Done;
                    for &pipe in &self.layout.nodes[id].inputs {
                        state.close(&self.layout, pipe);
                    }
                }
            }
        });
    }

    /// What the pipes know of the run so far.
    pub(crate) fn outcome(&self) -> Outcome {
        Outcome::of(&self.layout, &self.state.lock())
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use sluicegate_workflow::Size;

    use super::*;
    use crate::budget::ResourcePool;
    use crate::pipes::PipeWriter;
    use crate::{Content, RunStatus, limits};

    const SOURCE: NodeId = 0;
    const SINK: NodeId = 1;

    /// A source with two outputs, which feed the pipes 0 and 1 of a sink.
    fn pipes_within(memory: &Arc<ResourcePool>) -> (Arc<PipeSet>, [PipeWriter; 2]) {
        let mut layout = Layout::new(["source", "sink"], 0);
        for port in ["first", "second"] {
            let output = layout.add_output(SOURCE, port, Content::Bytes);
            layout.add_pipe(output, SINK, port, Content::Bytes, usize::MAX);
        }
        let set = Arc::new(PipeSet::new(Arc::new(layout), memory.reservation()));
        let writers = [PipeWriter::new(&set, 0), PipeWriter::new(&set, 1)];
        (set, writers)
    }

    fn pipes() -> (Arc<PipeSet>, [PipeWriter; 2]) {
        pipes_within(&ResourcePool::memory(Size::mib(16)))
    }

    fn at_once<T>(call: impl Future<Output = T>) -> T {
        call.now_or_never().expect("it should not have to wait")
    }

    #[test]
    fn a_full_pipe_holds_its_writer_back_until_it_is_read() {
        let memory = ResourcePool::memory(Size::mib(16));
        let (set, [mut writer, _]) = pipes_within(&memory);
        at_once(writer.write_bytes(&vec![0; limits::PIPE])).unwrap();
        assert!(memory.used() >= limits::PIPE);
        assert!(writer.wait_for_room().now_or_never().is_none());

        at_once(set.read(0)).unwrap();
        assert_eq!(at_once(writer.wait_for_room()), Ok(()));
        assert_eq!(memory.used(), 0);
    }

    #[test]
    fn after_a_termination_only_drain_gets_what_was_written() {
        let (set, [mut writer, _]) = pipes();
        at_once(writer.write_bytes(b"early")).unwrap();
        set.terminate("stop", None);
        assert_eq!(at_once(set.read(0)).err(), Some(PipeError::Terminated));
        assert_eq!(at_once(set.drain(0)).unwrap().unwrap().data, b"early");
        assert_eq!(at_once(set.drain(0)).err(), Some(PipeError::Terminated));
        assert_eq!(set.outcome().status, RunStatus::Stopped);
    }

    #[test]
    fn a_failure_after_seeing_terminated_is_not_the_nodes_own() {
        let (set, _) = pipes();
        set.end(SOURCE, Ending::Failed(Failure::user("first", "")));
        assert!(at_once(set.read(0)).is_err());
        set.end(SINK, Ending::Failed(Failure::user("second", "")));

        let outcome = set.outcome();
        assert_eq!(outcome.error.unwrap().code.as_str(), "first");
        assert_eq!(outcome.activities[SINK].status, ActivityStatus::Terminated);
        assert_eq!(outcome.activities[SINK].caused_by.as_deref(), Some("source"));
    }

    #[test]
    fn select_favours_the_batch_that_arrived_first() {
        let (set, [mut first, mut second]) = pipes();
        at_once(second.write_bytes(b"a")).unwrap();
        at_once(first.write_bytes(b"b")).unwrap();
        assert_eq!(at_once(set.select(SINK, &[0, 1])), Ok(1));
    }

    #[test]
    fn returning_because_one_output_closed_does_not_complete_another() {
        let (set, mut writers) = pipes();
        set.close(0);
        assert_eq!(at_once(writers[0].write_bytes(b"a")), Err(PipeError::Closed));
        assert!(PipeWriter::finish_on_return(&mut writers).is_err());
        assert_eq!(set.outcome().error.unwrap().code, Code::OutputCutShort);
    }

    #[test]
    fn a_stall_that_no_buffer_may_relieve_fails_the_run() {
        let (set, [mut first, _]) = pipes();
        at_once(first.write_bytes(&vec![0; limits::PIPE])).unwrap();
        assert!(first.wait_for_room().now_or_never().is_none());
        assert!(!set.is_terminated());
        assert!(set.read(1).now_or_never().is_none());

        let error = set.outcome().error.unwrap();
        assert_eq!(error.code, Code::PipelineStalled);
        assert!(error.message.contains("source.first → sink.first"));
    }
}
