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
use super::{Connector, Job, Stop, Texts, invalid, parse};
use crate::{Arity, Content};

pub(super) const QUERY: Connector = Connector {
    name: "sql-query",
    summary: "Streams the rows of a read-only query on SQLite or PostgreSQL.",
    inputs: &[],
    outputs: &[("output", "One object a row.", Content::Json, Arity::One)],
    schema: || schemars::schema_for!(Query),
    needs: |config| needs(&parse::<Query>(config)?.database, false),
    run: |config, job| Box::pin(query(config, job)),
};

pub(super) const LOAD: Connector = Connector {
    name: "sql-load",
    summary: "Loads rows into a table of SQLite or PostgreSQL, in one transaction that commits only after complete input.",
    inputs: &[(
        "input",
        "One object a row. A missing key takes its column's default.",
        Content::Json,
        Arity::One,
    )],
    outputs: &[
        ("output", "The number of rows, once they are committed.", Content::Json, Arity::One),
        ("rejects", "Rows that the table refuses.", Content::Json, Arity::Optional),
    ],
    schema: || schemars::schema_for!(Load),
    needs: |config| needs(&parse::<Load>(config)?.database, true),
    run: |config, job| Box::pin(load(config, job)),
};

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

async fn query(config: &str, job: &Job) -> Result<(), Stop> {
    let (query, mut output) = (parse::<Query>(config)?, job.output());
    match Database::of(&query.database)? {
        Database::Postgres(url) => {
            Postgres::connect(&url, query.password.as_deref(), job).await?.query(&query, &mut output).await?
        }
        Database::Sqlite(path) => {
            Sqlite::open(path, false, job)?.query(query.sql, query.params, &mut output).await?
        }
    }
    Ok(output.finish()?)
}

async fn load(config: &str, job: &Job) -> Result<(), Stop> {
    let config = parse::<Load>(config)?;
    match Database::of(&config.database)? {
        Database::Postgres(url) => {
            load::run(&config, Postgres::connect(&url, config.password.as_deref(), job).await?, job).await
        }
        Database::Sqlite(path) => load::run(&config, Sqlite::open(path, true, job)?, job).await,
    }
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
