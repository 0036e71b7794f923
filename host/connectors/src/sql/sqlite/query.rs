//! Queries on SQLite. A blocking thread writes rows as JSON, and hands batches of them to the activity.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde_json::Value;
use sluicegate_runtime::native::{BatchBuilder, Error, Output};
use sluicegate_workflow::{Code, Failure};
use tokio::sync::mpsc;

use super::confine::Author;
use super::error::to_failure;
use super::{Sqlite, prepare};
use crate::sql::query::check_column_names;

const BATCH_BYTES: usize = 128 << 10;

impl Sqlite {
    pub(in crate::sql) async fn query(
        &self,
        sql: String,
        params: Vec<Value>,
        output: &mut Output<'_>,
    ) -> Result<(), Error> {
        // With room for one batch, a slow reader holds the query back.
        let (sender, mut batches) = mpsc::channel(1);
        let select = async {
            let work = move |connection: &Connection| send_rows(connection, &sql, &params, &sender);
            self.with_connection(Author::Workflow, work).await.map_err(Error::from)
        };
        let forward = async {
            while let Some(batch) = batches.recv().await {
                output.write(batch).await?;
            }
            Ok(())
        };
        tokio::try_join!(select, forward)?;
        Ok(())
    }
}

/// If nothing receives the batches, the activity has ended already, and this just stops.
fn send_rows(
    connection: &Connection,
    sql: &str,
    params: &[Value],
    sender: &mpsc::Sender<BatchBuilder>,
) -> Result<(), Failure> {
    let mut statement = prepare(connection, sql, params)?;
    check_column_names(statement.column_names())?;
    let keys: Vec<String> = statement.column_names().map(|name| format!("{}:", Value::from(name))).collect();

    let mut rows = statement.raw_query();
    let mut json = Vec::new();
    let mut batch = BatchBuilder::default();
    let mut batch_bytes = 0;
    while let Some(row) = rows.next().map_err(to_failure)? {
        json.clear();
        write_row(row, &keys, &mut json)?;
        batch.block(&json);
        batch_bytes += json.len();
        if batch_bytes >= BATCH_BYTES {
            if sender.blocking_send(std::mem::take(&mut batch)).is_err() {
                return Ok(());
            }
            batch_bytes = 0;
        }
    }
    let _ = sender.blocking_send(batch);
    Ok(())
}

/// Appends a row as an object. Each of `keys` is a column's name as JSON, with the colon after it.
fn write_row(row: &Row<'_>, keys: &[String], json: &mut Vec<u8>) -> Result<(), Failure> {
    for (index, key) in keys.iter().enumerate() {
        json.push(if index == 0 { b'{' } else { b',' });
        json.extend_from_slice(key.as_bytes());
        if write_value(row.get_ref(index).map_err(to_failure)?, json).is_err() {
            let message = format!("{key} holds text that is not UTF-8; cast it to BLOB");
            return Err(Failure::of(Code::InvalidUtf8, message));
        }
    }
    json.push(b'}');
    Ok(())
}

#[inline]
fn write_value(value: ValueRef<'_>, json: &mut Vec<u8>) -> Result<(), std::str::Utf8Error> {
    // Writing to memory cannot fail.
    let _ = match value {
        ValueRef::Null => serde_json::to_writer(json, &()),
        ValueRef::Integer(number) => serde_json::to_writer(json, &number),
        ValueRef::Real(number) if number.is_finite() => serde_json::to_writer(json, &number),
        // SQLite has no NaN.
        ValueRef::Real(number) if number < 0.0 => serde_json::to_writer(json, "-Infinity"),
        ValueRef::Real(_) => serde_json::to_writer(json, "Infinity"),
        ValueRef::Text(text) => serde_json::to_writer(json, str::from_utf8(text)?),
        ValueRef::Blob(bytes) => serde_json::to_writer(json, &format!("\\x{}", hex::encode(bytes))),
    };
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::testing::TestDatabase;

    #[tokio::test]
    async fn each_type_has_its_json_and_broken_text_is_refused() {
        let database = TestDatabase::new("CREATE TABLE t (id)");
        let row = database.query("SELECT 9007199254740993 i, -9e999 r, 'é' t, x'00ff' b, NULL n").await;
        assert_eq!(row.unwrap(), r#"{"i":9007199254740993,"r":"-Infinity","t":"é","b":"\\x00ff","n":null}"#);

        let refusal = database.query("SELECT CAST(x'ff' AS TEXT) t").await.unwrap_err();
        assert_eq!(refusal.code, Code::InvalidUtf8);
    }
}
