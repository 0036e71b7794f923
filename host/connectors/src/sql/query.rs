//! The activity `sql-query`.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::{Content, Description, Port};
use sluicegate_workflow::{Code, Failure, Grants};

use super::database::{Access, Database, required_grants};
use super::postgres::Postgres;
use super::sqlite::Sqlite;
use crate::describe;

/// The activity `sql-query`.
pub struct SqlQuery;

#[async_trait]
impl NativeActivity for SqlQuery {
    fn name(&self) -> &str {
        "sql-query"
    }

    fn describe(&self) -> Description {
        describe::<Config>(self.name(), "Streams the rows of a read-only query on SQLite or PostgreSQL.")
            .with_output(Port::new("output", Content::Json, "One object a row."))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        let config: Config = parse_config(config)?;
        required_grants(&config.database, Access::Read)
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let config: Config = parse_config(config)?;
        let mut output = context.output("output")?;
        match Database::parse(&config.database)? {
            Database::Postgres(url) => {
                let postgres = Postgres::connect(&url, config.password.as_deref(), context).await?;
                postgres.query(&config.sql, &config.params, &mut output).await?;
            }
            Database::Sqlite(path) => {
                let sqlite = Sqlite::open(path, Access::Read, context)?;
                sqlite.query(config.sql, config.params, &mut output).await?;
            }
        }
        output.finish().await
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Query")]
struct Config {
    /// `postgres://USER@HOST:PORT/NAME`, which `allow.net` must grant, or a SQLite file in a granted folder.
    database: String,
    /// The user's password, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    password: Option<String>,
    /// One statement, with `$1`, `$2` and so on for values.
    #[schemars(extend("x-variables-go-in" = "params"))]
    sql: String,
    /// The values.
    #[serde(default)]
    params: Vec<Value>,
}

/// Refuses two columns of one name, since one of them would be lost in a JSON object.
pub(super) fn check_column_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name) {
            let message = format!("the query has two columns named `{name}`");
            return Err(Failure::of(Code::DuplicateColumn, message).hint("name each with `AS`"));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::testing::TestDatabase;

    #[tokio::test]
    async fn a_query_cannot_write_or_lose_a_column() {
        let database = TestDatabase::new("CREATE TABLE t (id); INSERT INTO t VALUES (1)");
        assert_eq!(database.query("DELETE FROM t").await.unwrap_err().code, Code::SqlError);
        assert_eq!(database.query("SELECT id, id FROM t").await.unwrap_err().code, Code::DuplicateColumn);
        assert_eq!(database.query("SELECT id FROM t").await.unwrap(), r#"{"id":1}"#);
    }
}
