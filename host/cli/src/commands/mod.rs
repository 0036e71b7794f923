//! One module for each command.

pub mod activities;
pub mod agent;
pub mod author;
pub mod check;
pub mod inspect;
pub mod prune;
pub mod restart;
pub mod run;
pub mod runs;
pub mod schema;
pub mod stop;
