//! One guest in one fresh store: what it can reach, what it may consume, and how it is stopped.

pub(crate) mod bindings;
mod console;
mod context;
mod disk;
pub(crate) mod engine;
mod files;
mod guest;
mod http;
mod limiter;
mod pipes;
mod scope;
mod supervise;
mod ticker;
mod verdict;

pub(crate) use guest::{Guest, Sandbox};
pub(crate) use pipes::Ends;
pub(crate) use scope::{Allowance, Scope, Setting};
pub(crate) use supervise::Halt;
