//! From a workflow and its components to a pipeline that is checked and ready to run.

mod config;
mod pipeline;
mod program;
mod schema;
mod wiring;

pub(crate) use config::Config;
pub use pipeline::Pipeline;
pub(crate) use pipeline::{PreparedPipeline, advice, unmet_need};
pub use program::{Program, VariableLookup, today};
pub(crate) use schema::Schema;
pub(crate) use wiring::Wiring;
