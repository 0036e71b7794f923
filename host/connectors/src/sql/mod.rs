//! The connectors `sql-query` and `sql-load`.
//!
//! `query.rs` and `load/` are the two activities, and hold all that is the same for any database.
//! `postgres/` and `sqlite/` each have a connection, a way to stream the rows of a query, and an
//! implementation of [`load::Target`]. `database.rs` tells from a configuration which one is meant.

mod database;
mod load;
mod postgres;
mod query;
mod sqlite;
mod table;
#[cfg(test)]
mod testing;

use sluicegate_workflow::Failure;

pub use self::load::SqlLoad;
pub use self::query::SqlQuery;
use crate::invalid_config;

fn too_few_params(wanted: usize, given: usize) -> Failure {
    invalid_config(format!("the statement takes {wanted} `params`, and there are {given}"))
}
