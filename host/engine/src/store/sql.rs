//! What statements on the store are written with, for a crate that keeps tables of its own in it.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::Digest;

/// The time as the store keeps it: milliseconds since 1970.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The time that [`now`] gave.
pub fn timestamp(milliseconds: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// Short forms of the statements that are used most, all prepared once.
pub trait Queries {
    /// Runs a statement, and says how many rows it changed.
    fn run(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<usize>;

    /// Every row of a query.
    fn all<T: Columns>(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Vec<T>>;

    /// The first row of a query.
    fn first<T: Columns>(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Option<T>> {
        Ok(self.all(sql, parameters)?.into_iter().next())
    }
}

/// A tuple of the types of a row's columns.
pub trait Columns: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error> {}

impl<T: for<'r> TryFrom<&'r rusqlite::Row<'r>, Error = rusqlite::Error>> Columns for T {}

impl Queries for Connection {
    fn run(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<usize> {
        self.prepare_cached(sql)?.execute(parameters)
    }

    fn all<T: Columns>(&self, sql: &str, parameters: impl rusqlite::Params) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(parameters, |row| T::try_from(row))?.collect()
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(parameter)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Stores bytes under their digest, unless they are there already.
pub fn put_blob(db: &Connection, digest: Digest, bytes: &[u8]) -> rusqlite::Result<()> {
    if db.first::<(i64,)>("SELECT 1 FROM blobs WHERE digest = ?", [digest.to_string()])?.is_none() {
        db.run("INSERT INTO blobs VALUES (?, ?)", params![digest.to_string(), bytes])?;
    }
    Ok(())
}
