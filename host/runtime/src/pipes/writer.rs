//! The writing end of an output: it checks each batch and converts it for the readers.
//!
//! A write has three steps: [`check`](PipeWriter::check), [`wait_for_room`](PipeWriter::wait_for_room)
//! and [`push`](PipeWriter::push). Only the last copies the batch, so a writer that waits holds none
//! of the host's memory.

use std::mem;
use std::sync::Arc;

use sluicegate_workflow::{Code, Failure, Size};

use super::convert::Converter;
use super::pipe_set::{Converted, Written};
use super::{BatchView, Marker, NodeId, OutputId, Packer, PipeError, PipeId, PipeSet};
use crate::limits;

pub(crate) struct PipeWriter {
    pipe_set: Arc<PipeSet>,
    output: OutputId,
    node: NodeId,
    groups: Vec<ReaderGroup>,
    /// How many lists are open.
    list_depth: usize,
    finished: bool,
}

impl PipeWriter {
    pub(crate) fn new(pipe_set: &Arc<PipeSet>, output: OutputId) -> Self {
        let layout = &pipe_set.layout;
        let source = &layout.outputs[output];
        let mut groups: Vec<ReaderGroup> = Vec::new();
        for &id in &source.pipes {
            let pipe = &layout.pipes[id];
            let alike = groups.iter_mut().find(|group| {
                let other = &layout.pipes[group.pipes[0]];
                other.content == pipe.content && other.max_block == pipe.max_block
            });
            match alike {
                Some(group) => group.pipes.push(id),
                None => {
                    let converter = Converter::new(source.content, pipe.content, pipe.max_block);
                    groups.push(ReaderGroup { pipes: vec![id], converter: Some(converter) });
                }
            }
        }
        Self { pipe_set: pipe_set.clone(), output, node: source.node, groups, list_depth: 0, finished: false }
    }

    /// Checks a batch from an activity. One that breaks the contract fails its writer.
    pub(crate) fn check(&mut self, batch: BatchView<'_>, max_batch: usize) -> Result<(), PipeError> {
        if batch.weight() > max_batch {
            let why = format!("it is larger than {}", Size::from(max_batch));
            return Err(self.refuse_batch(Code::BatchTooLarge, &why));
        }
        if let Err(why) = batch.check(self.pipe_set.layout.outputs[self.output].content) {
            return Err(self.refuse_batch(Code::InvalidBatch, why));
        }
        for mark in batch.marks {
            self.list_depth = match mark.marker {
                Marker::ListBegin => self.list_depth + 1,
                Marker::ListEnd => self.list_depth.saturating_sub(1),
            };
            if self.list_depth > limits::LIST_DEPTH {
                let why = format!("its lists nest more than {} deep", limits::LIST_DEPTH);
                return Err(self.refuse_batch(Code::InvalidBatch, &why));
            }
        }
        Ok(())
    }

    /// Waits until a batch may be pushed.
    pub(crate) async fn wait_for_room(&self) -> Result<(), PipeError> {
        if self.finished {
            let message = format!("it wrote to `{}` after finishing it", self.port());
            return Err(self.fail(Failure::of(Code::PipeMisused, message)));
        }
        self.pipe_set.wait_for_room(self.output).await
    }

    /// Queues a well-formed batch, whether or not there is room.
    pub(crate) fn push(&mut self, batch: BatchView<'_>) -> Result<(), PipeError> {
        let mut written = Written { blocks: batch.ends.len(), bytes: batch.data.len() };
        for group in &mut self.groups {
            let expected = batch.data.len() + batch.ends.len() + group.held().min(limits::PIPE);
            let mut delivery = group.convert(expected, |converter, out| converter.feed(batch, out));
            // The batch counts once in the writer's figures, however many groups read it.
            delivery.written = mem::take(&mut written);
            self.pipe_set.deliver(&group.pipes, delivery)?;
        }
        Ok(())
    }

    /// Waits for room, and writes bytes as one block.
    pub(crate) async fn write_bytes(&mut self, data: &[u8]) -> Result<(), PipeError> {
        self.wait_for_room().await?;
        self.push(BatchView { data, ends: &[data.len() as u32], marks: &[] })
    }

    /// Declares the stream complete.
    pub(crate) fn finish(&mut self) -> Result<(), PipeError> {
        self.pipe_set.check_terminated(self.node)?;
        self.complete()
    }

    /// Completes the streams of a node that has returned with success, where the rules allow it.
    pub(crate) fn finish_on_return(writers: &mut [Self]) -> Result<(), PipeError> {
        // All are asked first: a reader must not see the end of one if another is cut short.
        let mut to_complete = Vec::new();
        for writer in writers {
            if !writer.finished && writer.pipe_set.may_complete(writer.output)? {
                to_complete.push(writer);
            }
        }
        for writer in to_complete {
            writer.complete()?;
        }
        Ok(())
    }

    fn complete(&mut self) -> Result<(), PipeError> {
        self.finished = true;
        for group in &mut self.groups {
            let mut delivery = group.convert(0, Converter::end);
            delivery.is_last = true;
            self.pipe_set.deliver(&group.pipes, delivery)?;
        }
        Ok(())
    }

    fn port(&self) -> &str {
        &self.pipe_set.layout.outputs[self.output].port
    }

    fn refuse_batch(&self, code: Code, why: &str) -> PipeError {
        let message = format!("it wrote a batch to `{}` that cannot be taken: {why}", self.port());
        self.fail(Failure::of(code, message))
    }

    /// Fails the writer, unless the run is ending already.
    fn fail(&self, failure: Failure) -> PipeError {
        match self.pipe_set.check_terminated(self.node) {
            Ok(()) => self.pipe_set.fail(self.node, failure),
            Err(terminated) => terminated,
        }
    }
}

/// The pipes that take the same conversion, and so share its batches.
struct ReaderGroup {
    pipes: Vec<PipeId>,
    /// It is dropped once the stream has proved invalid for these readers.
    converter: Option<Converter>,
}

impl ReaderGroup {
    fn held(&self) -> usize {
        self.converter.as_ref().map_or(0, Converter::held)
    }

    /// Runs one step of the conversion, which should make about `expected` bytes.
    fn convert(
        &mut self,
        expected: usize,
        step: impl FnOnce(&mut Converter, &mut Packer) -> Result<(), Failure>,
    ) -> Converted {
        let held_before = self.held();
        let mut packer = Packer::expecting(expected);
        let failure = match &mut self.converter {
            Some(converter) => step(converter, &mut packer).err(),
            None => None,
        };
        if failure.is_some() {
            self.converter = None;
        }
        Converted {
            batches: packer.into_batches(),
            failure,
            is_last: false,
            written: Written::default(),
            held_before,
            held_after: self.held(),
        }
    }
}
