//! The tenants and tokens of a store. The command line and a running server may both change them.

mod settings;
mod tokens;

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

    async fn change<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send>(
        &self,
        change: impl FnOnce(Store) -> F + Send + 'static,
    ) -> Result<T, Failure> {
        let (store, mut bell) = (self.store.clone(), self.bell.try_clone().map_err(disk_failure)?);
        // A task of its own, so that a client who goes away cannot part the change from the bell.
        let changed = tokio::spawn(async move {
            let value = change(store).await?;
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
        Ok(Tenants::of(&self.store).all()?.into_iter().map(TenantInfo::from).collect())
    }

    /// One tenant.
    pub fn tenant(&self, name: &str) -> Result<TenantInfo, Failure> {
        Tenants::of(&self.store)
            .find(name)?
            .map(TenantInfo::from)
            .ok_or_else(|| names::not_found("tenant", name))
    }

    /// Adds a tenant, and gives its first token.
    pub async fn add(&self, name: &str, settings: Settings) -> Result<Issued, Failure> {
        names::check("tenant", name).and(settings.check())?;
        let id = format!("{name}.{}", hex::encode(&random_bytes()[..6]));
        let issued = Issued::new();
        let digest = issued.digest();
        let owned_name = name.to_owned();
        let add =
            async move |store| Tenants::of(&store).add(id, owned_name, settings, digest, Scope::All).await;
        if !self.change(add).await? {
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

    /// Deletes a tenant with all that is its own. A running server stops its runs, and deletes what they held.
    pub async fn remove(&self, name: &str) -> Result<(), Failure> {
        let id = self.tenant(name)?.id;
        self.change(async |store| Tenants::of(&store).remove(id).await).await?;
        self.purge().await
    }

    /// Deletes what belonged to tenants that are gone, as far as nothing holds it.
    pub(crate) async fn purge(&self) -> Result<(), Failure> {
        // The folders are listed first, so that a tenant who is added meanwhile is not taken for one that is gone.
        let folders: Vec<_> = std::fs::read_dir(self.home("")).into_iter().flatten().flatten().collect();
        let present: std::collections::HashSet<_> =
            self.tenants()?.into_iter().map(|tenant| tenant.id).collect();
        for folder in folders {
            if folder.file_name().to_str().is_some_and(|id| !present.contains(id)) {
                // What is still in use is found again the next time.
                let _ = tokio::fs::remove_dir_all(folder.path()).await;
            }
        }
        Tenants::of(&self.store).purge().await
    }
}
