//! One guest in one fresh store: what it can reach, what it may consume, and how it is stopped.
//!
//! A runtime has one [`Sandbox`], which holds wasmtime's engine and linker. Each activity gets a store
//! from it, whose data is a [`Guest`]. The store owns everything that the guest has opened, so dropping
//! it is the whole teardown. What outlives the store is in an [`ActivityState`].
//!
//! A guest meets two kinds of error. Something that is not granted is *denied*: the call fails in
//! WASI's usual way, the denial is logged, and the guest goes on. Going past a limit *traps*, with a
//! [`Failure`](crate::Failure) that becomes the activity's error. Two limits are gentler: a request
//! beyond those that may be open is denied, and log lines beyond the limit are dropped.
//!
//! | Module | Job |
//! |---|---|
//! | `engine`, `guest`, `bindings` | Setting up wasmtime, the linker and a store |
//! | `pipes`, `context` | The contract's own interfaces |
//! | `files`, `disk`, `http`, `stdio`, `logs` | WASI, within the grants |
//! | `limiter`, `supervise`, `ticker` | The limits on memory and on time |
//! | `state`, `failure` | What the host knows of an activity, and how it failed |

pub(crate) mod bindings;
mod context;
mod disk;
pub(crate) mod engine;
mod failure;
mod files;
mod guest;
mod http;
mod limiter;
mod logs;
mod pipes;
mod state;
mod stdio;
mod supervise;
mod ticker;

pub(crate) use guest::{Guest, Sandbox};
pub(crate) use pipes::GuestPipes;
pub(crate) use state::{ActivitySettings, ActivityState, Attempt, RunState};
pub(crate) use supervise::Abort;
