//! What a load asks of a database.

use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::Failure;

use super::chunk::{BadRow, Chunk};
use super::ledger::Receipt;
use crate::sql::table::Table;

/// A connection that one load uses for one transaction. Dropping it before the commit rolls back.
pub(in crate::sql) trait Target {
    /// Begins the transaction. Given a key, it claims that in the ledger, or else returns the receipt of
    /// the load that already has.
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure>;

    /// Runs one statement, with as many of `params` as it takes.
    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure>;

    /// The table, without an upsert key. It has no columns if it does not exist.
    async fn describe(&mut self, table: &str) -> Result<Table, Failure>;

    /// Inserts the rows that the table takes, and returns the others. It may give up once it has found
    /// more than `max_bad_rows`, since the load then fails.
    async fn insert(&mut self, insertion: Insertion, max_bad_rows: usize) -> Result<Vec<BadRow>, Failure>;

    async fn commit(&mut self) -> Result<(), Failure>;
}

/// One group of a chunk's rows, with their table. It can be moved to another thread.
pub(in crate::sql) struct Insertion {
    pub(in crate::sql) table: Arc<Table>,
    pub(in crate::sql) chunk: Arc<Chunk>,
    pub(super) group: usize,
}

impl Insertion {
    /// Indexes into the chunk's rows.
    pub(in crate::sql) fn rows(&self) -> Range<usize> {
        self.chunk.groups[self.group].rows.clone()
    }

    /// The columns to name in the statement, as indexes into the table's.
    pub(in crate::sql) fn columns(&self) -> &[usize] {
        &self.chunk.groups[self.group].columns
    }
}
