//! The pipes of one pipeline: bounded queues of packed batches, and who waits on which.
//!
//! A writer's [`PipeWriter`] checks a batch, converts it once for each kind of reader, and queues it
//! in the [`PipeSet`]. Readers share the queued batch, so the host never touches a block by itself.

mod batch;
mod convert;
mod json;
mod layout;
mod pipe_set;
mod stall;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use batch::{Batch, BatchView, Mark, Marker, Packer};
pub(crate) use layout::{Layout, NodeId, OutputId, PipeId};
pub(crate) use pipe_set::{Ending, PipeError, PipeSet};
pub(crate) use writer::PipeWriter;
