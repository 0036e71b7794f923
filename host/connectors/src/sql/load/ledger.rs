//! The ledger, which makes a load take effect once however often its step is attempted.
//!
//! It is the table `sluicegate_loads` in the database that is being loaded. A load first claims its
//! idempotency key by inserting it there, and just before its commit adds a [`Receipt`] to that row. Both
//! happen in the transaction of the load, so the receipt exists exactly if the rows do.
//!
//! A later attempt has the same key, so its claim inserts nothing, and it finds the receipt. If the earlier
//! attempt is still committing, the database makes the claim wait for the outcome.
//!
//! These statements suit both PostgreSQL and SQLite.

/// What a load has output, so that a later attempt can output the same.
pub(in crate::sql) struct Receipt {
    pub(in crate::sql) row_count: i64,
    /// One line for each reject.
    pub(in crate::sql) rejects: String,
}

pub(in crate::sql) const CREATE: &str = "CREATE TABLE IF NOT EXISTS sluicegate_loads (load_key text PRIMARY KEY, \
    row_count bigint, rejects text, loaded_at timestamp DEFAULT CURRENT_TIMESTAMP)";

pub(in crate::sql) const CLAIM_KEY: &str =
    "INSERT INTO sluicegate_loads (load_key) VALUES ($1) ON CONFLICT DO NOTHING";

/// The row that this attempt has just claimed has no count yet, and so is not found.
pub(in crate::sql) const FIND_RECEIPT: &str =
    "SELECT row_count, rejects FROM sluicegate_loads WHERE load_key = $1 AND row_count IS NOT NULL";

pub(super) const SAVE_RECEIPT: &str =
    "UPDATE sluicegate_loads SET row_count = $2, rejects = $3 WHERE load_key = $1";
