//! Recorded runs, up to the point at which a [driver](crate::driver) takes over.
//!
//! Starting a run checks every step, and then *freezes* the plan: the workflow's text, its components, the
//! variables and the input are all committed to the store, so that no file matters afterwards. A restart
//! reads those back, with the record of each step. Both end in a [`Recorded`], which holds the run's lock.

mod check;
mod handle;
mod recorded;
mod restart;
mod start;
#[cfg(test)]
mod tests;

pub(crate) use check::check_secrets;
pub use handle::RunHandle;
pub use recorded::Recorded;
pub use restart::RestartOptions;
pub use start::Submission;
