//! Opening a store, and the two ways in which the rest of this crate reaches its tables.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::Connection;
use sluicegate_runtime::{Code, Failure};

use crate::lock::{self, Lock};
use crate::writer::Writer;
use crate::{Owner, error, schema};

pub(crate) const FILE: &str = "sluicegate.db";

/// How long a statement waits for another process's write, before the store counts as busy.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Where runs and agents are recorded. Cloning it is cheap.
#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    owner: Owner,
}

/// What all handles on one store share.
struct Database {
    folder: PathBuf,
    writer: Writer,
    /// Connections for reading that are not in use. Another is opened whenever there is none.
    idle_readers: Mutex<Vec<Connection>>,
}

impl Store {
    /// `SLUICEGATE_DATA_DIR`, or else the platform's usual folder.
    pub fn usual_folder() -> Result<PathBuf, Failure> {
        if let Some(chosen) = std::env::var_os("SLUICEGATE_DATA_DIR").filter(|folder| !folder.is_empty()) {
            return Ok(chosen.into());
        }
        match directories::ProjectDirs::from("", "", "sluicegate") {
            Some(folders) => Ok(folders.data_dir().to_owned()),
            None => Err(Failure::of(Code::NoDataFolder, "there is no home folder to keep runs in")
                .hint("set SLUICEGATE_DATA_DIR")),
        }
    }

    /// Opens the store in `folder`, creating it or bringing it up to this version's format.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, Failure> {
        let folder = folder.into();
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder.join(lock::FOLDER))
            .map_err(|error| error::io(&folder, &error))?;

        // Switching to WAL does not wait for other processes as a transaction would.
        let _setting_up = Lock::for_set_up(&folder)?;
        let mut connection = connect(&folder).map_err(|error| error::sqlite(&folder, &error))?;
        schema::bring_up_to_date(&mut connection, &folder)?;

        let writer = Writer::start(connection, folder.clone())?;
        let database = Database { folder, writer, idle_readers: Mutex::default() };
        Ok(Self { database: Arc::new(database), owner: Owner::Local })
    }

    /// Commits on the thread that asks, which then blocks. It saves two switches of thread for
    /// each commit, and suits a process that drives only one thing.
    #[must_use]
    pub fn blocking(self) -> Self {
        self.database.writer.commit_on_callers_thread();
        self
    }

    /// The same store, as one tenant sees it.
    #[must_use]
    pub fn for_tenant(&self, tenant: &str) -> Self {
        Self { database: self.database.clone(), owner: Owner::from_key(tenant) }
    }

    /// Whose runs and agents this handle sees and writes.
    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.database.folder
    }

    /// Runs `query` on one consistent view of the store.
    pub(crate) fn read<T>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Failure> {
        let failed = |error| error::sqlite(self.folder(), &error);
        let idle = self.database.idle_readers.lock().pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => connect(self.folder()).map_err(failed)?,
        };
        let answer = connection.transaction().and_then(|snapshot| query(&snapshot)).map_err(failed)?;
        self.database.idle_readers.lock().push(connection);
        Ok(answer)
    }

    /// Makes a change, and answers when it is on disk. If `change` fails, all that it did is undone.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        self.database.writer.write(change).await
    }

    /// Runs a single statement that nobody waits for, no later than the next change that somebody does.
    pub(crate) fn write_behind(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) {
        self.database.writer.write_behind(change);
    }
}

fn connect(folder: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(folder.join(FILE))?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(64);
    connection
        .execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -16384")?;
    Ok(connection)
}
