//! One module for each command.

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
