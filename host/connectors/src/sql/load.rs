//! The course of a load, whatever the database: its ledger, its bad rows and its commit.

use std::ops::Range;
use std::sync::Arc;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use sluicegate_workflow::{Code, Failure};

use super::Load;
use super::rows::{Chunk, Column, Gatherer, Table};
use crate::invalid;
use sluicegate_runtime::Level;
use sluicegate_runtime::native::{Context, Error, Output};

/// What a load has output. The ledger keeps it, so that a later attempt can output the same.
pub(super) struct Receipt {
    pub(super) rows: i64,
    /// One line each.
    pub(super) rejects: String,
}

pub(super) const LEDGER: &str = "CREATE TABLE IF NOT EXISTS sluicegate_loads (load_key text PRIMARY KEY, \
    row_count bigint, rejects text, loaded_at timestamp DEFAULT CURRENT_TIMESTAMP)";
pub(super) const CLAIM: &str = "INSERT INTO sluicegate_loads (load_key) VALUES ($1) ON CONFLICT DO NOTHING";
pub(super) const RECEIPT: &str =
    "SELECT row_count, rejects FROM sluicegate_loads WHERE load_key = $1 AND row_count IS NOT NULL";
const RECORD: &str = "UPDATE sluicegate_loads SET row_count = $2, rejects = $3 WHERE load_key = $1";

/// Some rows of a chunk, and the columns to insert for them.
#[derive(Clone)]
pub(super) struct Slice {
    pub(super) table: Arc<Table>,
    pub(super) chunk: Arc<Chunk>,
    pub(super) run: usize,
    pub(super) rows: Range<usize>,
}

pub(super) trait Target {
    /// Begins the transaction. With a key it claims that, or gives the receipt of the load that did.
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure>;
    /// Runs one statement, with as many of the values as it takes.
    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure>;
    /// The table's name as SQL takes it, and the columns that can be written.
    async fn describe(&mut self, table: &str) -> Result<(String, Vec<Column>), Failure>;
    /// Inserts the rows that the table takes, and gives the others, at least up to `most` and one.
    async fn insert(&mut self, slice: Slice, most: usize) -> Result<Vec<(usize, String)>, Failure>;
    async fn commit(&mut self) -> Result<(), Failure>;
}

pub(super) async fn run(config: &Load, mut target: impl Target, context: &Context) -> Result<(), Error> {
    let key = context.may_be_repeated().then(|| context.idempotency_key());
    let mut rejects = Rejects {
        output: context.outputs("rejects").next(),
        limit: config.max_rejects.unwrap_or(1000),
        count: 0,
        kept: key.as_ref().map(|_| String::new()),
    };
    let rows = if let Some(receipt) = target.begin(key.as_deref()).await? {
        drop(target);
        context.log(
            Level::Warn,
            &format!("an earlier attempt committed {} rows, so nothing is loaded again", receipt.rows),
        );
        // What comes before may have other outputs, which are whole only if it gets to its end.
        let reader = context.input("input")?;
        while reader.read().await?.is_some() {}
        for reject in receipt.rejects.lines() {
            rejects.send(reject).await?;
        }
        receipt.rows
    } else {
        let rows = fill(config, &mut target, &mut rejects, context).await?;
        if let Some(key) = key {
            target.execute(RECORD, &[key.into(), rows.into(), rejects.kept.take().into()]).await?;
        }
        target.commit().await?;
        rows
    };
    if let Some(output) = rejects.output {
        output.finish().await?;
    }
    let mut output = context.output("output")?;
    output.write_block(rows.to_string().as_bytes()).await?;
    output.finish().await
}

async fn fill(
    config: &Load,
    target: &mut impl Target,
    rejects: &mut Rejects<'_>,
    context: &Context,
) -> Result<i64, Error> {
    for statement in config.before.iter() {
        target.execute(statement, &config.params).await?;
    }
    let (name, columns) = target.describe(&config.table).await?;
    if columns.is_empty() {
        return Err(Failure::of(Code::UnknownTable, format!("there is no table `{}`", config.table))
            .hint("`before` can create it")
            .into());
    }
    let mut table = Table { name, columns, key: Vec::new() };
    let find = |name: &String| {
        table
            .find(name)
            .ok_or_else(|| invalid(format!("`upsert` names `{name}`, which is no column of the table")))
    };
    table.key = config.upsert.iter().map(find).collect::<Result<_, _>>()?;

    let table = Arc::new(table);
    let (mut gatherer, mut loaded) = (Gatherer::new(context.input("input")?, &table), 0);
    let mut next = gatherer.next().await?;
    while !next.rows.is_empty() {
        let chunk = Arc::new(next);
        let insert = async {
            let mut bad = chunk.bad.clone();
            for (run, rows) in chunk.runs.iter().map(|run| run.rows.clone()).enumerate() {
                let Some(most) = rejects.room().checked_sub(bad.len()) else { break };
                bad.extend(
                    target
                        .insert(Slice { table: table.clone(), chunk: chunk.clone(), run, rows }, most)
                        .await?,
                );
            }
            bad.sort();
            for (row, why) in &bad {
                rejects.add(&chunk, *row, why).await?;
            }
            Ok(chunk.rows.len() - bad.len())
        };
        // The next chunk is parsed while the database works on this one.
        let (inserted, gathered) = tokio::try_join!(insert, gatherer.next())?;
        (loaded, next) = (loaded + inserted as i64, gathered);
        context.progress(loaded as u64);
    }
    Ok(loaded)
}

struct Rejects<'a> {
    output: Option<Output<'a>>,
    limit: usize,
    count: usize,
    /// For the receipt.
    kept: Option<String>,
}

impl Rejects<'_> {
    fn room(&self) -> usize {
        self.output.as_ref().map_or(0, |_| self.limit - self.count)
    }

    async fn add(&mut self, chunk: &Chunk, row: usize, why: &str) -> Result<(), Error> {
        let (source, line) = (chunk.rows[row].source.as_deref(), chunk.rows[row].line);
        let refuse = |code: Code, more: &str| {
            let place = source.map(|source| format!(" of {source}")).unwrap_or_default();
            Err(Failure::of(code, format!("record {line}{place}: {why}{more}"))
                .with_details(json!({ "source": source, "line": line }))
                .into())
        };
        if self.output.is_some() && self.room() == 0 {
            return refuse(Code::TooManyRejects, &format!("; that is more than {} bad records", self.limit));
        }
        let text = chunk.record(row).replace(['\r', '\n'], " ");
        let record =
            if serde_json::from_str::<&RawValue>(&text).is_ok() { text } else { json!(text).to_string() };
        let reject = format!(
            r#"{{"record":{record},"error":{},"source":{},"line":{line}}}"#,
            json!(why),
            json!(source)
        );
        if !self.send(&reject).await? {
            return refuse(Code::BadRecord, "");
        }
        self.count += 1;
        self.kept.iter_mut().for_each(|kept| kept.extend([&reject, "\n"]));
        Ok(())
    }

    /// Whether something reads it.
    async fn send(&mut self, reject: &str) -> Result<bool, Error> {
        let Some(output) = &mut self.output else { return Ok(false) };
        match output.write_block(reject.as_bytes()).await {
            Err(Error::Closed) => Ok(false),
            sent => sent.map(|()| true),
        }
    }
}
