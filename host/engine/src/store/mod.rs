//! The SQLite store. Any number of processes may use one at a time.

mod error;
mod inputs;
mod lock;
mod prune;
mod reports;
mod requests;
mod runs;
pub mod sql;
mod writer;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use sluicegate_runtime::{Code, Failure};

pub(crate) use self::inputs::RunStash;
pub use self::lock::Lock;
pub use self::prune::Old;
pub use self::reports::{Attempt, History, RunFilter, RunSummary, StoredLine, Try};
pub(crate) use self::requests::request_digest;
pub(crate) use self::runs::RunKey;
pub use self::runs::only_run;
pub(crate) use self::sql::{Json, Queries, now, put_blob, timestamp};
use self::writer::Writer;

/// Marks the file as ours: "SLGT".
const APPLICATION_ID: i32 = 0x534C_4754;

/// Entry `n` takes a store from format `n` to the next. One that has been released never changes.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];

/// Where runs and agents are recorded. Cloning it is cheap.
#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    /// All that this handle sees and writes belongs to this tenant. The command line's is "".
    tenant: Arc<str>,
}

struct Shared {
    folder: PathBuf,
    writer: Writer,
    readers: Mutex<Vec<Connection>>,
}

impl Store {
    /// `SLUICEGATE_DATA_DIR`, or else the platform's usual folder.
    pub fn usual_folder() -> Result<PathBuf, Failure> {
        let usual = || {
            directories::ProjectDirs::from("", "", "sluicegate").map(|folders| folders.data_dir().to_owned())
        };
        let chosen = std::env::var_os("SLUICEGATE_DATA_DIR").filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(usual).ok_or_else(|| {
            Failure::of(Code::NoDataFolder, "there is no home folder to keep runs in")
                .hint("set SLUICEGATE_DATA_DIR")
        })
    }

    /// Opens the store in `folder`, creating it or bringing it up to this version's format.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, Failure> {
        let folder = folder.into();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join("locks"))
            .map_err(|error| error::io(&folder, &error))?;
        // Switching to WAL does not wait for other processes as a transaction would.
        let _setting_up = Lock::wait_briefly(&folder, "set-up")?;
        let failed = |error| error::sqlite(&folder, &error);
        let mut connection = connect(&folder).map_err(failed)?;
        let (application, format, tables): (i32, u32, u32) = connection
            .query_row("SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version", [], |row| row.try_into())
            .map_err(failed)?;
        if application != APPLICATION_ID && tables > 0 {
            return Err(error::damaged(&folder));
        }
        let pending = MIGRATIONS.get(format as usize..).ok_or_else(|| {
            let message = format!(
                "the store in {} has format {format}, which is newer than this version reads",
                folder.display()
            );
            Failure::of(Code::StoreTooNew, message).hint("upgrade Sluicegate")
        })?;
        migrate(&mut connection, pending).map_err(failed)?;
        let writer = Writer::start(connection, folder.clone()).map_err(|error| error::io(&folder, &error))?;
        Ok(Self { shared: Arc::new(Shared { folder, writer, readers: Mutex::default() }), tenant: "".into() })
    }

    /// Commits on the thread that asks, which then blocks. It saves two switches of thread for
    /// each commit, and suits a process that drives only one thing.
    #[must_use]
    pub fn blocking(self) -> Self {
        self.shared.writer.callers_block.store(true, std::sync::atomic::Ordering::Relaxed);
        self
    }

    /// The same store, as one tenant sees it.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self { shared: self.shared.clone(), tenant: tenant.into() }
    }

    /// The folder that it is in.
    #[doc(hidden)]
    pub fn folder(&self) -> &Path {
        &self.shared.folder
    }

    /// Whose it is. The command line's tenant is "".
    #[doc(hidden)]
    pub fn tenant(&self) -> Arc<str> {
        self.tenant.clone()
    }

    /// Runs `query` on one consistent view of the store.
    #[doc(hidden)]
    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Failure> {
        let spare = self.shared.readers.lock().pop();
        let read = |mut connection: Connection| {
            let answer = query(&*connection.transaction()?)?;
            self.shared.readers.lock().push(connection);
            Ok(answer)
        };
        spare
            .map_or_else(|| connect(&self.shared.folder), Ok)
            .and_then(read)
            .map_err(|error| error::sqlite(&self.shared.folder, &error))
    }

    /// Makes a change, and answers when it is on disk. An error from `change` fails others' changes too.
    #[doc(hidden)]
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.shared.writer.write(change).await
    }
}

fn connect(folder: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(folder.join(error::FILE))?;
    connection.busy_timeout(Duration::from_secs(60))?;
    connection.set_prepared_statement_cache_capacity(64);
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16384")?;
    Ok(connection)
}

fn migrate(connection: &mut Connection, pending: &[&str]) -> rusqlite::Result<()> {
    if pending.is_empty() {
        return Ok(());
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction()?;
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    transaction.commit()
}
