//! SQLite, and the connection to it.
//!
//! SQLite blocks, so each piece of work goes to a thread that may block. The activity is stopped by being
//! dropped, which that thread would not notice. So the connection has a progress handler, which
//! interrupts the statement once the [`Sqlite`] is gone. The same handler makes the thread wait whenever
//! its tenant has had its turn on the processors.

mod confine;
mod error;
mod load;
mod query;
mod value;

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, Statement};
use serde_json::Value;
use sluicegate_runtime::native::Context;
use sluicegate_workflow::{Code, Failure};
use tokio_util::sync::{CancellationToken, DropGuard};

pub(super) use self::confine::required_grants;
use self::confine::{Author, Authorizer};
use self::error::to_failure;
use self::value::{DeclaredType, to_sqlite};
use super::database::Access;
use super::too_few_params;
use crate::invalid_config;

/// How many of SQLite's instructions run between two calls of the progress handler.
const PROGRESS_INTERVAL: i32 = 1000;

pub(super) struct Sqlite {
    connection: Arc<Mutex<Connection>>,
    authorizer: Authorizer,
    /// Dropping it interrupts the statement at hand. Closing the connection then rolls back.
    _interrupt: DropGuard,
}

impl Sqlite {
    pub(super) fn open(path: &Path, access: Access, context: &Context) -> Result<Self, Failure> {
        let (mut connection, authorizer) = confine::open(path, access, context)?;

        let interrupt = CancellationToken::new();
        let interrupted = interrupt.clone();
        let mut wait_for_turn = context.pacer();
        let should_interrupt = move || {
            wait_for_turn();
            interrupted.is_cancelled()
        };
        connection.progress_handler(PROGRESS_INTERVAL, Some(should_interrupt)).map_err(to_failure)?;

        // Otherwise a mistyped name in double quotes is taken for a string.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(to_failure)?;
        Ok(Self {
            connection: Arc::new(Mutex::new(connection)),
            authorizer,
            _interrupt: interrupt.drop_guard(),
        })
    }

    /// Does `work` on a thread that may block. `author` decides what its statements are allowed.
    async fn with_connection<T: Send + 'static>(
        &self,
        author: Author,
        work: impl FnOnce(&Connection) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.authorizer.expect(author);
        let connection = self.connection.clone();
        let joined = tokio::task::spawn_blocking(move || work(&connection.lock())).await;
        joined.map_err(|error| Failure::of(Code::InternalError, "SQLite's thread failed").because(&error))?
    }
}

/// Prepares one statement, and binds the `params` that it refers to.
fn prepare<'a>(connection: &'a Connection, sql: &str, params: &[Value]) -> Result<Statement<'a>, Failure> {
    let mut statement = connection.prepare(sql).map_err(to_failure)?;
    for index in 1..=statement.parameter_count() {
        // To SQLite `$2` is only a name, and its index is given by where it first stands.
        let written_number = statement.parameter_name(index).and_then(|name| name[1..].parse::<usize>().ok());
        let number = written_number.unwrap_or(index);
        let Some(param) = number.checked_sub(1).and_then(|position| params.get(position)) else {
            return Err(too_few_params(number, params.len()));
        };
        let value = to_sqlite(&param.to_string(), &DeclaredType::parse("")).map_err(invalid_config)?;
        statement.raw_bind_parameter(index, value).map_err(to_failure)?;
    }
    Ok(statement)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parameters_go_by_their_numbers_and_not_by_their_order() {
        let connection = Connection::open_in_memory().unwrap();
        let params = [json!("a"), json!("b")];
        let mut statement = prepare(&connection, "SELECT $2 || $1 || $2", &params).unwrap();
        assert_eq!(statement.raw_query().next().unwrap().unwrap().get::<_, String>(0).unwrap(), "bab");

        let refusal = prepare(&connection, "SELECT $3", &params).unwrap_err();
        assert_eq!(refusal.message, "the statement takes 3 `params`, and there are 2");
    }
}
