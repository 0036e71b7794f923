//! Queries on PostgreSQL. The server turns each row into JSON, in a transaction that cannot write.

use std::pin::pin;
use std::time::Duration;

use serde_json::Value;
use sluicegate_runtime::native::{BatchBuilder, Error, Output};
use sluicegate_workflow::Failure;
use tokio_postgres::Statement;
use tokio_stream::StreamExt;

use super::Postgres;
use super::encode::bind;
use super::error::to_failure;
use crate::sql::query::check_column_names;

const ROWS_IN_A_BATCH: usize = 256;
/// The longest that a row of a slow query waits for others to fill its batch.
const LONGEST_BATCH_WAIT: Duration = Duration::from_millis(50);

impl Postgres {
    pub(in crate::sql) async fn query(
        &self,
        sql: &str,
        params: &[Value],
        output: &mut Output<'_>,
    ) -> Result<(), Error> {
        self.client.batch_execute("BEGIN READ ONLY").await.map_err(to_failure)?;
        let statement = self.prepare_as_json(sql).await?;
        let rows = self.client.query_raw(&statement, bind(&statement, params)?).await.map_err(to_failure)?;

        let mut batches = pin!(rows.chunks_timeout(ROWS_IN_A_BATCH, LONGEST_BATCH_WAIT));
        while let Some(rows) = batches.next().await {
            let mut batch = BatchBuilder::default();
            for row in rows {
                let row = row.map_err(to_failure)?;
                let json: &str = row.try_get(0).map_err(to_failure)?;
                // A `json` column keeps the line breaks that it was written with.
                batch.block(json.replace(['\r', '\n'], " ").as_bytes());
            }
            output.write(batch).await?;
        }
        Ok(())
    }

    /// A statement whose one column is each row of `sql` as a JSON object.
    async fn prepare_as_json(&self, sql: &str) -> Result<Statement, Failure> {
        // Preparing it by itself shows its columns, and that it is one whole statement.
        let plain = self.client.prepare(sql).await.map_err(to_failure)?;
        check_column_names(plain.columns().iter().map(|column| column.name()))?;

        // The line break ends any comment at the end of it.
        let sql = sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let wrapped = format!("SELECT to_json(found.*)::text FROM (\n{sql}\n) AS found");
        let prepared = self.client.prepare(&wrapped).await;
        prepared.map_err(|error| to_failure(error).hint("`sql` is one `SELECT`; `sql-load` changes data"))
    }
}
