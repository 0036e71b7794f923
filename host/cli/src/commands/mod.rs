//! One module for each command.

pub mod activities;
pub mod check;
pub mod inspect;
pub mod run;
