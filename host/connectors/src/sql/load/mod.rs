//! The activity `sql-load`, and the course of a load in any database.
//!
//! A load is one transaction. It runs the `before` statements, looks up the table, inserts its input chunk
//! by chunk (`chunk.rs`), and commits only once that input is complete. If it fails or is terminated
//! before then, its connection is dropped and the database rolls back. The count of rows is output only
//! after the commit. Where the step may be attempted again, the transaction also writes to the ledger
//! (`ledger.rs`), so that the rows are loaded once.
//!
//! A row can be found bad in two places: while it is parsed, if its keys do not fit the table, and by the
//! database's [`Target`], if its values do not. The good rows around it go in either way. The bad rows of
//! each chunk are then put in order and set aside (`rejects.rs`), or the first of them fails the load.

mod chunk;
pub(super) mod ledger;
mod rejects;
mod target;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::{Arity, Content, Description, Level, Port};
use sluicegate_workflow::{Code, Failure, Grants};

pub(super) use self::chunk::{BadRow, text_of};
use self::chunk::{Chunk, Chunker};
pub(super) use self::ledger::Receipt;
use self::rejects::Rejects;
pub(super) use self::target::{Insertion, Target};
use super::database::{Access, Database, required_grants};
use super::postgres::Postgres;
use super::sqlite::Sqlite;
use super::table::Table;
use crate::{OneOrMany, describe, invalid_config};

const DEFAULT_MAX_REJECTS: usize = 1000;

/// The activity `sql-load`.
pub struct SqlLoad;

#[async_trait]
impl NativeActivity for SqlLoad {
    fn name(&self) -> &str {
        "sql-load"
    }

    fn describe(&self) -> Description {
        let summary = "Loads rows into a table of SQLite or PostgreSQL, in one transaction that commits only after complete input.";
        let rows = "One object a row. A missing key takes its column's default.";
        let rejects = Port::new("rejects", Content::Json, "Rows that the table refuses.");
        describe::<Config>(self.name(), summary)
            .with_input(Port::new("input", Content::Json, rows))
            .with_output(Port::new("output", Content::Json, "The number of rows, once they are committed."))
            .with_output(rejects.with_arity(Arity::Optional))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        let config: Config = parse_config(config)?;
        required_grants(&config.database, Access::Write)
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let config: Config = parse_config(config)?;
        match Database::parse(&config.database)? {
            Database::Postgres(url) => {
                let postgres = Postgres::connect(&url, config.password.as_deref(), context).await?;
                load(postgres, &config, context).await
            }
            Database::Sqlite(path) => {
                let sqlite = Sqlite::open(path, Access::Write, context)?;
                load(sqlite, &config, context).await
            }
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Load")]
struct Config {
    /// `postgres://USER@HOST:PORT/NAME`, which `allow.net` must grant, or a SQLite file in a folder that `allow.write` grants.
    database: String,
    /// The user's password, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    password: Option<String>,
    /// The table. In PostgreSQL it may have a schema before it.
    table: String,
    /// The columns of a unique key. A row whose key is there already updates that row.
    #[serde(default)]
    #[schemars(with = "Option<OneOrMany>")]
    upsert: OneOrMany,
    /// A statement to run first in the same transaction, or a list of them.
    #[serde(default)]
    #[schemars(with = "Option<OneOrMany>", extend("x-variables-go-in" = "params"))]
    before: OneOrMany,
    /// The values of `$1`, `$2` and so on in `before`.
    #[serde(default)]
    params: Vec<Value>,
    /// How many bad rows `rejects` takes before the activity fails. The default is 1000.
    max_rejects: Option<usize>,
}

async fn load(mut target: impl Target, config: &Config, context: &Context) -> Result<(), Error> {
    let ledger_key = context.may_be_repeated().then(|| context.idempotency_key());
    let max_rejects = config.max_rejects.unwrap_or(DEFAULT_MAX_REJECTS);
    let mut rejects = Rejects::new(context.outputs("rejects").next(), max_rejects);

    let row_count = if let Some(receipt) = target.begin(ledger_key.as_deref()).await? {
        // This releases the database's locks, which the rest of the input could hold for long.
        drop(target);
        repeat_outputs(&receipt, &mut rejects, context).await?;
        receipt.row_count
    } else {
        if ledger_key.is_some() {
            rejects.keep_copy();
        }
        for statement in config.before.as_slice() {
            target.execute(statement, &config.params).await?;
        }
        let table = Arc::new(find_table(&mut target, config).await?);
        let row_count = insert_input(&mut target, &table, &mut rejects, context).await?;
        if let Some(key) = ledger_key {
            let receipt = [key.into(), row_count.into(), rejects.take_copy().into()];
            target.execute(ledger::SAVE_RECEIPT, &receipt).await?;
        }
        target.commit().await?;
        row_count
    };

    rejects.finish().await?;
    let mut output = context.output("output")?;
    output.write_block(row_count.to_string().as_bytes()).await?;
    output.finish().await
}

/// Stands in for a load that an earlier attempt has committed.
async fn repeat_outputs(
    receipt: &Receipt,
    rejects: &mut Rejects<'_>,
    context: &Context,
) -> Result<(), Error> {
    let warning =
        format!("an earlier attempt committed {} rows, so nothing is loaded again", receipt.row_count);
    context.log(Level::Warn, &warning);
    // The activities before this one may have other outputs, which are whole only if they get to their end.
    let input = context.input("input")?;
    while input.read().await?.is_some() {}
    rejects.send_again(&receipt.rejects).await
}

async fn find_table(target: &mut impl Target, config: &Config) -> Result<Table, Failure> {
    let mut table = target.describe(&config.table).await?;
    if table.columns.is_empty() {
        let message = format!("there is no table `{}`", config.table);
        return Err(Failure::of(Code::UnknownTable, message).hint("`before` can create it"));
    }
    for name in config.upsert.as_slice() {
        let Some(column) = table.find_column(name) else {
            return Err(invalid_config(format!("`upsert` names `{name}`, which is no column of the table")));
        };
        table.upsert_key.push(column);
    }
    Ok(table)
}

/// Reads the input to its end, and returns how many rows went into the table.
async fn insert_input(
    target: &mut impl Target,
    table: &Arc<Table>,
    rejects: &mut Rejects<'_>,
    context: &Context,
) -> Result<i64, Error> {
    let input = context.input("input")?;
    let mut chunker = Chunker::new(table);
    let mut row_count = 0;
    let mut chunk = chunker.read_chunk(&input).await?;
    while !chunk.rows.is_empty() {
        // The next chunk is parsed while the database works on this one.
        let insert = insert_chunk(target, table, Arc::new(chunk), rejects);
        let (inserted, next_chunk) = tokio::try_join!(insert, chunker.read_chunk(&input))?;
        chunk = next_chunk;
        row_count += inserted as i64;
        context.progress(row_count as u64);
    }
    Ok(row_count)
}

/// Inserts a chunk's good rows, sets its bad ones aside, and returns how many were good.
async fn insert_chunk(
    target: &mut impl Target,
    table: &Arc<Table>,
    chunk: Arc<Chunk>,
    rejects: &mut Rejects<'_>,
) -> Result<usize, Error> {
    let mut bad_rows = chunk.bad_rows.clone();
    for group in 0..chunk.groups.len() {
        // With more bad rows than there is room for, the load is about to fail.
        let Some(room) = rejects.room().checked_sub(bad_rows.len()) else { break };
        let insertion = Insertion { table: table.clone(), chunk: chunk.clone(), group };
        bad_rows.extend(target.insert(insertion, room).await?);
    }
    bad_rows.sort_by_key(|bad| bad.index);
    for bad in &bad_rows {
        rejects.add(&chunk, bad).await?;
    }
    Ok(chunk.rows.len() - bad_rows.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sluicegate_runtime::Pipeline;

    use super::*;
    use crate::sql::testing::TestDatabase;

    const TABLE: &str =
        "CREATE TABLE t (id INTEGER PRIMARY KEY ON CONFLICT IGNORE, note TEXT DEFAULT 'none')";
    /// The database refuses the second record, and the third does not fit the table.
    const TWO_BAD: &str = r#"{"id":1} {"id":1} {"x":0.10} {"id":2}"#;

    async fn ids(database: &TestDatabase) -> String {
        database.query("SELECT group_concat(id) ids FROM t").await.unwrap()
    }

    async fn load_with_rejects(database: &TestDatabase, max_rejects: usize) -> Pipeline {
        let with = json!({ "table": "t", "max_rejects": max_rejects });
        database.pipeline(json!({ "use": "sql-load", "with": with, "report": ["rejects"] })).await
    }

    #[tokio::test]
    async fn a_bad_row_undoes_the_whole_load_and_what_ran_before_it() {
        let database = TestDatabase::new(&format!("{TABLE}; INSERT INTO t (id) VALUES (7)"));
        let with = json!({ "table": "t", "before": "DELETE FROM t" });
        let failure = database.call("sql-load", with, r#"{"id":1} {"id":1}"#).await.unwrap_err();
        assert_eq!(failure.code, Code::BadRecord);
        assert!(failure.message.starts_with("record 2: UNIQUE constraint failed"), "{failure}");
        assert_eq!(ids(&database).await, r#"{"ids":"7"}"#);
    }

    #[tokio::test]
    async fn bad_rows_are_set_aside_in_order_up_to_the_limit() {
        let database = TestDatabase::new(TABLE);
        let report = load_with_rejects(&database, 1).await.run().input(TWO_BAD.as_bytes()).await;
        assert_eq!(report.error.unwrap().code, Code::TooManyRejects);
        assert_eq!(ids(&database).await, r#"{"ids":null}"#);

        let report = load_with_rejects(&database, 2).await.run().input(TWO_BAD.as_bytes()).await;
        assert_eq!(
            report.outputs["sql-load.rejects"].as_json(),
            concat!(
                r#"[{"record":{"id":1},"error":"UNIQUE constraint failed: t.id","source":null,"line":2},"#,
                r#"{"record":{"x":0.10},"error":"the table has no column `x` to write","source":null,"line":3}]"#,
            )
        );
        assert_eq!(ids(&database).await, r#"{"ids":"1,2"}"#);
    }

    #[tokio::test]
    async fn a_later_attempt_loads_nothing_and_gives_the_outputs_of_the_first() {
        let database = TestDatabase::new(TABLE);
        let pipeline = load_with_rejects(&database, 2).await;
        let first = pipeline.run().attempt("step", 1).input(TWO_BAD.as_bytes()).await;
        let second = pipeline.run().attempt("step", 2).input(&br#"{"id":3}"#[..]).await;
        assert_eq!(second.outputs["sql-load.output"].as_json(), "[2]");
        assert_eq!(second.outputs["sql-load.rejects"].as_json(), first.outputs["sql-load.rejects"].as_json());

        let other = pipeline.run().attempt("another step", 1).input(&br#"{"id":4}"#[..]).await;
        assert_eq!(other.outputs["sql-load.output"].as_json(), "[1]");
        assert_eq!(ids(&database).await, r#"{"ids":"1,2,4"}"#);
    }

    #[tokio::test]
    async fn a_missing_key_takes_the_default_or_in_an_upsert_keeps_the_old_value() {
        let database = TestDatabase::new(&format!("{TABLE}; INSERT INTO t VALUES (1, 'old'), (2, 'old')"));
        let input = r#"{"id":1} {"id":2,"note":"new"} {"id":3}"#;
        assert_eq!(
            database.call("sql-load", json!({ "table": "t", "upsert": "id" }), input).await.unwrap(),
            "3"
        );
        let notes = database.query("SELECT group_concat(note) notes FROM t").await;
        assert_eq!(notes.unwrap(), r#"{"notes":"old,new,none"}"#);
    }
}
