//! Who drives what. These are the system's file locks, so one is free the moment its holder dies.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use sluicegate_runtime::{Digest, Failure};

use super::{Store, error};

const RETRY: Duration = Duration::from_millis(10);

/// Held until it is dropped.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

fn path(folder: &Path, key: &str) -> PathBuf {
    folder.join("locks").join(Digest::of(key.as_bytes()).hex())
}

impl Lock {
    fn try_take(folder: &Path, key: &str) -> Result<Option<Self>, Failure> {
        let path = path(folder, key);
        let attempt = || loop {
            let file = File::options().create(true).append(true).open(&path)?;
            match file.try_lock() {
                Ok(()) => {}
                // One who is only looking holds it shared, for a moment.
                Err(TryLockError::WouldBlock) if file.try_lock_shared().is_ok() => continue,
                Err(TryLockError::WouldBlock) => return io::Result::Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The last holder removes the file, which may have happened since it was opened.
            if fs::metadata(&path)
                .is_ok_and(|named| file.metadata().is_ok_and(|held| held.ino() == named.ino()))
            {
                return Ok(Some(Self { path: path.clone(), _file: file }));
            }
        };
        attempt().map_err(|error| error::io(folder, &error))
    }

    /// For a lock that is only ever held for a moment.
    pub(super) fn wait_briefly(folder: &Path, key: &str) -> Result<Self, Failure> {
        loop {
            match Self::try_take(folder, key)? {
                Some(lock) => return Ok(lock),
                None => std::thread::sleep(RETRY),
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

impl Store {
    /// The lock named `key`, unless someone holds it.
    #[doc(hidden)]
    pub fn try_lock(&self, key: &str) -> Result<Option<Lock>, Failure> {
        Lock::try_take(&self.shared.folder, key)
    }

    pub(crate) async fn lock(&self, key: &str) -> Result<Lock, Failure> {
        loop {
            match self.try_lock(key)? {
                Some(lock) => return Ok(lock),
                None => tokio::time::sleep(5 * RETRY).await,
            }
        }
    }

    pub(crate) fn is_locked(&self, key: &str) -> bool {
        File::open(path(&self.shared.folder, key)).is_ok_and(|file| file.try_lock_shared().is_err())
    }
}
