//! The tenants of a store.

use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::{Digest, Failure, Usage};

use super::tokens;
use crate::runs::Runs;
use crate::sql::{Json, Queries};
use crate::{Owner, Store};

/// A tenant, with settings of the server's type.
pub struct TenantRow<Settings> {
    /// What its rows are stored under. No later tenant has the same.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Its grants and quotas.
    pub settings: Settings,
    /// All that it has used, as it was last saved.
    pub usage: Usage,
}

/// The tenants of a store.
pub struct Tenants<'a> {
    pub(super) store: &'a Store,
}

impl<'a> Tenants<'a> {
    /// The tenants of `store`, whoever owns that handle.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// Fails unless the table can be read.
    pub fn check_readable(&self) -> Result<(), Failure> {
        self.store.read(|db| db.exists("SELECT 1 FROM tenants", []))?;
        Ok(())
    }

    /// Every tenant, in the order of their names.
    pub fn all<S: DeserializeOwned>(&self) -> Result<Vec<TenantRow<S>>, Failure> {
        self.select("ORDER BY name", [])
    }

    /// The tenant of that name.
    pub fn find<S: DeserializeOwned>(&self, name: &str) -> Result<Option<TenantRow<S>>, Failure> {
        Ok(self.select("WHERE name = ?", [name])?.pop())
    }

    fn select<S: DeserializeOwned>(
        &self,
        rest: &str,
        values: impl rusqlite::Params,
    ) -> Result<Vec<TenantRow<S>>, Failure> {
        let sql = format!("SELECT id, name, settings, usage FROM tenants {rest}");
        let rows = self.store.read(|db| db.rows(&sql, values))?;
        let tenant = |(id, name, Json(settings), Json(usage))| TenantRow { id, name, settings, usage };
        Ok(rows.into_iter().map(tenant).collect())
    }

    /// Adds a tenant together with its first token, unless the name is taken. It says whether it did.
    pub async fn add(
        &self,
        id: String,
        name: String,
        settings: impl Serialize + Send + 'static,
        token: Digest,
        scope: impl Serialize + Send + 'static,
    ) -> Result<bool, Failure> {
        let add = move |db: &Connection| {
            let sql = "INSERT OR IGNORE INTO tenants (id, name, settings) VALUES (?, ?, ?)";
            let is_new = db.run(sql, params![id, name, Json(settings)])? > 0;
            if is_new {
                tokens::insert(db, token, Some(&id), &scope)?;
            }
            Ok(is_new)
        };
        self.store.write(add).await
    }

    /// Replaces the settings of the tenant with this id.
    pub async fn set_settings(
        &self,
        id: String,
        settings: impl Serialize + Send + 'static,
    ) -> Result<(), Failure> {
        self.store
            .write(|db| db.run("UPDATE tenants SET settings = ? WHERE id = ?", (Json(settings), id)))
            .await?;
        Ok(())
    }

    /// Replaces the usage of each of these tenants, which are given by their ids.
    pub async fn save_usage(&self, usages: Vec<(String, Usage)>) -> Result<(), Failure> {
        let save = |db: &Connection| {
            for (id, usage) in usages {
                db.run("UPDATE tenants SET usage = ? WHERE id = ?", (Json(usage), id))?;
            }
            Ok(())
        };
        self.store.write(save).await
    }

    /// Removes a tenant, whose tokens stop working at once. [`purge`](Self::purge) deletes what it had.
    pub async fn remove(&self, id: String) -> Result<(), Failure> {
        self.store.write(|db| db.run("DELETE FROM tenants WHERE id = ?", [id])).await?;
        Ok(())
    }

    /// Deletes the rows of all tenants that have been removed, and then all that nothing uses. A run or an
    /// agent that is still being driven stays, and is found again the next time.
    pub async fn purge(&self) -> Result<(), Failure> {
        let sql = "SELECT tenant FROM runs UNION SELECT tenant FROM agents EXCEPT SELECT id FROM tenants";
        let owners: Vec<Owner> = self.store.read(|db| db.column(sql, []))?;
        for owner in owners.iter().filter(|owner| owner.is_tenant()) {
            let store = self.store.for_tenant(owner.key());
            Runs::of(&store).delete_all().await?;
            for agent in store.agents()? {
                let _ = store.forget_agent(&agent).await;
            }
        }
        let delete = |db: &Connection| {
            for table in ["tokens", "components", "definitions"] {
                let sql = format!(
                    "DELETE FROM {table} WHERE tenant NOTNULL AND tenant NOT IN (SELECT id FROM tenants)"
                );
                db.run(&sql, [])?;
            }
            Ok(())
        };
        self.store.write(delete).await?;
        self.store.sweep().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agents::Ledger;
    use crate::hosting::Tokens;
    use crate::testing::empty_store;

    async fn add(store: &Store, id: &str, name: &str) -> bool {
        let token = Digest::of(id.as_bytes());
        Tenants::of(store).add(id.to_owned(), name.to_owned(), (), token, "all").await.unwrap()
    }

    #[tokio::test]
    async fn a_name_that_is_taken_adds_neither_a_tenant_nor_a_token() {
        let (store, _folder) = empty_store();
        assert!(add(&store, "acme.1", "acme").await);
        assert!(!add(&store, "acme.2", "acme").await);
        assert_eq!(Tenants::of(&store).find::<()>("acme").unwrap().unwrap().id, "acme.1");
        assert_eq!(Tokens::of(&store).all::<String>().unwrap().len(), 1);
    }

    #[tokio::test]
    async fn purging_deletes_what_removed_tenants_had_and_nothing_else() {
        let (store, _folder) = empty_store();
        add(&store, "gone.1", "gone").await;
        add(&store, "kept.1", "kept").await;
        let owners = [store.for_tenant("gone.1"), store.for_tenant("kept.1"), store.clone()];
        for owner in &owners {
            Ledger::open(owner, "mirror").await.unwrap();
        }
        Tenants::of(&store).remove("gone.1".to_owned()).await.unwrap();
        assert_eq!(Tokens::of(&store).all::<String>().unwrap().len(), 1);
        Tenants::of(&store).purge().await.unwrap();
        assert_eq!(owners.map(|owner| owner.agents().unwrap().len()), [0, 1, 1]);
    }
}
