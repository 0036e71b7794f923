//! Components and workflow files, each stored once under its digest, whoever uses it.

use bytes::Bytes;
use rusqlite::{Connection, params};
use sluicegate_runtime::{Digest, Failure};

use crate::sql::Queries;
use crate::{Store, error};

/// The blobs of a store.
pub struct Blobs<'a> {
    store: &'a Store,
}

impl<'a> Blobs<'a> {
    /// The blobs of `store`, which all owners share.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// The bytes that were stored under `digest`, checked against it.
    pub fn get(&self, digest: Digest) -> Result<Bytes, Failure> {
        let sql = "SELECT bytes FROM blobs WHERE digest = ?";
        match self.store.read(|db| db.optional_value::<Vec<u8>>(sql, [digest.to_string()]))? {
            Some(bytes) if Digest::of(&bytes) == digest => Ok(bytes.into()),
            _ => Err(error::damaged(self.store.folder())),
        }
    }

    /// Stores bytes under their digest. They are swept away unless something comes to use them.
    pub async fn put(&self, bytes: Bytes) -> Result<(), Failure> {
        self.store.write(move |db| insert(db, Digest::of(&bytes), &bytes)).await
    }
}

/// Stores bytes under their digest, unless they are there already.
pub(crate) fn insert(db: &Connection, digest: Digest, bytes: &[u8]) -> rusqlite::Result<()> {
    let digest = digest.to_string();
    // Asking first spares SQLite a copy of a component that it has.
    if !db.exists("SELECT 1 FROM blobs WHERE digest = ?", [&digest])? {
        db.run("INSERT INTO blobs VALUES (?, ?)", params![digest, bytes])?;
    }
    Ok(())
}

/// Deletes those that no run and no tenant's component uses.
pub(crate) fn delete_unused(db: &Connection) -> rusqlite::Result<()> {
    let sql = "DELETE FROM blobs WHERE NOT EXISTS (SELECT 1 FROM run_blobs WHERE digest = blobs.digest)
        AND NOT EXISTS (SELECT 1 FROM components WHERE digest = blobs.digest)";
    db.run(sql, [])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Code;

    use super::*;
    use crate::testing::empty_store;

    #[tokio::test]
    async fn a_blob_comes_back_only_if_it_is_whole() {
        let (store, _folder) = empty_store();
        let digest = Digest::of(b"text");
        Blobs::of(&store).put("text".into()).await.unwrap();
        assert_eq!(Blobs::of(&store).get(digest).unwrap(), "text");

        store.write(|db| db.run("UPDATE blobs SET bytes = x'00'", [])).await.unwrap();
        assert_eq!(Blobs::of(&store).get(digest).unwrap_err().code, Code::StoreDamaged);
    }
}
