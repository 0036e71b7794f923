//! PostgreSQL. Values go both ways as text that the server itself spells and parses, so none is rounded.

use std::pin::pin;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{SinkExt, StreamExt};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use sluicegate_workflow::template::as_text;
use sluicegate_workflow::{Code, Failure, Origin};
use tokio::net::TcpStream;
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Error, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::load::{CLAIM, LEDGER, RECEIPT, Receipt, Slice, Target};
use super::rows::{Column, text_of};
use super::{Query, check_names, too_few_params};
use crate::invalid;
use sluicegate_runtime::native::{self, BatchBuilder, Context, Output};
use sluicegate_runtime::net::{cause, host_of};

const COPY_PIECE: usize = 64 << 10;

const COLUMNS: &str = "SELECT attrelid::regclass::text, attname::text, format_type(atttypid, NULL), \
    atthasdef OR attidentity <> '' OR typdefault IS NOT NULL, typcategory IN ('A', 'B', 'D', 'I', 'N', 'R', 'T') OR typname = 'uuid' \
    FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid \
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum";

pub(super) struct Postgres {
    client: Client,
    /// Dropping it hangs up, and the server rolls back.
    _connection: AbortOnDropHandle<Result<(), Error>>,
    has_stage: bool,
}

impl Postgres {
    pub(super) async fn connect(
        url: &Url,
        password: Option<&str>,
        context: &Context,
    ) -> Result<Self, Failure> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut needs_tls = !Origin::of(url).is_some_and(|origin| origin.is_loopback());
        for (key, value) in url.query_pairs() {
            needs_tls = match (&*key, &*value) {
                ("sslmode", "disable") => false,
                ("sslmode", "require" | "verify-full") => true,
                _ => {
                    return Err(invalid(
                        "the only option of `database` is `sslmode`, as `disable`, `require` or `verify-full`",
                    ));
                }
            };
        }
        if url.username().is_empty() {
            return Err(invalid("`database` needs a user: `postgres://USER@HOST:PORT/NAME`"));
        }
        let mut config = Config::new();
        config
            .user(decoded(url.username()))
            .dbname(decoded(url.path().trim_start_matches('/')))
            .application_name("sluicegate");
        config.ssl_mode(if needs_tls { SslMode::Require } else { SslMode::Disable });
        if let Some(password) = password.map(str::to_owned).or(url.password().map(decoded)) {
            config.password(password);
        }
        let stream = context.connect(url).await?;
        let tls = if needs_tls {
            context.network().tls().clone()
        } else {
            sluicegate_runtime::net::tls_config(rustls::RootCertStore::empty())
        };
        let tls =
            MakeTlsConnect::<TcpStream>::make_tls_connect(&mut MakeRustlsConnect::new(tls), host_of(url));
        let (client, connection) = config
            .connect_raw(stream, tls.map_err(|_| invalid("`database` has no valid host"))?)
            .await
            .map_err(blame)?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        // The server then gives up a statement soon after we hang up. Before version 14 it has no such setting.
        let _ = client.batch_execute("SET client_connection_check_interval = 250").await;
        client.batch_execute("SET bytea_output = hex; SET extra_float_digits = 3").await.map_err(blame)?;
        Ok(Self { client, _connection, has_stage: false })
    }

    pub(super) async fn query(&self, query: &Query, output: &mut Output<'_>) -> Result<(), native::Error> {
        self.client.batch_execute("BEGIN READ ONLY").await.map_err(blame)?;
        let plain = self.client.prepare(&query.sql).await.map_err(blame)?;
        check_names(plain.columns().iter().map(|column| column.name()))?;
        let sql = query.sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        let wrapped =
            self.client.prepare(&format!("SELECT to_json(found.*)::text FROM (\n{sql}\n) AS found")).await;
        let wrapped =
            wrapped.map_err(|error| blame(error).hint("`sql` is one `SELECT`; `sql-load` changes data"))?;
        let rows = self.client.query_raw(&wrapped, bind(&wrapped, &query.params)?).await.map_err(blame)?;
        let mut batches = pin!(tokio_stream::StreamExt::chunks_timeout(rows, 256, Duration::from_millis(50)));
        while let Some(rows) = batches.next().await {
            let mut batch = BatchBuilder::default();
            for row in rows {
                // A `json` column keeps the line breaks that it was written with.
                batch.block(
                    row.map_err(blame)?
                        .try_get::<_, &str>(0)
                        .map_err(blame)?
                        .replace(['\r', '\n'], " ")
                        .as_bytes(),
                );
            }
            output.write(batch).await?;
        }
        Ok(())
    }

    /// Inserts all of the rows, or none and says why.
    async fn try_insert(&self, slice: &Slice) -> Result<Option<String>, Failure> {
        self.client.batch_execute("SAVEPOINT rows").await.map_err(blame)?;
        let refusal = match self.copy(slice).await {
            Ok(refusal) => refusal,
            // Bad data, a broken constraint, one key twice in an upsert, a row too large, or a trigger's word.
            Err(error)
                if error
                    .code()
                    .is_some_and(|code| ["21", "22", "23", "54", "P0"].contains(&&code.code()[..2])) =>
            {
                Some(blame(error).message.clone())
            }
            Err(error) => return Err(blame(error)),
        };
        let end = if refusal.is_some() { "ROLLBACK TO rows; RELEASE rows" } else { "RELEASE rows" };
        self.client.batch_execute(end).await.map(|()| refusal).map_err(blame)
    }

    async fn copy(&self, Slice { table, chunk, run, rows }: &Slice) -> Result<Option<String>, Error> {
        let columns = &chunk.runs[*run].columns;
        let (list, into) =
            (table.list(columns), if self.has_stage { "pg_temp.sluicegate_stage" } else { &table.name });
        let mut sink =
            pin!(self.client.copy_in::<_, Bytes>(&format!("COPY {into} ({list}) FROM STDIN")).await?);
        let (mut piece, mut values) = (Vec::new(), vec![""; table.columns.len()]);
        for row in rows.clone() {
            chunk.spread(row, &mut values);
            for column in columns {
                if let Err(why) = encode(values[*column], &table.columns[*column].kind, &mut piece) {
                    return Ok(Some(why));
                }
                piece.push(b'\t');
            }
            piece.pop();
            piece.push(b'\n');
            if piece.len() >= COPY_PIECE {
                sink.send(std::mem::replace(&mut piece, Vec::with_capacity(COPY_PIECE + 4096)).into())
                    .await?;
            }
        }
        sink.send(piece.into()).await?;
        sink.finish().await?;
        if self.has_stage {
            let (name, on_conflict) = (&table.name, table.on_conflict(columns));
            let insert = format!(
                "INSERT INTO {name} ({list}) OVERRIDING SYSTEM VALUE SELECT {list} FROM {into} {on_conflict}; DELETE FROM {into}"
            );
            self.client.batch_execute(&insert).await?;
            // Deleted rows are stepped over by each later scan, and truncating costs too much for a few.
            if rows.len() > 100 {
                self.client.batch_execute(&format!("TRUNCATE {into}")).await?;
            }
        }
        Ok(None)
    }
}

impl Target for Postgres {
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure> {
        let client = &self.client;
        let begin = async {
            // Looked for first, so that a user who may not create tables can be given one.
            if key.is_some()
                && client
                    .query_one("SELECT to_regclass('sluicegate_loads') IS NULL", &[])
                    .await?
                    .try_get(0)?
            {
                client
                    .batch_execute(&format!(
                        "SELECT pg_advisory_xact_lock(hashtext('sluicegate_loads')); {LEDGER}"
                    ))
                    .await?;
            }
            client.batch_execute("BEGIN ISOLATION LEVEL READ COMMITTED").await?;
            let Some(key) = key else { return Ok(None) };
            // This waits for an attempt that is still committing.
            client.execute(CLAIM, &[&key]).await?;
            let found = client.query_opt(RECEIPT, &[&key]).await?;
            found.map(|row| Ok(Receipt { rows: row.try_get(0)?, rejects: row.try_get(1)? })).transpose()
        };
        begin.await.map_err(blame)
    }

    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure> {
        let statement = self.client.prepare(sql).await.map_err(blame)?;
        self.client.execute_raw(&statement, bind(&statement, params)?).await.map(drop).map_err(blame)
    }

    async fn describe(&mut self, table: &str) -> Result<(String, Vec<Column>), Failure> {
        let rows = self.client.query(COLUMNS, &[&table]).await.map_err(blame)?;
        let columns = rows.iter().map(|row| Column {
            name: row.get(1),
            kind: row.get(2),
            has_default: row.get(3),
            is_empty_null: row.get(4),
        });
        Ok((rows.first().map(|row| row.get(0)).unwrap_or_default(), columns.collect()))
    }

    async fn insert(&mut self, slice: Slice, most: usize) -> Result<Vec<(usize, String)>, Failure> {
        if !slice.table.key.is_empty() && !std::mem::replace(&mut self.has_stage, true) {
            let stage = format!(
                "CREATE TEMP TABLE sluicegate_stage ON COMMIT DROP AS TABLE {} WITH NO DATA",
                slice.table.name
            );
            self.client.batch_execute(&stage).await.map_err(blame)?;
        }
        // What is refused is halved until the bad rows stand alone.
        let (mut waiting, mut bad) = (vec![slice.rows.clone()], Vec::new());
        while let Some(rows) = waiting.pop().filter(|_| bad.len() <= most) {
            match self.try_insert(&Slice { rows: rows.clone(), ..slice.clone() }).await? {
                Some(why) if rows.len() == 1 => bad.push((rows.start, why)),
                Some(_) => waiting.extend([
                    rows.start.midpoint(rows.end)..rows.end,
                    rows.start..rows.start.midpoint(rows.end),
                ]),
                None => {}
            }
        }
        Ok(bad)
    }

    async fn commit(&mut self) -> Result<(), Failure> {
        self.client.batch_execute("COMMIT").await.map_err(blame)
    }
}

/// Appends a JSON value in the text format of `COPY`.
#[inline]
fn encode(json: &str, kind: &str, into: &mut Vec<u8>) -> Result<(), String> {
    let is_json = matches!(kind, "json" | "jsonb");
    let text = match json.as_bytes() {
        b"null" => {
            into.extend_from_slice(b"\\N");
            return Ok(());
        }
        [b'"', inner @ .., b'"'] if !is_json && memchr::memchr(b'\\', inner).is_none() => {
            into.extend_from_slice(inner);
            return Ok(());
        }
        _ if is_json => json.into(),
        [b'[', ..] if kind.ends_with("[]") => array(json)?.into(),
        _ => text_of(json)?,
    };
    for byte in text.bytes() {
        match byte {
            b'\\' => into.extend_from_slice(b"\\\\"),
            b'\t' => into.extend_from_slice(b"\\t"),
            b'\n' => into.extend_from_slice(b"\\n"),
            b'\r' => into.extend_from_slice(b"\\r"),
            other => into.push(other),
        }
    }
    Ok(())
}

/// A JSON array as PostgreSQL writes an array.
fn array(json: &str) -> Result<String, String> {
    if json
        .bytes()
        .take_while(|byte| *byte == b'[' || byte.is_ascii_whitespace())
        .filter(|byte| *byte == b'[')
        .count()
        > 6
    {
        return Err("an array has at most 6 dimensions".to_owned());
    }
    let items: Vec<&serde_json::value::RawValue> =
        serde_json::from_str(json).map_err(|error| error.to_string())?;
    let is_nested = items.first().is_some_and(|first| first.get().starts_with('['));
    let item = |json: &str| match json {
        "null" => Ok("NULL".to_owned()),
        _ if is_nested && json.starts_with('[') => array(json),
        _ => Ok(format!("\"{}\"", text_of(json)?.replace('\\', "\\\\").replace('"', "\\\""))),
    };
    Ok(format!("{{{}}}", items.iter().map(|json| item(json.get())).collect::<Result<Vec<_>, _>>()?.join(",")))
}

/// A value that the server parses as the type that it wants there.
#[derive(Debug)]
struct Param<'a>(&'a Value);

fn bind<'a>(statement: &Statement, params: &'a [Value]) -> Result<Vec<Param<'a>>, Failure> {
    let wanted = statement.params().len();
    Ok(params.get(..wanted).ok_or_else(|| too_few_params(wanted, params.len()))?.iter().map(Param).collect())
}

impl ToSql for Param<'_> {
    fn to_sql(
        &self,
        kind: &Type,
        into: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        match self.0 {
            Value::Null => return Ok(IsNull::Yes),
            Value::Array(_) if kind.name().starts_with('_') => {
                into.extend_from_slice(array(&self.0.to_string())?.as_bytes())
            }
            value => into.extend_from_slice(as_text(value).as_bytes()),
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

/// Sorts an error by the class of its SQLSTATE.
fn blame(error: Error) -> Failure {
    let Some(said) = error.as_db_error() else {
        return if let Some(tls) = cause::<rustls::Error>(&error) {
            Failure::of(Code::TlsFailed, format!("TLS with the database failed: {tls}"))
        } else if error.is_closed() || cause::<std::io::Error>(&error).is_some() {
            Failure::of(Code::ConnectionFailed, "the connection to the database failed").because(&error)
        } else {
            Failure::of(Code::DatabaseFailed, "the database cannot be used as it is set up").because(&error)
        };
    };
    let (code, message) = (
        said.code().code(),
        [said.message()].into_iter().chain(said.detail()).collect::<Vec<_>>().join(": "),
    );
    let failure = match &code[..2] {
        "08" | "40" | "53" | "57" => Failure::of(Code::DatabaseBusy, message),
        _ if code == "55P03" => Failure::of(Code::DatabaseBusy, message),
        "28" | "3D" => Failure::of(Code::LoginRefused, message),
        "58" | "F0" | "XX" => Failure::of(Code::DatabaseFailed, message),
        _ => Failure::of(Code::SqlError, message),
    };
    failure.with_details(serde_json::json!({ "sqlstate": code }))
}
