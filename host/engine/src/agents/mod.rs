//! Change-log agents: following an Atom feed, and handing each change in it to a consumer.
//!
//! A feed lists its newest changes first, and they have to be delivered oldest first. So the daemon works
//! in two phases. It *walks* the feed from its newest page back to what it knows, and puts what is new in
//! a queue on disk (`walk.rs`). Then it *delivers* that queue in order (`deliver.rs`), before it walks again.
//! A change that fails for now is parked on disk, and is resubmitted after a later walk (`daemon.rs`).
//!
//! Every change is delivered at least once, and none after a newer change of the same entry. A clean stop
//! repeats nothing. A crash repeats at most the changes since the last commit, and loses none.

mod atom;
mod consumer;
mod daemon;
mod deliver;
mod fetch;
mod loops;
mod standing;
mod walk;

pub use daemon::AgentOptions;
