//! Recorded runs: starting one, restarting one, and driving it to its end.

mod begin;
mod driver;
mod frozen;
mod handle;
mod recorded;
mod restart;
mod task;
mod update;

pub use begin::Submission;
pub use frozen::Frozen;
pub use handle::RunHandle;
pub use recorded::Recorded;
pub use restart::RestartOptions;
pub use task::{Task, Workplace};
pub use update::{Ended, StepRow, Update};
