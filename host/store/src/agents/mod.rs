//! What agents keep: how far each has got in its feed, and the changes that it still has to deal with.
//!
//! A change that has been read from the feed is in the agent's *queue* until it has had its turn. One that
//! failed is then *set aside*: *parked* with a time at which it is due again, or failed for good. For each
//! id, the *latest* change that had its turn is kept, which is how repeats and stale changes are known.
//! These rows and the agent's [`Position`] change together, in one commit, so a crash loses nothing.

mod ledger;
mod records;
mod rows;
mod status;
#[cfg(test)]
mod tests;

pub use self::ledger::{DueChange, Ledger};
pub use self::records::{Change, Position, Validator, Version, Walk, WalkSoFar};
pub use self::rows::{AgentRows, Latest, QueueOrder, Setback};
pub use self::status::{AgentStatus, FailedEntry};
