//! The SQLite store: every table, query and migration, behind typed methods.
//!
//! A store is a folder with one SQLite file and a few lock files. Any number of processes may use it
//! at once. A [`Store`] is a cheap handle on it, which sees the rows of one [`Owner`] and no others.
//!
//! Its own methods are those that a person or an embedder needs: lists of runs, reports, logs, and the
//! state of agents. What writes is a view that is made from a handle:
//!
//! | View | Holds |
//! |---|---|
//! | [`runs::Runs`], [`runs::RunRecord`] | Recorded runs, with their steps, attempts, logs and inputs |
//! | [`agents::Ledger`] | An agent's position, its queue, and the entries that it set aside |
//! | [`hosting`] | Tenants, tokens, uploaded components, definitions and secrets |
//! | [`Blobs`] | Components and workflow files, each stored once under its digest |
//!
//! A read sees one consistent state. A write answers only when it is on disk, and happens whole or not
//! at all; `writer.rs` says how writes share commits. The tables are in `schema.sql`, and `schema.rs`
//! says how to change them.

pub mod agents;
mod blobs;
mod error;
pub mod hosting;
mod lock;
mod owner;
pub mod runs;
mod schema;
mod sql;
mod store;
#[cfg(test)]
mod testing;
pub mod time;
mod writer;

pub use blobs::Blobs;
pub use error::QueryError;
pub use lock::{Lock, LockName};
pub use owner::Owner;
pub use store::Store;
