//! Runs plans across machines on Temporal.
//!
//! Three kinds of process take part, and they share only Temporal and a [`Bucket`], which the manual
//! calls the shared store. The command line or a server submits a run, and copies its progress into an
//! ordinary store, where it is read like any other run. Temporal keeps the run's history, and hands out
//! its work. [Workers](Cluster::work) execute the one Temporal workflow, which feeds the plan reducer,
//! and the one Temporal activity that runs a step's pipeline.
//!
//! | Module | What it is for |
//! |---|---|
//! | `cluster`, `bucket` | The connections to Temporal and to the shared store |
//! | `driver` | Submitting a recorded run, and following it into its record |
//! | `workflow` | The Temporal workflow, which has to be deterministic |
//! | `worker` | The Temporal activities, and what a worker allows them |
//! | `journal` | Where the updates of a run are, and how they are read |
//! | `local_runs`, `publish` | What the command line does with runs and pipelines from any machine |
//! | `messages`, `attempt_start`, `layout`, `offload` | The formats of payloads and of the shared store |
//!
//! Runs outlive upgrades, and workers of two releases may serve one task queue. All that is serialised
//! is therefore a released format: payloads, the names of the workflow and of its activities, signal and
//! query, and the paths and JSON of the shared store. The tests check these against what a release
//! wrote, which is in `testdata`.

mod attempt_start;
mod bucket;
mod cluster;
mod driver;
mod journal;
mod layout;
mod local_runs;
mod messages;
mod offload;
mod publish;
#[cfg(test)]
mod testing;
mod worker;
mod workflow;

pub use bucket::Bucket;
pub use cluster::{Address, Cluster};
pub use local_runs::Purpose;
pub use worker::WorkerSettings;
