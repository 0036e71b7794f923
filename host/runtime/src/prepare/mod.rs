//! From a workflow and its components to a pipeline that is checked and ready to run.

mod config;
mod pipeline;
mod program;
mod schema;
mod wiring;

pub(crate) use config::Config;
pub use pipeline::Pipeline;
pub(crate) use pipeline::Prepared;
pub use program::{Program, VariableLookup};
pub(crate) use schema::Schema;
pub(crate) use wiring::Wiring;
