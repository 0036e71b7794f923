//! From a workflow and its components to a pipeline that is checked and ready to run.
//!
//! A [`Program`] is a workflow whose components are loaded. For one of its steps and the variables
//! that are known, a [`PreparedPipeline`] is made in two passes:
//!
//! 1. Each activity's `with` is filled in and checked against its schema (`config`, `schema`). The
//!    component is shown the result, and answers with its ports. Its grants are checked against the
//!    policy and against what it says that it needs (`needs`).
//! 2. The ports are joined by pipes (`links`, `wiring`).
//!
//! All that can be found wrong without running is found here, and the error gives its place in the
//! file. A run then has only its secrets to fill in. [`Pipeline`] is the public face of the result.

mod config;
mod links;
mod needs;
mod pipeline;
mod prepared;
mod program;
mod schema;
mod schema_size;
mod wiring;

pub(crate) use config::Config;
pub(crate) use needs::{failure_hints, unmet_need};
pub use pipeline::Pipeline;
pub(crate) use prepared::PreparedPipeline;
pub use program::{Program, VariableLookup, today};
pub(crate) use schema::Schema;
pub(crate) use wiring::Literal;
