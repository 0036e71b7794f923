//! The pipes of one pipeline: bounded queues of packed batches, and who waits on which.
//!
//! A writer's [`Outlet`] checks a batch, converts it once for each kind of reader, and queues it
//! in the [`Hub`]. Readers share the queued batch, so the host never touches a block by itself.

mod batch;
mod hub;
mod intake;
mod json;
mod layout;
mod outlet;
mod stall;
#[cfg(test)]
mod tests;

pub(crate) use batch::{Batch, Mark, Marker, Packer, View};
pub(crate) use hub::{Ending, Hub, PipeError};
pub(crate) use layout::{Layout, NodeId, OutputId, PipeId};
pub(crate) use outlet::Outlet;
