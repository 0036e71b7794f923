//! Loads into SQLite. Rows are inserted one at a time, so a bad row is known at once.

use rusqlite::types::Value as SqlValue;
use rusqlite::{Connection, OptionalExtension, params_from_iter};
use serde_json::Value;
use sluicegate_workflow::Failure;

use super::confine::Author;
use super::error::{is_about_a_row, to_failure};
use super::value::{DeclaredType, to_sqlite};
use super::{Sqlite, prepare};
use crate::sql::load::{BadRow, Insertion, Receipt, Target, ledger};
use crate::sql::table::{Column, Table, quote};

impl Target for Sqlite {
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure> {
        let key = key.map(str::to_owned);
        self.with_connection(Author::Connector, move |connection| {
            connection.execute_batch("BEGIN IMMEDIATE").map_err(to_failure)?;
            match key {
                Some(key) => claim(connection, &key).map_err(to_failure),
                None => Ok(None),
            }
        })
        .await
    }

    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure> {
        let sql = sql.to_owned();
        let params = params.to_vec();
        self.with_connection(Author::Workflow, move |connection| {
            // Unlike `execute`, taking the first row also suits a statement that returns some.
            prepare(connection, &sql, &params)?.raw_query().next().map_err(to_failure)?;
            Ok(())
        })
        .await
    }

    async fn describe(&mut self, table: &str) -> Result<Table, Failure> {
        let table = table.to_owned();
        self.with_connection(Author::Connector, move |connection| {
            describe(connection, &table).map_err(to_failure)
        })
        .await
    }

    async fn insert(&mut self, insertion: Insertion, _max_bad_rows: usize) -> Result<Vec<BadRow>, Failure> {
        // An insert runs the table's triggers, which the workflow may have written.
        self.with_connection(Author::Workflow, move |connection| insert(connection, &insertion)).await
    }

    async fn commit(&mut self) -> Result<(), Failure> {
        self.with_connection(Author::Connector, |connection| {
            connection.execute_batch("COMMIT").map_err(to_failure)
        })
        .await
    }
}

fn claim(connection: &Connection, key: &str) -> rusqlite::Result<Option<Receipt>> {
    connection.execute_batch(ledger::CREATE)?;
    connection.execute(ledger::CLAIM_KEY, [key])?;
    let receipt = connection.query_row(ledger::FIND_RECEIPT, [key], |row| {
        Ok(Receipt { row_count: row.get(0)?, rejects: row.get(1)? })
    });
    receipt.optional()
}

fn describe(connection: &Connection, table: &str) -> rusqlite::Result<Table> {
    let sql = "SELECT name, upper(type), dflt_value IS NOT NULL FROM pragma_table_info(?1)";
    let mut statement = connection.prepare(sql)?;
    let mut rows = statement.query([table])?;
    let mut columns = Vec::new();
    while let Some(row) = rows.next()? {
        let type_name: String = row.get(1)?;
        let empty_means_null = DeclaredType::parse(&type_name).empty_means_null();
        columns.push(Column { name: row.get(0)?, type_name, has_default: row.get(2)?, empty_means_null });
    }
    Ok(Table { name: quote(table), columns, upsert_key: Vec::new() })
}

fn insert(connection: &Connection, insertion: &Insertion) -> Result<Vec<BadRow>, Failure> {
    let table: &Table = &insertion.table;
    let columns = insertion.columns();
    let mut statement = connection.prepare(&insert_sql(table, columns)).map_err(to_failure)?;
    let types: Vec<DeclaredType<'_>> =
        table.columns.iter().map(|column| DeclaredType::parse(&column.type_name)).collect();

    let mut bad_rows = Vec::new();
    let mut values = vec![""; table.columns.len()];
    for index in insertion.rows() {
        insertion.chunk.read_values(index, &mut values);
        let convert = |&column: &usize| {
            to_sqlite(values[column], &types[column])
                .map_err(|reason| format!("{reason}, in `{}`", table.columns[column].name))
        };
        let params: Vec<SqlValue> = match columns.iter().map(convert).collect() {
            Ok(params) => params,
            Err(reason) => {
                bad_rows.push(BadRow { index, reason });
                continue;
            }
        };
        if let Err(error) = statement.execute(params_from_iter(params)) {
            // A trigger can roll back the whole transaction, and then the load cannot go on.
            let is_still_in_transaction = !connection.is_autocommit();
            if is_about_a_row(&error) && is_still_in_transaction {
                bad_rows.push(BadRow { index, reason: error.to_string() });
            } else {
                return Err(to_failure(error));
            }
        }
    }
    Ok(bad_rows)
}

/// `OR ABORT` overrides a table's own `ON CONFLICT`, which could end the transaction or drop a row unseen.
fn insert_sql(table: &Table, columns: &[usize]) -> String {
    let list = table.column_list(columns);
    let placeholders = vec!["?"; columns.len()].join(", ");
    let on_conflict = table.on_conflict(columns);
    format!("INSERT OR ABORT INTO {} ({list}) VALUES ({placeholders}) {on_conflict}", table.name)
}
