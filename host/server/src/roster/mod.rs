//! The tenants and tokens of a store. The command line and a running server may both change them.

mod settings;
mod tokens;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use rusqlite::{Connection, params};
use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_engine::sql::{Json, Queries};
use sluicegate_engine::{Old, Store, random_bytes};
use sluicegate_runtime::{Code, Failure, Usage};

pub use self::settings::{Allowed, Quotas, Settings};
pub use self::tokens::{Issued, Scope, TokenInfo};
use crate::names;

/// A tenant, as the operator sees it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct TenantInfo {
    /// Its name.
    pub name: String,
    /// What its data is stored under, and the name of its folder. No later tenant has the same.
    pub id: String,
    /// Its grants and quotas.
    #[serde(flatten)]
    pub settings: Settings,
    /// All that it has used, up to a few seconds ago.
    pub usage: Usage,
}

/// The tenants and tokens of a store.
pub struct Roster {
    store: Store,
    /// Grows by a byte with each change, which a server can afford to look for at every request.
    bell: File,
}

pub(crate) fn disk_failure(error: impl std::error::Error) -> Failure {
    Failure::of(Code::StoreFailed, "the server cannot use its disk").because(&error)
}

impl Roster {
    /// The roster in `store`.
    pub fn open(store: Store) -> Result<Self, Failure> {
        let bell = File::options().create(true).append(true).open(store.folder().join("roster.changes"));
        Ok(Self { store, bell: bell.map_err(disk_failure)? })
    }

    /// A number that is different after any change, by any process.
    pub(crate) fn version(&self) -> Result<u64, Failure> {
        Ok(rustix::fs::fstat(&self.bell).map_err(disk_failure)?.st_size as u64)
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (store, mut bell) = (self.store.clone(), self.bell.try_clone().map_err(disk_failure)?);
        // A task of its own, so that a client who goes away cannot part the change from the bell.
        let changed = tokio::spawn(async move {
            let value = store.write(change).await?;
            bell.write_all(b".").map_err(disk_failure).map(|()| value)
        });
        changed.await.map_err(disk_failure)?
    }

    /// Where the tenant with this id keeps its `files`.
    pub(crate) fn home(&self, id: &str) -> PathBuf {
        self.store.folder().join("tenants").join(id)
    }

    /// Every tenant, in the order of their names.
    pub fn tenants(&self) -> Result<Vec<TenantInfo>, Failure> {
        self.select("SELECT name, id, settings, usage FROM tenants ORDER BY name", [])
    }

    /// One tenant.
    pub fn tenant(&self, name: &str) -> Result<TenantInfo, Failure> {
        let mut found =
            self.select("SELECT name, id, settings, usage FROM tenants WHERE name = ?", [name])?;
        found.pop().ok_or_else(|| names::not_found("tenant", name))
    }

    fn select(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<TenantInfo>, Failure> {
        let info = |(name, id, Json(settings), Json(usage))| TenantInfo { name, id, settings, usage };
        Ok(self.store.read(|db| db.all(sql, values))?.into_iter().map(info).collect())
    }

    /// Adds a tenant, and gives its first token.
    pub async fn add(&self, name: &str, settings: Settings) -> Result<Issued, Failure> {
        names::check("tenant", name).and(settings.check())?;
        let (id, issued) = (format!("{name}.{}", hex::encode(&random_bytes()[..6])), Issued::new());
        let (owned, save_token) = (name.to_owned(), issued.saver(Some(id.clone()), Scope::All));
        let add = move |db: &Connection| {
            let sql = "INSERT OR IGNORE INTO tenants (id, name, settings) VALUES (?, ?, ?)";
            (db.run(sql, params![id, owned, Json(settings)])? > 0).then(|| save_token(db)).transpose()
        };
        let taken = || Failure::of(Code::AlreadyExists, format!("there is a tenant `{name}` already"));
        self.change(add).await?.map(|()| issued).ok_or_else(taken)
    }

    /// Replaces a tenant's grants and quotas.
    pub async fn set(&self, name: &str, settings: Settings) -> Result<(), Failure> {
        let (id, sql) = (self.tenant(name)?.id, "UPDATE tenants SET settings = ? WHERE id = ?");
        settings.check()?;
        self.change(move |db| db.run(sql, params![Json(settings), id]).map(drop)).await
    }

    /// Deletes a tenant with all that is its own. A running server stops its runs, and deletes what they held.
    pub async fn remove(&self, name: &str) -> Result<(), Failure> {
        let id = self.tenant(name)?.id;
        self.change(move |db| db.run("DELETE FROM tenants WHERE id = ?", [id])).await?;
        self.purge().await
    }

    /// Deletes what belonged to tenants that are gone, as far as nothing holds it.
    pub(crate) async fn purge(&self) -> Result<(), Failure> {
        let folders = std::fs::read_dir(self.home("")).into_iter().flatten().flatten();
        let mut owners: Vec<String> =
            folders.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        let sql =
            "SELECT tenant FROM runs WHERE tenant != '' UNION SELECT tenant FROM agents WHERE tenant != ''";
        owners.extend(self.store.read(|db| db.all(sql, []))?.into_iter().map(|(id,)| id));
        let present: std::collections::HashSet<_> =
            self.tenants()?.into_iter().map(|tenant| tenant.id).collect();
        for id in owners.iter().filter(|id| !present.contains(*id)) {
            let (store, mut runs) = (self.store.for_tenant(id), Vec::new());
            for calls in [false, true] {
                runs.extend(store.old_runs(Old { calls, ..Old::default() })?);
            }
            store
                .delete_runs(
                    runs.into_iter().chain(store.unfinished()?.into_iter().map(|(id, _)| id)).collect(),
                )
                .await?;
            // What is still in use is found again the next time.
            for agent in store.agents()? {
                let _ = store.forget_agent(&agent).await;
            }
            let _ = tokio::fs::remove_dir_all(self.home(id)).await;
        }
        let delete = |db: &Connection| {
            ["tokens", "components", "definitions"].iter().try_for_each(|table| {
                db.run(
                    &format!(
                        "DELETE FROM {table} WHERE tenant NOTNULL AND tenant NOT IN (SELECT id FROM tenants)"
                    ),
                    [],
                )
                .map(drop)
            })
        };
        self.store.write(delete).await?;
        self.store.sweep().await
    }
}
