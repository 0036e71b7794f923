//! Storing what a tenant names: workflows, agents, schedules and secrets.

use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_engine::Store;
use sluicegate_engine::sql::{Json, Queries};
use sluicegate_runtime::{Code, Failure};

use super::Tenant;
use crate::{Quotas, names};

/// It is stored as JSON, so a field that is added needs a default.
pub(crate) trait Definition: Serialize + DeserializeOwned {
    const KIND: &str;

    /// How many a tenant may have.
    fn most(quotas: &Quotas) -> u32 {
        quotas.definitions
    }
}

pub(super) fn find<T: Definition>(store: &Store, name: &str) -> Result<Option<T>, Failure> {
    let sql = "SELECT value FROM definitions WHERE tenant = ? AND kind = ? AND name = ?";
    Ok(store.read(|db| db.first(sql, params![store.tenant(), T::KIND, name]))?.map(|(Json(value),)| value))
}

pub(super) fn too_many(kind: &str, most: u32) -> Failure {
    Failure::of(Code::CountQuota, format!("the tenant has as many {kind}s as it may: {most}"))
        .hint("delete one, or ask the operator for more")
}

impl Tenant {
    pub(crate) fn definition<T: Definition>(&self, name: &str) -> Result<T, Failure> {
        find(self.store(), name)?.ok_or_else(|| names::not_found(T::KIND, name))
    }

    /// Up to `limit` of them, in the order of their names.
    pub(crate) fn definitions<T: Definition>(
        &self,
        after: &str,
        limit: u32,
    ) -> Result<Vec<(String, T)>, Failure> {
        let sql = "SELECT name, value FROM definitions WHERE tenant = ? AND kind = ? AND name > ? ORDER BY name LIMIT ?";
        let rows = self.store().read(|db| db.all(sql, params![self.id, T::KIND, after, limit]))?;
        Ok(rows.into_iter().map(|(name, Json(value))| (name, value)).collect())
    }

    pub(super) fn all<T: Definition>(&self) -> Result<Vec<(String, T)>, Failure> {
        self.definitions("", u32::MAX)
    }

    /// Stores one within the quotas, and says whether it is new.
    pub(super) async fn define<T: Definition>(&self, name: &str, value: &T) -> Result<bool, Failure> {
        names::check(T::KIND, name)?;
        let sql =
            "SELECT count(*), coalesce(max(name = ?), 0) FROM definitions WHERE tenant = ? AND kind = ?";
        let (count, exists): (u32, bool) =
            self.store().read(|db| db.first(sql, params![name, self.id, T::KIND]))?.unwrap_or_default();
        let most = T::most(&self.limits().settings.quotas);
        if !exists && count >= most {
            return Err(too_many(T::KIND, most));
        }
        self.runtime().meter().store(serde_json::json!(value).to_string().len() as u64)?;
        self.redefine(name, value).await.map(|()| !exists)
    }

    /// Stores the server's own change to one.
    pub(super) async fn redefine<T: Definition>(&self, name: &str, value: &T) -> Result<(), Failure> {
        let row = (self.id.clone(), T::KIND, name.to_owned(), Json(serde_json::json!(value)));
        self.store()
            .write(|db| db.run("INSERT OR REPLACE INTO definitions VALUES (?, ?, ?, ?)", row).map(drop))
            .await
    }

    pub(crate) async fn undefine<T: Definition>(&self, name: &str) -> Result<(), Failure> {
        let key = (self.id.clone(), T::KIND, name.to_owned());
        let sql = "DELETE FROM definitions WHERE tenant = ? AND kind = ? AND name = ? RETURNING octet_length(value)";
        let (bytes,): (u32,) = self
            .store()
            .write(|db| db.first(sql, key))
            .await?
            .ok_or_else(|| names::not_found(T::KIND, name))?;
        self.runtime().meter().release(bytes.into());
        Ok(())
    }
}
