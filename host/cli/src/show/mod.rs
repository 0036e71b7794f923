//! All that is shown to a person. Text from guests passes through `printable` on its way here.

pub mod agent;
pub mod component;
pub mod failure;
pub mod graph;
pub mod history;
mod screen;
pub mod steps;
pub mod summary;
pub mod table;
pub mod tenants;

pub use screen::{Screen, log_line};
