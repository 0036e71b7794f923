//! One guest in one fresh store: what it can reach, what it may consume, and how it is stopped.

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
mod supervise;
mod ticker;

pub(crate) use guest::{Guest, Sandbox};
pub(crate) use pipes::GuestPipes;
pub(crate) use state::{ActivitySettings, ActivityState, RunState};
pub(crate) use supervise::Abort;
