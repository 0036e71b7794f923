//! SQLite, on a thread that may block, and kept to the one file that was granted.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, Error, ErrorCode, OpenFlags, OptionalExtension, Statement};
use serde_json::Value;
use sluicegate_workflow::{Code, Failure, Grants};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::load::{CLAIM, LEDGER, RECEIPT, Receipt, Slice, Target};
use super::rows::{Column, text_of};
use super::{check_names, quoted, too_few_params};
use sluicegate_runtime::native::{self, BatchBuilder, Context, Output};

const LARGEST_VALUE: i32 = 64 << 20;
const BATCH_BYTES: usize = 128 << 10;

pub(super) struct Sqlite {
    connection: Arc<Mutex<Connection>>,
    /// Whether the statement at hand is ours, and so may begin or end the transaction.
    is_trusted: Arc<AtomicBool>,
    /// Dropping it interrupts the statement at hand. Closing the connection then rolls back.
    _interrupt: DropGuard,
}

pub(super) fn needs(path: &Path, writes: bool) -> Grants {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let folder = vec![parent.unwrap_or(".".as_ref()).display().to_string()];
    if writes {
        Grants { write: folder, ..Grants::default() }
    } else {
        Grants { read: folder, ..Grants::default() }
    }
}

/// Where the file really is, if that is in a granted folder.
fn granted(path: &Path, writes: bool, context: &Context) -> Result<std::path::PathBuf, Failure> {
    let needs = needs(path, writes);
    let name = path.display();
    let refused = || {
        Failure::of(Code::NotGranted, format!("`{name}` is in no granted folder"))
            .hint(format!("to permit it, add `{needs}`"))
    };
    let missing = |error: std::io::Error| {
        Failure::of(Code::FileNotFound, format!("cannot open `{name}`")).because(&error)
    };
    if context.policy().is_some_and(|policy| !policy.sqlite) {
        return Err(Failure::of(Code::NotGranted, "this tenant may not open SQLite files")
            .hint("SQLite runs outside the sandbox, so the operator has to grant it"));
    } else if !context.grants().lacking(&needs).is_empty() {
        return Err(refused());
    }
    for folder in &context.grants().write {
        std::fs::create_dir_all(context.folder().join(folder)).map_err(missing)?;
    }
    let whole = context.folder().join(path);
    let real = match whole.parent().zip(whole.file_name()) {
        Some((folder, file)) if writes && !whole.exists() => {
            folder.canonicalize().map(|folder| folder.join(file))
        }
        _ => whole.canonicalize(),
    };
    let real = real.map_err(missing)?;
    let folders = context.grants().write.iter().chain(context.grants().read.iter().filter(|_| !writes));
    let mut folders = folders.filter_map(|folder| context.folder().join(folder).canonicalize().ok());
    if folders.any(|folder| real.starts_with(folder)) { Ok(real) } else { Err(refused()) }
}

impl Sqlite {
    pub(super) fn open(path: &Path, writes: bool, context: &Context) -> Result<Self, Failure> {
        let access = if writes {
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE
        } else {
            OpenFlags::SQLITE_OPEN_READ_ONLY
        };
        let flags = access | OpenFlags::SQLITE_OPEN_NOFOLLOW | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection =
            Connection::open_with_flags(granted(path, writes, context)?, flags).map_err(blame)?;
        let (interrupt, is_trusted) = (CancellationToken::new(), Arc::new(AtomicBool::new(false)));
        let (interrupted, trusted) = (interrupt.clone(), is_trusted.clone());
        let authorize = move |context: AuthContext<'_>| match context.action {
            AuthAction::Attach { .. } => Authorization::Deny,
            AuthAction::Pragma { pragma_name: "table_info" | "table_xinfo" | "table_list", .. } => {
                Authorization::Allow
            }
            AuthAction::Pragma { .. } | AuthAction::Transaction { .. } | AuthAction::Savepoint { .. }
                if !trusted.load(Relaxed) =>
            {
                Authorization::Deny
            }
            _ => Authorization::Allow,
        };
        connection.authorizer(Some(authorize)).map_err(blame)?;
        let mut pace = context.pacer();
        let progress = move || {
            pace();
            interrupted.is_cancelled()
        };
        connection.progress_handler(1000, Some(progress)).map_err(blame)?;
        // Otherwise a mistyped name in double quotes is taken for a string.
        connection
            .set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)
            .map_err(blame)?;
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).map_err(blame)?;
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, LARGEST_VALUE).map_err(blame)?;
        Ok(Self {
            connection: Arc::new(Mutex::new(connection)),
            is_trusted,
            _interrupt: interrupt.drop_guard(),
        })
    }

    async fn with<T: Send + 'static>(
        &self,
        is_trusted: bool,
        work: impl FnOnce(&Connection) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.is_trusted.store(is_trusted, Relaxed);
        let connection = self.connection.clone();
        let done = tokio::task::spawn_blocking(move || work(&connection.lock())).await;
        done.map_err(|error| Failure::of(Code::InternalError, "SQLite's thread failed").because(&error))?
    }

    pub(super) async fn query(
        &self,
        sql: String,
        params: Vec<Value>,
        output: &mut Output<'_>,
    ) -> Result<(), native::Error> {
        let (sender, mut batches) = mpsc::channel(1);
        let select = self.with(false, move |connection| select(connection, &sql, &params, &sender));
        let forward = async {
            while let Some(batch) = batches.recv().await {
                output.write(batch).await?;
            }
            Ok(())
        };
        tokio::try_join!(async { select.await.map_err(native::Error::from) }, forward).map(drop)
    }
}

fn select(
    connection: &Connection,
    sql: &str,
    params: &[Value],
    sender: &mpsc::Sender<BatchBuilder>,
) -> Result<(), Failure> {
    let mut statement = prepare(connection, sql, params)?;
    check_names(statement.column_names())?;
    let keys: Vec<String> = statement.column_names().map(|name| format!("{}:", Value::from(name))).collect();
    let (mut rows, mut batch, mut size, mut json) =
        (statement.raw_query(), BatchBuilder::default(), 0, Vec::new());
    while let Some(row) = rows.next().map_err(blame)? {
        json.clear();
        for (index, key) in keys.iter().enumerate() {
            json.push(if index == 0 { b'{' } else { b',' });
            json.extend_from_slice(key.as_bytes());
            let not_text = |_| {
                Failure::of(Code::InvalidUtf8, format!("{key} holds text that is not UTF-8; cast it to BLOB"))
            };
            // Nothing fails in writing to memory.
            let _ = match row.get_ref(index).map_err(blame)? {
                ValueRef::Null => serde_json::to_writer(&mut json, &()),
                ValueRef::Integer(number) => serde_json::to_writer(&mut json, &number),
                ValueRef::Real(number) if number.is_finite() => serde_json::to_writer(&mut json, &number),
                ValueRef::Real(number) => {
                    serde_json::to_writer(&mut json, if number < 0.0 { "-Infinity" } else { "Infinity" })
                }
                ValueRef::Text(text) => {
                    serde_json::to_writer(&mut json, str::from_utf8(text).map_err(not_text)?)
                }
                ValueRef::Blob(bytes) => {
                    serde_json::to_writer(&mut json, &format!("\\x{}", hex::encode(bytes)))
                }
            };
        }
        json.push(b'}');
        batch.block(&json);
        size += json.len();
        if size >= BATCH_BYTES {
            size = 0;
            if sender.blocking_send(std::mem::take(&mut batch)).is_err() {
                break;
            }
        }
    }
    // If nothing listens, the activity has ended already.
    let _ = sender.blocking_send(batch);
    Ok(())
}

fn prepare<'a>(connection: &'a Connection, sql: &str, params: &[Value]) -> Result<Statement<'a>, Failure> {
    let mut statement = connection.prepare(sql).map_err(blame)?;
    for index in 1..=statement.parameter_count() {
        // To SQLite `$2` is a name, which it numbers by where it first stands.
        let number =
            statement.parameter_name(index).and_then(|name| name[1..].parse::<usize>().ok()).unwrap_or(index);
        let value = params.get(number.wrapping_sub(1)).ok_or_else(|| too_few_params(number, params.len()))?;
        let value = value_of(&value.to_string(), "").map_err(crate::invalid)?;
        statement.raw_bind_parameter(index, value).map_err(blame)?;
    }
    Ok(statement)
}

/// A JSON value for a column of this declared type, unless SQLite would round it there.
fn value_of(json: &str, kind: &str) -> Result<Sql, String> {
    let has = |parts: &[&str]| parts.iter().any(|part| kind.contains(part));
    let (text, is_string) = (text_of(json)?, json.starts_with('"'));
    let is_text = !has(&["INT"]) && has(&["CHAR", "CLOB", "TEXT"]);
    let is_untyped = kind.is_empty() || has(&["BLOB"]);
    let number = text
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && !is_text && !(is_string && is_untyped));
    Ok(match (json, number) {
        ("null", _) => Sql::Null,
        ("true" | "false", _) if !is_text => Sql::Integer((json == "true").into()),
        (_, Some(number)) => match text.trim().parse() {
            Ok(integer) => Sql::Integer(integer),
            Err(_) if has(&["REAL", "FLOA", "DOUB"]) || digits(&text) == digits(&format!("{number:e}")) => {
                Sql::Real(number)
            }
            Err(_) if is_untyped => Sql::Text(text.into_owned()),
            Err(_) => {
                return Err(format!("SQLite would round {text} in a column of type {kind}; declare it TEXT"));
            }
        },
        _ if is_number(kind) && !text.ends_with("Infinity") => {
            return Err(format!("{json:.100} is not a number"));
        }
        _ => match text
            .strip_prefix("\\x")
            .filter(|_| has(&["BLOB"]))
            .and_then(|digits| hex::decode(digits).ok())
        {
            Some(bytes) => Sql::Blob(bytes),
            None => Sql::Text(text.into_owned()),
        },
    })
}

/// Whether a declared type is meant for numbers. SQLite itself would store any text there.
fn is_number(kind: &str) -> bool {
    let name = kind.split(['(', ' ']).next().unwrap_or_default();
    "INT INTEGER TINYINT SMALLINT MEDIUMINT BIGINT INT2 INT4 INT8 REAL FLOAT DOUBLE NUMERIC DECIMAL"
        .split(' ')
        .any(|known| known == name)
}

/// The significant digits of a number.
fn digits(number: &str) -> String {
    let digits: String =
        number.chars().take_while(|c| !matches!(c, 'e' | 'E')).filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

impl Target for Sqlite {
    async fn begin(&mut self, key: Option<&str>) -> Result<Option<Receipt>, Failure> {
        let key = key.map(str::to_owned);
        let begin = |connection: &Connection| {
            connection.execute_batch("BEGIN IMMEDIATE")?;
            let Some(key) = key else { return Ok(None) };
            connection.execute_batch(LEDGER)?;
            connection.execute(CLAIM, [&key])?;
            connection
                .query_row(RECEIPT, [&key], |row| Ok(Receipt { rows: row.get(0)?, rejects: row.get(1)? }))
                .optional()
        };
        self.with(true, |connection| begin(connection).map_err(blame)).await
    }

    async fn execute(&mut self, sql: &str, params: &[Value]) -> Result<(), Failure> {
        let (sql, params) = (sql.to_owned(), params.to_vec());
        self.with(false, move |connection| {
            prepare(connection, &sql, &params)?.raw_query().next().map(drop).map_err(blame)
        })
        .await
    }

    async fn describe(&mut self, table: &str) -> Result<(String, Vec<Column>), Failure> {
        let table = table.to_owned();
        let describe = move |connection: &Connection| {
            let mut statement = connection
                .prepare("SELECT name, upper(type), dflt_value IS NOT NULL FROM pragma_table_info(?1)")?;
            let columns = statement.query_map([&table], |row| {
                let kind: String = row.get(1)?;
                let is_empty_null =
                    is_number(&kind) || ["BOOL", "DATE", "TIME"].iter().any(|start| kind.starts_with(start));
                Ok(Column { name: row.get(0)?, kind, has_default: row.get(2)?, is_empty_null })
            })?;
            Ok((quoted(&table), columns.collect::<Result<_, Error>>()?))
        };
        self.with(true, move |connection| describe(connection).map_err(blame)).await
    }

    async fn insert(
        &mut self,
        Slice { table, chunk, run, rows }: Slice,
        _: usize,
    ) -> Result<Vec<(usize, String)>, Failure> {
        self.with(false, move |connection| {
            let columns = &chunk.runs[run].columns;
            let (list, marks) = (table.list(columns), vec!["?"; columns.len()].join(", "));
            // `OR ABORT` overrides a table's own `ON CONFLICT`, which could end the transaction or drop a row unseen.
            let sql = format!(
                "INSERT OR ABORT INTO {} ({list}) VALUES ({marks}) {}",
                table.name,
                table.on_conflict(columns)
            );
            let (mut statement, mut values, mut bad) =
                (connection.prepare(&sql).map_err(blame)?, vec![""; table.columns.len()], Vec::new());
            for row in rows {
                chunk.spread(row, &mut values);
                let bound: Result<Vec<Sql>, _> = columns
                    .iter()
                    .map(|column| {
                        let Column { name, kind, .. } = &table.columns[*column];
                        value_of(values[*column], kind).map_err(|why| format!("{why}, in `{name}`"))
                    })
                    .collect();
                match bound.map(|bound| statement.execute(rusqlite::params_from_iter(bound))) {
                    Ok(Ok(_)) => {}
                    Ok(Err(error)) if is_about_row(&error) && !connection.is_autocommit() => {
                        bad.push((row, error.to_string()))
                    }
                    Ok(Err(error)) => return Err(blame(error)),
                    Err(why) => bad.push((row, why)),
                }
            }
            Ok(bad)
        })
        .await
    }

    async fn commit(&mut self) -> Result<(), Failure> {
        self.with(true, |connection| connection.execute_batch("COMMIT").map_err(blame)).await
    }
}

fn is_about_row(error: &Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig)
    )
}

fn blame(error: Error) -> Failure {
    use ErrorCode::{
        AuthorizationForStatementDenied, CannotOpen, DatabaseBusy, DatabaseCorrupt, DatabaseLocked, DiskFull,
        OutOfMemory, SystemIoFailure,
    };
    let message = error.to_string();
    match error.sqlite_error_code() {
        Some(DatabaseBusy | DatabaseLocked) => Failure::of(Code::DatabaseBusy, message),
        Some(DatabaseCorrupt | DiskFull | OutOfMemory | SystemIoFailure | CannotOpen) => {
            Failure::of(Code::DatabaseFailed, message)
        }
        Some(AuthorizationForStatementDenied) => {
            Failure::of(Code::SqlError, "SQL may not attach a file, set a pragma or end the transaction")
        }
        _ if error == Error::MultipleStatement => {
            Failure::of(Code::SqlError, "this is more than one statement").hint("`before` takes a list")
        }
        _ => Failure::of(Code::SqlError, message),
    }
}
