//! Who drives what.
//!
//! These are the system's file locks, so one is free the moment that its holder dies, and nothing has
//! to time out. That is how a run is known to be interrupted: its row says `running`, and nobody
//! holds its lock. Each lock is a file in the store's folder, which its holder removes on letting go.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sluicegate_runtime::{Digest, Failure};

use crate::{Owner, Store, error};

pub(crate) const FOLDER: &str = "locks";

const SET_UP_RETRY: Duration = Duration::from_millis(10);
const RETRY: Duration = Duration::from_millis(50);

/// What a lock is on.
#[derive(Clone, Copy)]
pub enum LockName<'a> {
    /// A run, by its id. Its driver holds this.
    Run(&'a str),
    /// One of the owner's agents, by its name. Its daemon holds this.
    Agent(&'a str),
    /// One of the owner's workflow files. A run of an `exclusive` workflow holds this.
    Workflow(&'a Path),
    /// The whole store. A server holds this.
    Server,
}

impl LockName<'_> {
    /// A text that is different for each lock. Other versions may share the store, so it never changes.
    pub fn key(self, owner: &Owner) -> String {
        match self {
            Self::Run(id) => format!("run {id}"),
            Self::Agent(name) => format!("agent {} {name}", owner.key()),
            Self::Workflow(file) => format!("workflow {} {}", owner.key(), file.display()),
            Self::Server => "server".to_owned(),
        }
    }
}

/// A lock, which is held until it is dropped.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// Takes a lock, unless someone holds it.
    pub fn try_take(store: &Store, name: LockName<'_>) -> Result<Option<Self>, Failure> {
        let path = path_of(store.folder(), &name.key(store.owner()));
        Self::try_take_file(path).map_err(|error| error::io(store.folder(), &error))
    }

    /// Waits for a lock, and takes it.
    pub async fn take(store: &Store, name: LockName<'_>) -> Result<Self, Failure> {
        loop {
            match Self::try_take(store, name)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(RETRY).await,
            }
        }
    }

    pub(crate) fn is_held(store: &Store, name: LockName<'_>) -> bool {
        let path = path_of(store.folder(), &name.key(store.owner()));
        File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    /// The lock under which a store is opened. It is held only for a moment, so this blocks.
    pub(crate) fn for_set_up(folder: &Path) -> Result<Self, Failure> {
        loop {
            match Self::try_take_file(path_of(folder, "set-up")).map_err(|error| error::io(folder, &error))? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(SET_UP_RETRY),
            }
        }
    }

    fn try_take_file(path: PathBuf) -> io::Result<Option<Self>> {
        loop {
            let file = File::options().create(true).append(true).open(&path)?;
            match file.try_lock() {
                Ok(()) => {}
                // One who is only looking holds it shared, for a moment.
                Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => continue,
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The last holder removes the file, which may have happened since it was opened.
            let held = file.metadata()?;
            if fs::metadata(&path).is_ok_and(|named| named.ino() == held.ino()) {
                return Ok(Some(Self { path, _file: file }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A file that is left behind does no harm.
        let _ = fs::remove_file(&self.path);
    }
}

fn path_of(folder: &Path, key: &str) -> PathBuf {
    folder.join(FOLDER).join(Digest::of(key.as_bytes()).hex())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::empty_store;

    #[test]
    fn a_lock_has_one_holder_until_it_is_dropped() {
        let (store, _folder) = empty_store();
        let lock = Lock::try_take(&store, LockName::Run("1")).unwrap().unwrap();
        assert!(Lock::is_held(&store, LockName::Run("1")));
        assert!(Lock::try_take(&store, LockName::Run("1")).unwrap().is_none());
        drop(lock);
        assert!(!Lock::is_held(&store, LockName::Run("1")));
    }

    #[test]
    fn each_owner_has_its_own_agents_and_workflows() {
        let (store, _folder) = empty_store();
        for name in [LockName::Agent("mirror"), LockName::Workflow(Path::new("nightly.yaml"))] {
            let _lock = Lock::try_take(&store, name).unwrap().unwrap();
            assert!(Lock::try_take(&store.for_tenant("acme"), name).unwrap().is_some());
        }
    }
}
