//! The components that a tenant has uploaded, each in one or more versions.

use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use sluicegate_runtime::{Digest, Failure, Wasm};

use crate::sql::{Json, Parsed, Queries};
use crate::time::{now, timestamp};
use crate::{Store, blobs};

/// One version of a component.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ComponentInfo")]
pub struct ComponentVersion {
    /// What `use` calls it.
    pub name: String,
    /// What pins this version, after the name and `@`.
    #[schemars(with = "String")]
    pub digest: Digest,
    /// Whether the bare name means this version.
    pub current: bool,
    /// Its size.
    pub bytes: u32,
    /// When it was last uploaded.
    #[schemars(with = "String")]
    pub uploaded: Timestamp,
    /// What it says about itself: its ports, its configuration and what it needs.
    pub description: Value,
}

impl ComponentVersion {
    /// The reference that names this version and no other.
    pub fn pinned(&self) -> String {
        format!("{}@{}", self.name, self.digest)
    }
}

impl TryFrom<&Row<'_>> for ComponentVersion {
    type Error = rusqlite::Error;

    fn try_from(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (name, Parsed(digest), current, bytes, uploaded, Json(description)) = row.try_into()?;
        Ok(Self { name, digest, current, bytes, uploaded: timestamp(uploaded), description })
    }
}

/// A version that is to be stored.
pub struct NewVersion {
    /// Its bytes. Their label is the component's name.
    pub wasm: Wasm,
    /// What it says about itself.
    pub description: Value,
    /// Whether the bare name is to mean this version from now on.
    pub current: bool,
}

/// The components of one tenant.
pub struct Components<'a> {
    store: &'a Store,
}

impl<'a> Components<'a> {
    /// The components of the owner of `store`.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// The current version of up to `limit` components whose names come after `after`.
    pub fn page(&self, after: &str, limit: u32) -> Result<Vec<ComponentVersion>, Failure> {
        self.select(
            "is_current AND name > ? ORDER BY name LIMIT ?",
            params![self.store.owner(), after, limit],
        )
    }

    /// The versions of a component: the current one first, and then the newest.
    pub fn versions(&self, name: &str) -> Result<Vec<ComponentVersion>, Failure> {
        self.select("name = ? ORDER BY is_current DESC, uploaded DESC", params![self.store.owner(), name])
    }

    /// Whether the tenant has these bytes already, under any name.
    pub fn has_digest(&self, digest: Digest) -> Result<bool, Failure> {
        let sql = "SELECT 1 FROM components WHERE tenant = ? AND digest = ?";
        self.store.read(|db| db.exists(sql, params![self.store.owner(), digest.to_string()]))
    }

    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<ComponentVersion>, Failure> {
        let sql = format!(
            "SELECT name, digest, is_current, bytes, uploaded, description FROM components
            WHERE tenant = ? AND {condition}"
        );
        self.store.read(|db| db.rows(&sql, values))
    }

    /// Stores a version with its bytes, or notes that one which is there was uploaded again.
    pub async fn put(&self, version: NewVersion) -> Result<(), Failure> {
        let owner = self.store.owner().clone();
        let put = move |db: &Connection| {
            let NewVersion { wasm, description, current } = version;
            blobs::insert(db, wasm.digest(), wasm.bytes())?;
            if current {
                let sql = "UPDATE components SET is_current = 0 WHERE tenant = ? AND name = ?";
                db.run(sql, params![owner, wasm.label()])?;
            }
            let digest = wasm.digest().to_string();
            let bytes = wasm.bytes().len() as u32;
            let sql = "INSERT OR REPLACE INTO components VALUES (?, ?, ?, ?, ?, ?, ?)";
            db.run(sql, params![owner, wasm.label(), digest, current, bytes, now(), Json(description)])?;
            Ok(())
        };
        self.store.write(put).await
    }

    /// Deletes a version. Its bytes stay until they are swept away.
    pub async fn delete(&self, version: &ComponentVersion) -> Result<(), Failure> {
        let key = (self.store.owner().clone(), version.name.clone(), version.digest.to_string());
        let sql = "DELETE FROM components WHERE tenant = ? AND name = ? AND digest = ?";
        self.store.write(|db| db.run(sql, key)).await?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Blobs;
    use crate::testing::empty_store;

    #[tokio::test]
    async fn a_name_has_one_current_version_and_its_bytes_outlive_a_sweep() {
        let (store, _folder) = empty_store();
        let store = store.for_tenant("acme");
        let components = Components::of(&store);
        for (bytes, current) in [("1", true), ("2", true), ("3", false)] {
            let wasm = Wasm::new("upper", bytes).unwrap();
            components.put(NewVersion { wasm, description: Value::Null, current }).await.unwrap();
        }
        let versions = components.versions("upper").unwrap();
        assert_eq!(versions.iter().map(|version| version.current).collect::<Vec<_>>(), [true, false, false]);
        assert_eq!(versions[0].digest, Digest::of(b"2"));

        components.delete(&versions[0]).await.unwrap();
        store.sweep().await.unwrap();
        assert!(Blobs::of(&store).get(Digest::of(b"1")).is_ok());
        assert!(Blobs::of(&store).get(Digest::of(b"2")).is_err());
    }
}
