//! The connectors `sql-query` and `sql-load`.

mod load;
mod postgres;
mod rows;
mod sqlite;

use std::collections::HashSet;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use sluicegate_workflow::{Code, Destination, Failure, Grants, Origin};
use url::Url;

use self::postgres::Postgres;
use self::sqlite::Sqlite;
use crate::{Texts, describe, invalid};
use sluicegate_runtime::native::{Context, Error, NativeActivity, async_trait, parse_config};
use sluicegate_runtime::{Arity, Content, Description, Port};

/// The activity `sql-query`.
pub struct SqlQuery;

#[async_trait]
impl NativeActivity for SqlQuery {
    fn name(&self) -> &str {
        "sql-query"
    }

    fn describe(&self) -> Description {
        describe::<Query>(self.name(), "Streams the rows of a read-only query on SQLite or PostgreSQL.")
            .with_output(Port::new("output", Content::Json, "One object a row."))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        needs(&parse_config::<Query>(config)?.database, false)
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let query: Query = parse_config(config)?;
        let mut output = context.output("output")?;
        match Database::of(&query.database)? {
            Database::Postgres(url) => {
                let postgres = Postgres::connect(&url, query.password.as_deref(), context).await?;
                postgres.query(&query, &mut output).await?;
            }
            Database::Sqlite(path) => {
                Sqlite::open(path, false, context)?.query(query.sql, query.params, &mut output).await?;
            }
        }
        output.finish().await
    }
}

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
        describe::<Load>(self.name(), summary)
            .with_input(Port::new("input", Content::Json, rows))
            .with_output(Port::new("output", Content::Json, "The number of rows, once they are committed."))
            .with_output(rejects.with_arity(Arity::Optional))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        needs(&parse_config::<Load>(config)?.database, true)
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let config: Load = parse_config(config)?;
        match Database::of(&config.database)? {
            Database::Postgres(url) => {
                let postgres = Postgres::connect(&url, config.password.as_deref(), context).await?;
                load::run(&config, postgres, context).await
            }
            Database::Sqlite(path) => load::run(&config, Sqlite::open(path, true, context)?, context).await,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Query {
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Load {
    /// `postgres://USER@HOST:PORT/NAME`, which `allow.net` must grant, or a SQLite file in a folder that `allow.write` grants.
    database: String,
    /// The user's password, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    password: Option<String>,
    /// The table. In PostgreSQL it may have a schema before it.
    table: String,
    /// The columns of a unique key. A row whose key is there already updates that row.
    #[serde(default)]
    #[schemars(with = "Option<Texts>")]
    upsert: Texts,
    /// A statement to run first in the same transaction, or a list of them.
    #[serde(default)]
    #[schemars(with = "Option<Texts>", extend("x-variables-go-in" = "params"))]
    before: Texts,
    /// The values of `$1`, `$2` and so on in `before`.
    #[serde(default)]
    params: Vec<Value>,
    /// How many bad rows `rejects` takes before the activity fails. 1000 unless it is set.
    max_rejects: Option<usize>,
}

enum Database<'a> {
    Postgres(Url),
    Sqlite(&'a Path),
}

impl<'a> Database<'a> {
    fn of(text: &'a str) -> Result<Self, Failure> {
        let wrong =
            || invalid("`database` is `postgres://USER@HOST:PORT/NAME`, or the path of a SQLite file");
        match text.split_once("://") {
            Some(("postgres" | "postgresql", rest)) => {
                Url::parse(&format!("postgres://{rest}")).map(Self::Postgres).map_err(|_| wrong())
            }
            Some(_) => Err(wrong()),
            None => Ok(Self::Sqlite(Path::new(text))),
        }
    }
}

fn needs(database: &str, writes: bool) -> Result<Grants, Failure> {
    Ok(match Database::of(database)? {
        Database::Postgres(url) if url.password().is_some() => {
            return Err(
                invalid("`database` holds a password").hint("give it as `password: { secret: NAME }`")
            );
        }
        Database::Postgres(url) => Grants {
            net: Origin::of(&url).map(Destination::Origin).into_iter().collect(),
            ..Grants::default()
        },
        // The whole of it is a secret, which is not known yet.
        Database::Sqlite(_) if database.starts_with("[secret ") => Grants::default(),
        Database::Sqlite(path) => sqlite::needs(path, writes),
    })
}

/// A name as SQL takes it, whatever is in it.
fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn check_names<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Failure> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |twice| {
        Err(Failure::of(Code::DuplicateColumn, format!("the query has two columns named `{twice}`"))
            .hint("name each with `AS`"))
    })
}

fn too_few_params(wanted: usize, given: usize) -> Failure {
    invalid(format!("the statement takes {wanted} `params`, and there are {given}"))
}
