//! What the statements of this crate are written with.

use std::error::Error;
use std::str::FromStr;

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Short forms of the usual ways to run a statement. Each statement is prepared once for a connection.
pub(crate) trait Queries {
    /// Runs a statement, and says how many rows it changed.
    fn run(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<usize>;

    /// Every row of a query, each as a tuple of its columns.
    fn rows<T: Columns>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Vec<T>>;

    /// The first row of a query, if it has one.
    fn row<T: Columns>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Option<T>>;

    /// The first column of every row.
    fn column<T: FromSql>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Vec<T>>;

    /// The first column of a query that always has a row, such as a count.
    fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<T>;

    /// The first column of the first row, if there is a row.
    fn optional_value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Option<T>> {
        self.value(sql, parameters).optional()
    }

    /// Whether a query has any row.
    fn exists(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<bool>;
}

/// A type that a whole row converts to, such as a tuple of the types of its columns.
pub(crate) trait Columns: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error> {}

impl<T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>> Columns for T {}

impl Queries for Connection {
    fn run(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<usize> {
        self.prepare_cached(sql)?.execute(parameters)
    }

    fn rows<T: Columns>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(parameters, |row| T::try_from(row))?.collect()
    }

    fn row<T: Columns>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Option<T>> {
        self.prepare_cached(sql)?.query_row(parameters, |row| T::try_from(row)).optional()
    }

    fn column<T: FromSql>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<Vec<T>> {
        self.prepare_cached(sql)?.query_map(parameters, |row| row.get(0))?.collect()
    }

    fn value<T: FromSql>(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<T> {
        self.prepare_cached(sql)?.query_row(parameters, |row| row.get(0))
    }

    fn exists(&self, sql: &str, parameters: impl Params) -> rusqlite::Result<bool> {
        self.prepare_cached(sql)?.exists(parameters)
    }
}

/// A column that holds JSON.
pub(crate) struct Json<T>(pub(crate) T);

impl<T> Json<T> {
    pub(crate) fn into_inner(self) -> T {
        self.0
    }
}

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

/// A column that holds a value as its text, such as a digest.
pub(crate) struct Parsed<T>(pub(crate) T);

impl<T: FromStr<Err: Error + Send + Sync + 'static>> FromSql for Parsed<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map(Self).map_err(FromSqlError::other)
    }
}
