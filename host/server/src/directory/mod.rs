//! The tenants and tokens of a store. The command line and a running server may both change them.
//!
//! Beside the store lies a file, `roster.changes`, to which every change adds one byte once it is
//! committed. The file's length is therefore a version of the directory, which any process can read
//! cheaply. `live_tenants` says how a server uses it.
//!
//! A tenant's data is kept under its id, which is its name and a random suffix. Removing a tenant
//! therefore takes effect at once, and [`TenantDirectory::purge`] can delete the data later, with no danger to
//! a new tenant of the same name.

mod settings;
mod tokens;

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::{Code, Failure, Usage};
use sluicegate_store::Store;
use sluicegate_store::hosting::{TenantRow, Tenants, random_bytes};

pub use self::settings::{Allowed, Quotas, Settings};
pub use self::tokens::{Issued, Scope, TokenInfo};
use crate::failures::{disk_failure, not_found};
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

impl From<TenantRow<Settings>> for TenantInfo {
    fn from(TenantRow { id, name, settings, usage }: TenantRow<Settings>) -> Self {
        Self { name, id, settings, usage }
    }
}

/// The tenants and tokens of a store.
pub struct TenantDirectory {
    store: Store,
    /// The file whose length is the directory's version.
    changes: File,
}

impl TenantDirectory {
    /// Opens the directory of `store`, whether or not a server is using it.
    pub fn open(store: Store) -> Result<Self, Failure> {
        let path = store.folder().join("roster.changes");
        let changes = File::options().create(true).append(true).open(path).map_err(disk_failure)?;
        Ok(Self { store, changes })
    }

    /// A number that grows with every change, whichever process makes it.
    pub(crate) fn version(&self) -> Result<u64, Failure> {
        let status = rustix::fs::fstat(&self.changes).map_err(disk_failure)?;
        Ok(status.st_size as u64)
    }

    /// Makes a change in the store, and then raises the version.
    async fn change<T, F>(&self, write: impl FnOnce(Store) -> F + Send + 'static) -> Result<T, Failure>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send,
    {
        let store = self.store.clone();
        let mut changes = self.changes.try_clone().map_err(disk_failure)?;
        // It has a task of its own, so that a client who disconnects cannot stop it between the two.
        let task = tokio::spawn(async move {
            let value = write(store).await?;
            changes.write_all(b".").map_err(disk_failure)?;
            Ok(value)
        });
        task.await.map_err(disk_failure)?
    }

    /// The folder in which each tenant has a folder that is named by its id.
    pub(crate) fn tenants_folder(&self) -> PathBuf {
        self.store.folder().join("tenants")
    }

    /// Every tenant, in the order of their names.
    pub fn tenants(&self) -> Result<Vec<TenantInfo>, Failure> {
        Ok(Tenants::of(&self.store).all()?.into_iter().map(TenantInfo::from).collect())
    }

    /// The tenant with this name. It is a failure if there is none.
    pub fn tenant(&self, name: &str) -> Result<TenantInfo, Failure> {
        match Tenants::of(&self.store).find(name)? {
            Some(row) => Ok(row.into()),
            None => Err(not_found("tenant", name)),
        }
    }

    /// Adds a tenant, and returns its first token.
    pub async fn add(&self, name: &str, settings: Settings) -> Result<Issued, Failure> {
        names::check("tenant", name)?;
        settings.check()?;
        let id = format!("{name}.{}", hex::encode(&random_bytes()[..6]));
        let issued = Issued::new();
        let digest = issued.digest();
        let owned_name = name.to_owned();
        let add =
            async move |store| Tenants::of(&store).add(id, owned_name, settings, digest, Scope::All).await;
        let was_added = self.change(add).await?;
        if !was_added {
            return Err(Failure::of(Code::AlreadyExists, format!("there is a tenant `{name}` already")));
        }
        Ok(issued)
    }

    /// Replaces a tenant's grants and quotas.
    pub async fn set(&self, name: &str, settings: Settings) -> Result<(), Failure> {
        let id = self.tenant(name)?.id;
        settings.check()?;
        self.change(async |store| Tenants::of(&store).set_settings(id, settings).await).await
    }

    /// Deletes a tenant and all of its data. A running server stops its runs, and deletes what they held.
    pub async fn remove(&self, name: &str) -> Result<(), Failure> {
        let id = self.tenant(name)?.id;
        self.change(async |store| Tenants::of(&store).remove(id).await).await?;
        self.purge().await
    }

    /// Deletes what belonged to tenants that are gone, as far as nothing holds it.
    pub(crate) async fn purge(&self) -> Result<(), Failure> {
        // The folders are listed first, so that a tenant who is added meanwhile is not taken for one that is gone.
        let folders: Vec<_> = match std::fs::read_dir(self.tenants_folder()) {
            Ok(entries) => entries.filter_map(Result::ok).collect(),
            Err(_) => Vec::new(),
        };
        let present: HashSet<String> = self.tenants()?.into_iter().map(|tenant| tenant.id).collect();
        for folder in folders {
            if folder.file_name().to_str().is_some_and(|id| !present.contains(id)) {
                // What is still in use is found again the next time.
                let _ = tokio::fs::remove_dir_all(folder.path()).await;
            }
        }
        Tenants::of(&self.store).purge().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn removing_a_tenant_deletes_its_folder_and_no_other() {
        let data = tempfile::tempdir().unwrap();
        let directory = TenantDirectory::open(Store::open(data.path()).unwrap()).unwrap();
        let mut folders = Vec::new();
        for name in ["gone", "kept"] {
            directory.add(name, Settings::default()).await.unwrap();
            let folder = directory.tenants_folder().join(directory.tenant(name).unwrap().id);
            std::fs::create_dir_all(folder.join("files")).unwrap();
            folders.push(folder);
        }
        let version = directory.version().unwrap();

        directory.remove("gone").await.unwrap();
        assert!(!folders[0].exists() && folders[1].exists());
        assert!(directory.version().unwrap() > version);
        assert_eq!(directory.tokens().unwrap().len(), 1);
    }
}
