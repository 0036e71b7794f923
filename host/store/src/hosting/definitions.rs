//! What a tenant stores by name: workflows, agents, schedules and secrets.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::Failure;

use super::Tenants;
use crate::Store;
use crate::sql::{Json, Queries};

/// What a definition is. Each kind has names of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DefinitionKind {
    /// A pipeline or a plan.
    Workflow,
    /// An agent's file.
    Agent,
    /// A schedule. Its JSON has `wake`: the time at which the server is next to look at it, or null.
    Schedule,
    /// A [`SealedSecret`](super::SealedSecret).
    Secret,
}

impl DefinitionKind {
    /// The word for it, in the table and in messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Workflow => "workflow",
            Self::Agent => "agent",
            Self::Schedule => "schedule",
            Self::Secret => "secret",
        }
    }
}

/// A value that a tenant stores by name. It is stored as JSON, so a field that is added needs a default.
pub trait Definition: Serialize + DeserializeOwned {
    /// The kind that values of this type are stored as.
    const KIND: DefinitionKind;
}

/// The definitions of one tenant.
pub struct Definitions<'a> {
    store: &'a Store,
}

impl<'a> Definitions<'a> {
    /// The definitions of the owner of `store`.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// The one of that name.
    pub fn find<T: Definition>(&self, name: &str) -> Result<Option<T>, Failure> {
        let sql = "SELECT value FROM definitions WHERE tenant = ? AND kind = ? AND name = ?";
        let found = self
            .store
            .read(|db| db.optional_value(sql, params![self.store.owner(), T::KIND.name(), name]))?;
        Ok(found.map(Json::into_inner))
    }

    /// Whether there is one of that name, which this does not read.
    pub fn contains(&self, kind: DefinitionKind, name: &str) -> Result<bool, Failure> {
        let sql = "SELECT 1 FROM definitions WHERE tenant = ? AND kind = ? AND name = ?";
        self.store.read(|db| db.exists(sql, params![self.store.owner(), kind.name(), name]))
    }

    /// How many there are of a kind.
    pub fn count(&self, kind: DefinitionKind) -> Result<u32, Failure> {
        let sql = "SELECT count(*) FROM definitions WHERE tenant = ? AND kind = ?";
        self.store.read(|db| db.value(sql, params![self.store.owner(), kind.name()]))
    }

    /// Up to `limit` of those whose names come after `after`, each with its name, in the order of the names.
    pub fn page<T: Definition>(&self, after: &str, limit: u32) -> Result<Vec<(String, T)>, Failure> {
        let sql = "SELECT name, value FROM definitions WHERE tenant = ? AND kind = ? AND name > ?
            ORDER BY name LIMIT ?";
        let rows =
            self.store.read(|db| db.rows(sql, params![self.store.owner(), T::KIND.name(), after, limit]))?;
        Ok(rows.into_iter().map(|(name, Json(value))| (name, value)).collect())
    }

    /// All of a kind, each with its name, in the order of the names.
    pub fn all<T: Definition>(&self) -> Result<Vec<(String, T)>, Failure> {
        self.page("", u32::MAX)
    }

    /// Stores one, in place of any that had the name.
    pub async fn put<T: Definition>(&self, name: &str, value: &T) -> Result<(), Failure> {
        let row =
            (self.store.owner().clone(), T::KIND.name(), name.to_owned(), Json(serde_json::json!(value)));
        self.store.write(|db| db.run("INSERT OR REPLACE INTO definitions VALUES (?, ?, ?, ?)", row)).await?;
        Ok(())
    }

    /// Deletes one, and says how many bytes it took, if it was there.
    pub async fn delete(&self, kind: DefinitionKind, name: &str) -> Result<Option<u32>, Failure> {
        let key = (self.store.owner().clone(), kind.name(), name.to_owned());
        let sql = "DELETE FROM definitions WHERE tenant = ? AND kind = ? AND name = ? RETURNING octet_length(value)";
        self.store.write(|db| db.optional_value(sql, key)).await
    }
}

impl Tenants<'_> {
    /// The names of the tenants that have a schedule whose `wake` is no later than `time`.
    pub fn with_schedules_due(&self, time: i64) -> Result<Vec<String>, Failure> {
        let sql = "SELECT DISTINCT tenants.name
            FROM definitions INDEXED BY schedules_by_wake JOIN tenants ON id = tenant
            WHERE kind = 'schedule' AND value ->> 'wake' <= ?";
        self.store.read(|db| db.column(sql, [time]))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use sluicegate_runtime::Digest;

    use super::*;
    use crate::testing::empty_store;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Schedule {
        wake: Option<i64>,
    }

    impl Definition for Schedule {
        const KIND: DefinitionKind = DefinitionKind::Schedule;
    }

    #[tokio::test]
    async fn a_definition_belongs_to_one_tenant_and_one_kind() {
        let (store, _folder) = empty_store();
        let acme = store.for_tenant("acme");
        Definitions::of(&acme).put("nightly", &Schedule { wake: None }).await.unwrap();
        assert_eq!(Definitions::of(&acme).find("nightly"), Ok(Some(Schedule { wake: None })));
        assert_eq!(Definitions::of(&store.for_tenant("other")).find::<Schedule>("nightly"), Ok(None));
        assert_eq!(Definitions::of(&acme).delete(DefinitionKind::Workflow, "nightly").await, Ok(None));
        assert_eq!(Definitions::of(&acme).delete(DefinitionKind::Schedule, "nightly").await, Ok(Some(13)));
    }

    #[tokio::test]
    async fn only_tenants_whose_schedules_are_due_are_woken() {
        let (store, _folder) = empty_store();
        for (name, wake) in [("early", Some(10)), ("late", Some(11)), ("never", None)] {
            Tenants::of(&store)
                .add(name.into(), name.into(), (), Digest::of(name.as_bytes()), ())
                .await
                .unwrap();
            Definitions::of(&store.for_tenant(name)).put("nightly", &Schedule { wake }).await.unwrap();
        }
        assert_eq!(Tenants::of(&store).with_schedules_due(10).unwrap(), ["early"]);
    }
}
