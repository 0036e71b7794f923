//! Loads into PostgreSQL, with `COPY`.
//!
//! `COPY` is fast, but takes all of its rows or none. So each one runs in a savepoint, and if the server
//! refuses it because of some row, the rows are halved and each half is tried in turn, until the bad rows
//! stand alone. Clean input costs one `COPY` for each group of rows, and a bad row costs a number of them
//! that grows with the logarithm of the group's size. The halving also separates two rows of an upsert
//! that have the same key, which one statement cannot take, and the later row wins.
//!
//! `COPY` has no `ON CONFLICT`, so an upsert copies into a temporary staging table, and inserts from there.

use std::ops::Range;
use std::pin::pin;

use bytes::Bytes;
use futures_util::SinkExt;
use serde_json::Value;
use sluicegate_workflow::Failure;
use tokio_postgres::Error;

use super::Postgres;
use super::encode::{bind, write_copy_value};
use super::error::{is_about_a_row, to_failure};
use crate::sql::load::{BadRow, Insertion, Receipt, Target, ledger};
use crate::sql::table::{Column, Table};

/// How much of a `COPY` is sent at once.
const MESSAGE_BYTES: usize = 64 << 10;
const STAGING_TABLE: &str = "pg_temp.sluicegate_stage";
/// Each later scan of the staging table steps over deleted rows, but truncating costs too much for a few.
const MOST_ROWS_WITHOUT_TRUNCATE: usize = 100;

/// The type categories are arrays, booleans, times, network addresses, numbers, ranges and intervals.
const DESCRIBE_COLUMNS: &str = "\
    SELECT attrelid::regclass::text AS table_name, attname::text AS name, \
        format_type(atttypid, NULL) AS type_name, \
        atthasdef OR attidentity <> '' OR typdefault IS NOT NULL AS has_default, \
        typcategory IN ('A', 'B', 'D', 'I', 'N', 'R', 'T') OR typname = 'uuid' AS empty_means_null \
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid \
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' \
    ORDER BY attnum";

/// What came of trying to insert some rows together.
enum Verdict {
    Inserted,
    /// At least one row is bad, for this reason.
    Refused(String),
}

impl Target for Postgres {
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure> {
        if key.is_some() {
            self.create_ledger().await.map_err(to_failure)?;
        }
        // At this level, a claim that has waited for another attempt goes on to see its receipt.
        self.client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED").await.map_err(to_failure)?;
        match key {
            Some(key) => self.claim(key).await.map_err(to_failure),
            None => Ok(None),
        }
    }

    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure> {
        let statement = self.client.prepare(sql).await.map_err(to_failure)?;
        self.client.execute_raw(&statement, bind(&statement, params)?).await.map_err(to_failure)?;
        Ok(())
    }

    async fn describe(&mut self, table: &str) -> Result<Table, Failure> {
        let rows = self.client.query(DESCRIBE_COLUMNS, &[&table]).await.map_err(to_failure)?;
        let name = rows.first().map(|row| row.get("table_name")).unwrap_or_default();
        let columns = rows.iter().map(|row| Column {
            name: row.get("name"),
            type_name: row.get("type_name"),
            has_default: row.get("has_default"),
            empty_means_null: row.get("empty_means_null"),
        });
        Ok(Table { name, columns: columns.collect(), upsert_key: Vec::new() })
    }

    async fn insert(&mut self, insertion: Insertion, max_bad_rows: usize) -> Result<Vec<BadRow>, Failure> {
        if insertion.table.is_upsert() && !self.has_staging_table {
            self.create_staging_table(&insertion.table).await.map_err(to_failure)?;
        }
        let mut bad_rows = Vec::new();
        let mut untried = vec![insertion.rows()];
        while bad_rows.len() <= max_bad_rows
            && let Some(rows) = untried.pop()
        {
            match self.insert_all_or_none(&insertion, rows.clone()).await? {
                Verdict::Inserted => {}
                Verdict::Refused(reason) if rows.len() == 1 => {
                    bad_rows.push(BadRow { index: rows.start, reason })
                }
                Verdict::Refused(_) => {
                    // The first half goes on top, so that rows are inserted in their order.
                    let middle = rows.start.midpoint(rows.end);
                    untried.push(middle..rows.end);
                    untried.push(rows.start..middle);
                }
            }
        }
        Ok(bad_rows)
    }

    async fn commit(&mut self) -> Result<(), Failure> {
        self.client.batch_execute("COMMIT").await.map_err(to_failure)
    }
}

impl Postgres {
    /// It looks for the ledger first, so that a user who may not create tables can be given one.
    async fn create_ledger(&self) -> Result<(), Error> {
        let row = self.client.query_one("SELECT to_regclass('sluicegate_loads') IS NULL", &[]).await?;
        let is_missing: bool = row.try_get(0)?;
        if is_missing {
            // Without the lock, `IF NOT EXISTS` can fail when two loads create the table at once.
            let lock = "SELECT pg_advisory_xact_lock(hashtext('sluicegate_loads'))";
            self.client.batch_execute(&format!("{lock}; {}", ledger::CREATE)).await?;
        }
        Ok(())
    }

    async fn claim(&self, key: &str) -> Result<Option<Receipt>, Error> {
        self.client.execute(ledger::CLAIM_KEY, &[&key]).await?;
        match self.client.query_opt(ledger::FIND_RECEIPT, &[&key]).await? {
            Some(row) => Ok(Some(Receipt { row_count: row.try_get(0)?, rejects: row.try_get(1)? })),
            None => Ok(None),
        }
    }

    async fn create_staging_table(&mut self, like: &Table) -> Result<(), Error> {
        let sql =
            format!("CREATE TEMP TABLE sluicegate_stage ON COMMIT DROP AS TABLE {} WITH NO DATA", like.name);
        self.client.batch_execute(&sql).await?;
        self.has_staging_table = true;
        Ok(())
    }

    async fn insert_all_or_none(
        &self,
        insertion: &Insertion,
        rows: Range<usize>,
    ) -> Result<Verdict, Failure> {
        self.client.batch_execute("SAVEPOINT rows").await.map_err(to_failure)?;
        let result = if insertion.table.is_upsert() {
            self.upsert(insertion, rows).await
        } else {
            self.copy(insertion, rows, &insertion.table.name).await
        };
        let verdict = match result {
            Ok(verdict) => verdict,
            Err(error) if is_about_a_row(&error) => Verdict::Refused(to_failure(error).message.clone()),
            Err(error) => return Err(to_failure(error)),
        };
        let end_savepoint = match verdict {
            Verdict::Inserted => "RELEASE rows",
            Verdict::Refused(_) => "ROLLBACK TO rows; RELEASE rows",
        };
        self.client.batch_execute(end_savepoint).await.map_err(to_failure)?;
        Ok(verdict)
    }

    /// Passes the rows through the staging table, and leaves that empty.
    async fn upsert(&self, insertion: &Insertion, rows: Range<usize>) -> Result<Verdict, Error> {
        let row_count = rows.len();
        if let Verdict::Refused(reason) = self.copy(insertion, rows, STAGING_TABLE).await? {
            return Ok(Verdict::Refused(reason));
        }
        let name = &insertion.table.name;
        let list = insertion.table.column_list(insertion.columns());
        let on_conflict = insertion.table.on_conflict(insertion.columns());
        let sql = format!(
            "INSERT INTO {name} ({list}) OVERRIDING SYSTEM VALUE \
            SELECT {list} FROM {STAGING_TABLE} {on_conflict}; DELETE FROM {STAGING_TABLE}"
        );
        self.client.batch_execute(&sql).await?;
        if row_count > MOST_ROWS_WITHOUT_TRUNCATE {
            self.client.batch_execute(&format!("TRUNCATE {STAGING_TABLE}")).await?;
        }
        Ok(Verdict::Inserted)
    }

    /// A value that cannot be encoded gives a refusal. The server's own refusal comes as an error.
    async fn copy(&self, insertion: &Insertion, rows: Range<usize>, into: &str) -> Result<Verdict, Error> {
        let table: &Table = &insertion.table;
        let columns = insertion.columns();
        let sql = format!("COPY {into} ({}) FROM STDIN", table.column_list(columns));
        let mut sink = pin!(self.client.copy_in::<_, Bytes>(&sql).await?);

        let mut message = Vec::new();
        let mut values = vec![""; table.columns.len()];
        for row in rows {
            insertion.chunk.read_values(row, &mut values);
            for &column in columns {
                if let Err(reason) =
                    write_copy_value(values[column], &table.columns[column].type_name, &mut message)
                {
                    // Dropping the sink abandons the `COPY`.
                    return Ok(Verdict::Refused(reason));
                }
                message.push(b'\t');
            }
            // The line ending takes the place of the last tab.
            message.pop();
            message.push(b'\n');
            if message.len() >= MESSAGE_BYTES {
                let full = std::mem::replace(&mut message, Vec::with_capacity(MESSAGE_BYTES + 4096));
                sink.send(full.into()).await?;
            }
        }
        sink.send(message.into()).await?;
        sink.finish().await?;
        Ok(Verdict::Inserted)
    }
}
