//! The writing end of an output: it checks each batch and converts it for the readers.

use std::sync::Arc;

use sluicegate_workflow::{Code, Failure, Size};

use super::hub::{Delivery, misuse};
use super::intake::Intake;
use super::{Hub, Marker, NodeId, OutputId, Packer, PipeError, PipeId, View};
use crate::{Content, limits};

pub(crate) struct Outlet {
    hub: Arc<Hub>,
    output: OutputId,
    node: NodeId,
    lanes: Vec<Lane>,
    depth: usize,
    finished: bool,
}

/// The pipes that take the same conversion, and so share its batches.
struct Lane {
    pipes: Vec<PipeId>,
    /// Gone once the stream has proved invalid for these readers.
    intake: Option<Intake>,
}

impl Outlet {
    pub(crate) fn new(hub: &Arc<Hub>, output: OutputId) -> Self {
        let (layout, mut lanes) = (&hub.layout, Vec::<Lane>::new());
        let spec = &layout.outputs[output];
        let takes = |pipe: PipeId| (layout.pipes[pipe].content, layout.pipes[pipe].max_block);
        for &pipe in &spec.pipes {
            let (content, max_block) = takes(pipe);
            match lanes.iter_mut().find(|lane| takes(lane.pipes[0]) == (content, max_block)) {
                Some(lane) => lane.pipes.push(pipe),
                None => lanes.push(Lane {
                    pipes: vec![pipe],
                    intake: Some(Intake::new(spec.content, content, max_block)),
                }),
            }
        }
        Self { hub: hub.clone(), output, node: spec.node, lanes, depth: 0, finished: false }
    }

    /// Checks a batch from a guest. One that breaks the contract fails its writer.
    pub(crate) fn check(&mut self, batch: View<'_>, max_batch: usize) -> Result<(), PipeError> {
        let spec = &self.hub.layout.outputs[self.output];
        let refuse = |code: Code, why: &str| {
            self.hub.tell(self.node)?;
            let message = format!("it wrote a batch to `{}` that cannot be taken: {why}", spec.port);
            Err(self.hub.fail(self.node, Failure::of(code, message)))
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
            self.hub.tell(self.node)?;
            let port = &self.hub.layout.outputs[self.output].port;
            return Err(self
                .hub
                .fail(self.node, misuse(&format!("it wrote to `{port}` after finishing it"))));
        }
        self.hub.room(self.output).await
    }

    /// Queues a well-formed batch, whether or not there is room.
    pub(crate) fn push(&mut self, batch: View<'_>) -> Result<(), PipeError> {
        let mut written = Some((batch.ends.len(), batch.data.len()));
        self.lanes.iter_mut().try_for_each(|lane| {
            let packer =
                Packer::expecting(batch.data.len() + batch.ends.len() + lane.held().min(limits::PIPE));
            lane.convert(&self.hub, packer, written.take(), false, |intake, packer| {
                intake.feed(batch, packer)
            })
        })
    }

    /// Waits for room, and writes bytes as one block.
    pub(crate) async fn write_bytes(&mut self, data: &[u8]) -> Result<(), PipeError> {
        self.room().await?;
        self.push(View { data, ends: &[data.len() as u32], marks: &[] })
    }

    /// Declares the stream complete.
    pub(crate) fn finish(&mut self) -> Result<(), PipeError> {
        self.hub.tell(self.node)?;
        self.complete()
    }

    /// Completes the streams of a node that has returned with success, where the rules allow it.
    pub(crate) fn finish_on_return(outlets: &mut [Self]) -> Result<(), PipeError> {
        // All are asked first: a reader must not see the end of one if another is cut short.
        let mut completing = Vec::new();
        for outlet in outlets.iter_mut().filter(|outlet| !outlet.finished) {
            if outlet.hub.may_complete(outlet.output)? {
                completing.push(outlet);
            }
        }
        completing.into_iter().try_for_each(Self::complete)
    }

    fn complete(&mut self) -> Result<(), PipeError> {
        self.finished = true;
        self.lanes
            .iter_mut()
            .try_for_each(|lane| lane.convert(&self.hub, Packer::default(), None, true, Intake::end))
    }
}

impl Lane {
    fn held(&self) -> usize {
        self.intake.as_ref().map_or(0, Intake::held)
    }

    fn convert(
        &mut self,
        hub: &Hub,
        mut packer: Packer,
        written: Option<(usize, usize)>,
        finishes: bool,
        convert: impl FnOnce(&mut Intake, &mut Packer) -> Result<(), Failure>,
    ) -> Result<(), PipeError> {
        let held_before = self.held();
        let failure = self.intake.as_mut().and_then(|intake| convert(intake, &mut packer).err());
        if failure.is_some() {
            self.intake = None;
        }
        let (batches, held) = (packer.into_batches(), (held_before, self.held()));
        hub.deliver(
            &self.pipes,
            Delivery { batches, failure, finishes, written: written.unwrap_or_default(), held },
        )
    }
}
