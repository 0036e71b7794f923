//! One module for each command, or for a family of them.
//!
//! Each has its arguments as a type that clap parses, and a function that carries the command out.

pub mod activities;
pub mod agent;
pub mod author;
pub mod check;
pub mod deploy;
pub mod inspect;
pub mod manual;
pub mod prune;
pub mod restart;
pub mod run;
pub mod runs;
pub mod schema;
pub mod serve;
pub mod stop;
pub mod tenant;
pub mod worker;
