//! Runs plans across machines on Temporal.
//!
//! One Temporal workflow feeds the plan reducer, and one Temporal activity runs a pipeline on a
//! [worker](Cluster::work). What is too large for Temporal, and the lasting record of each run, is
//! in a [`Bucket`]. A [`Cluster`] submits runs, and mirrors them into an ordinary store to be read.

mod bucket;
mod cluster;
mod codec;
mod follow;
mod messages;
mod plan;
mod records;
#[cfg(test)]
mod replay_tests;
mod worker;

pub use bucket::Bucket;
pub use cluster::{Address, Cluster};
pub use worker::WorkerSettings;
