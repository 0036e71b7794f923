//! All that is shown to a person.
//!
//! Most modules here are pure: they turn a report, a failure or a status into text. [`Screen`] puts
//! text on standard error, and [`crate::stdio`] puts it on standard output.
//!
//! Text that a guest, a feed or a file supplied could hold escape sequences, so it goes through
//! `printable` or [`table::cell`] before it is shown. Colours are chosen for standard error. Print
//! coloured text to standard output with [`crate::stdio::print_styled`], which takes them out if need be.

pub mod agent;
pub mod component;
pub mod failure;
mod format;
pub mod graph;
pub mod history;
mod screen;
pub mod steps;
pub mod summary;
pub mod table;
pub mod tenants;

pub use screen::{Screen, Verbosity};
