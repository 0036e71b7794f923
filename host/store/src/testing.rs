//! What the unit tests share.

use tempfile::TempDir;

use crate::Store;

/// An empty store, which lasts as long as its folder is held.
pub(crate) fn empty_store() -> (Store, TempDir) {
    let folder = TempDir::new().unwrap();
    (Store::open(folder.path()).unwrap(), folder)
}
