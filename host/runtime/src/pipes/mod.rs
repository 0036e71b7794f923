//! The pipes of one pipeline: bounded queues of packed batches, and who waits on which.
//!
//! A [`Layout`] says which output feeds which input. It is worked out once, and all runs of the
//! pipeline share it. Each run has a [`PipeSet`], which holds the queues.
//!
//! Blocks travel in [batches](Batch). A [`PipeWriter`] checks a batch where it lies, waits for room,
//! converts it once for each kind of reader, and queues the result. Readers of the same kind share
//! the queued batch. The host therefore allocates and locks for a batch, and never for a block.
//!
//! | Module | Job |
//! |---|---|
//! | `layout` | The fixed shape of a pipeline |
//! | `batch`, `packer` | The format of a batch, and building new ones |
//! | `writer` | The writing end of an output |
//! | `convert`, `lines`, `json`, `position` | Turning one content into another |
//! | `pipe_set`, `state`, `outcome` | The queues, waiting, termination, and the figures for the report |
//! | `stall` | Freeing activities that wait on one another |

mod batch;
mod convert;
mod json;
mod layout;
mod lines;
mod outcome;
mod packer;
mod pipe_set;
mod position;
mod stall;
mod state;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use batch::{Batch, BatchView, Mark, Marker};
pub(crate) use layout::{Layout, NodeId, OutputId, PipeId};
pub(crate) use packer::Packer;
pub(crate) use pipe_set::{Ending, PipeError, PipeSet};
pub(crate) use writer::PipeWriter;
