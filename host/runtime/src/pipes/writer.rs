//! The writing end of an output: it checks each batch and converts it for the readers.

use std::sync::Arc;

use sluicegate_workflow::{Code, Failure, Size};

use super::convert::Converter;
use super::pipe_set::{Delivery, misuse};
use super::{BatchView, Marker, NodeId, OutputId, Packer, PipeError, PipeId, PipeSet};
use crate::{Content, limits};

pub(crate) struct PipeWriter {
    pipe_set: Arc<PipeSet>,
    output: OutputId,
    node: NodeId,
    lanes: Vec<ReaderGroup>,
    depth: usize,
    finished: bool,
}

/// The pipes that take the same conversion, and so share its batches.
struct ReaderGroup {
    pipes: Vec<PipeId>,
    /// Gone once the stream has proved invalid for these readers.
    converter: Option<Converter>,
}

impl PipeWriter {
    pub(crate) fn new(pipe_set: &Arc<PipeSet>, output: OutputId) -> Self {
        let (layout, mut lanes) = (&pipe_set.layout, Vec::<ReaderGroup>::new());
        let spec = &layout.outputs[output];
        let takes = |pipe: PipeId| (layout.pipes[pipe].content, layout.pipes[pipe].max_block);
        for &pipe in &spec.pipes {
            let (content, max_block) = takes(pipe);
            match lanes.iter_mut().find(|lane| takes(lane.pipes[0]) == (content, max_block)) {
                Some(lane) => lane.pipes.push(pipe),
                None => lanes.push(ReaderGroup {
                    pipes: vec![pipe],
                    converter: Some(Converter::new(spec.content, content, max_block)),
                }),
            }
        }
        Self { pipe_set: pipe_set.clone(), output, node: spec.node, lanes, depth: 0, finished: false }
    }

    /// Checks a batch from a guest. One that breaks the contract fails its writer.
    pub(crate) fn check(&mut self, batch: BatchView<'_>, max_batch: usize) -> Result<(), PipeError> {
        let spec = &self.pipe_set.layout.outputs[self.output];
        let refuse = |code: Code, why: &str| {
            self.pipe_set.check_terminated(self.node)?;
            let message = format!("it wrote a batch to `{}` that cannot be taken: {why}", spec.port);
            Err(self.pipe_set.fail(self.node, Failure::of(code, message)))
        };
        if batch.weight() > max_batch {
            return refuse(Code::BatchTooLarge, &format!("it is larger than {}", Size::from(max_batch)));
        }
        batch.check(spec.content != Content::Bytes).or_else(|why| refuse(Code::InvalidBatch, why))?;
        for mark in batch.marks {
            self.depth =
                if mark.marker == Marker::ListBegin { self.depth + 1 } else { self.depth.saturating_sub(1) };
            if self.depth > limits::LIST_DEPTH {
                return refuse(
                    Code::InvalidBatch,
                    &format!("its lists nest more than {} deep", limits::LIST_DEPTH),
                );
            }
        }
        Ok(())
    }

    /// Waits until a batch may be pushed.
    pub(crate) async fn room(&self) -> Result<(), PipeError> {
        if self.finished {
            self.pipe_set.check_terminated(self.node)?;
            let port = &self.pipe_set.layout.outputs[self.output].port;
            return Err(self
                .pipe_set
                .fail(self.node, misuse(&format!("it wrote to `{port}` after finishing it"))));
        }
        self.pipe_set.room(self.output).await
    }

    /// Queues a well-formed batch, whether or not there is room.
    pub(crate) fn push(&mut self, batch: BatchView<'_>) -> Result<(), PipeError> {
        let mut written = Some((batch.ends.len(), batch.data.len()));
        self.lanes.iter_mut().try_for_each(|lane| {
            let packer =
                Packer::expecting(batch.data.len() + batch.ends.len() + lane.held().min(limits::PIPE));
            lane.convert(&self.pipe_set, packer, written.take(), false, |converter, packer| {
                converter.feed(batch, packer)
            })
        })
    }

    /// Waits for room, and writes bytes as one block.
    pub(crate) async fn write_bytes(&mut self, data: &[u8]) -> Result<(), PipeError> {
        self.room().await?;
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
        let mut completing = Vec::new();
        for writer in writers.iter_mut().filter(|writer| !writer.finished) {
            if writer.pipe_set.may_complete(writer.output)? {
                completing.push(writer);
            }
        }
        completing.into_iter().try_for_each(Self::complete)
    }

    fn complete(&mut self) -> Result<(), PipeError> {
        self.finished = true;
        self.lanes
            .iter_mut()
            .try_for_each(|lane| lane.convert(&self.pipe_set, Packer::default(), None, true, Converter::end))
    }
}

impl ReaderGroup {
    fn held(&self) -> usize {
        self.converter.as_ref().map_or(0, Converter::held)
    }

    fn convert(
        &mut self,
        pipe_set: &PipeSet,
        mut packer: Packer,
        written: Option<(usize, usize)>,
        finishes: bool,
        convert: impl FnOnce(&mut Converter, &mut Packer) -> Result<(), Failure>,
    ) -> Result<(), PipeError> {
        let held_before = self.held();
        let failure = self.converter.as_mut().and_then(|converter| convert(converter, &mut packer).err());
        if failure.is_some() {
            self.converter = None;
        }
        let (batches, held) = (packer.into_batches(), (held_before, self.held()));
        pipe_set.deliver(
            &self.pipes,
            Delivery { batches, failure, finishes, written: written.unwrap_or_default(), held },
        )
    }
}
