//! Recorded runs: starting one, restarting one, and driving it to its end.

mod begin;
mod driver;
mod frozen;
mod handle;
mod restart;

pub use begin::Recorded;
pub(crate) use frozen::Frozen;
pub use handle::RunHandle;
pub use restart::RestartOptions;
