//! The tenants that are being served, and the tokens that lead to them.
//!
//! The command line changes tenants and tokens directly in the store, from another process, and a
//! change must hold from the server's next request. Reading the store for each request would be too
//! slow, so the server keeps a [`Snapshot`] in memory, with the [version](crate::TenantDirectory::version) of
//! the directory that it was made from.
//!
//! Every look at the snapshot first asks for the current version, which costs one `fstat`. If that has
//! grown, the snapshot is brought up to date before the look goes on: new tenants are started, changed
//! settings are applied, removed tenants are shut down, and the tokens are replaced. The operator's
//! routes change the directory in just the same way, so there is no second path for them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use sluicegate_runtime::{Code, Digest, Failure};

use crate::server::Shared;
use crate::tenant::Tenant;
use crate::{Scope, TenantInfo, TokenInfo};

/// Whose a token is, and what it may do.
pub(crate) struct Identity {
    pub(crate) token: Digest,
    pub(crate) holder: Holder,
    pub(crate) scope: Scope,
}

pub(crate) enum Holder {
    Operator,
    Tenant(Arc<Tenant>),
}

pub(crate) struct LiveTenants {
    shared: Arc<Shared>,
    snapshot: RwLock<Snapshot>,
}

#[derive(Default)]
struct Snapshot {
    /// There is none until the directory has been read for the first time.
    version: Option<u64>,
    by_name: HashMap<String, Arc<Tenant>>,
    identities: HashMap<Digest, Arc<Identity>>,
}

impl LiveTenants {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, snapshot: RwLock::default() }
    }

    pub(crate) fn all(&self) -> Result<Vec<Arc<Tenant>>, Failure> {
        self.read(|snapshot| snapshot.by_name.values().cloned().collect())
    }

    /// The tenants that have these names. A name that no tenant has is left out.
    pub(crate) fn named(&self, names: &[String]) -> Result<Vec<Arc<Tenant>>, Failure> {
        self.read(|snapshot| names.iter().filter_map(|name| snapshot.by_name.get(name).cloned()).collect())
    }

    /// Finds out whose the token with this digest is.
    pub(crate) fn identify(&self, token: Digest) -> Result<Arc<Identity>, Failure> {
        let identity = self.read(|snapshot| snapshot.identities.get(&token).cloned())?;
        identity
            .ok_or_else(|| Failure::of(Code::Unauthenticated, "the token is unknown, or has been revoked"))
    }

    /// Gives `look` a snapshot that has every change which was complete when this was called.
    fn read<T>(&self, look: impl FnOnce(&Snapshot) -> T) -> Result<T, Failure> {
        let directory = &self.shared.directory;
        let version = directory.version()?;
        let snapshot = self.snapshot.read();
        if snapshot.includes(version) {
            return Ok(look(&snapshot));
        }
        drop(snapshot);

        let mut snapshot = self.snapshot.write();
        // Another request may have brought it up to date while this one waited for the lock.
        if !snapshot.includes(version) {
            let tenants = directory.tenants()?;
            let tokens = directory.tokens()?;
            snapshot.update_tenants(&self.shared, tenants);
            snapshot.replace_tokens(tokens);
            snapshot.version = Some(version);
        }
        Ok(look(&snapshot))
    }
}

impl Snapshot {
    fn includes(&self, version: u64) -> bool {
        self.version.is_some_and(|own| own >= version)
    }

    fn update_tenants(&mut self, shared: &Arc<Shared>, stored: Vec<TenantInfo>) {
        // By id, since a tenant that was removed and added again has its old name but is another tenant.
        let mut previous: HashMap<String, Arc<Tenant>> =
            self.by_name.drain().map(|(_, tenant)| (tenant.id.clone(), tenant)).collect();
        for info in stored {
            let tenant = match previous.remove(&info.id) {
                Some(tenant) => {
                    tenant.apply_settings(info.settings);
                    tenant
                }
                None => Tenant::start(shared, info),
            };
            self.by_name.insert(tenant.name.clone(), tenant);
        }
        for removed in previous.values() {
            removed.shut_down_and_purge();
        }
    }

    fn replace_tokens(&mut self, tokens: Vec<TokenInfo>) {
        self.identities.clear();
        for token in tokens {
            if let Some(holder) = self.holder_of(&token) {
                let identity = Identity { token: token.digest, holder, scope: token.scope };
                self.identities.insert(token.digest, Arc::new(identity));
            }
        }
    }

    /// Tenants and tokens are read one after the other, so a token's tenant may not be here yet.
    fn holder_of(&self, token: &TokenInfo) -> Option<Holder> {
        let Some(tenant_id) = &token.tenant_id else { return Some(Holder::Operator) };
        let tenant = self.by_name.get(token.tenant.as_ref()?)?;
        if *tenant_id == tenant.id { Some(Holder::Tenant(tenant.clone())) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestServer;
    use crate::{Settings, TenantDirectory};

    #[tokio::test(flavor = "multi_thread")]
    async fn a_change_through_another_handle_holds_from_the_next_look() {
        let server = TestServer::new().await;
        let tenant = server.tenant();
        let command_line = TenantDirectory::open(server.shared().store.clone()).unwrap();

        let mut settings = Settings::default();
        settings.quotas.agents = 1;
        command_line.set("acme", settings).await.unwrap();
        assert!(Arc::ptr_eq(&server.tenant(), &tenant));
        assert_eq!(tenant.limits().settings.quotas.agents, 1);

        command_line.revoke(&server.token).await.unwrap();
        let refusal = server.tenants().identify(Digest::of(server.token.as_bytes())).err().unwrap();
        assert_eq!(refusal.code, Code::Unauthenticated);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_tenant_that_is_added_again_under_its_old_name_is_another_tenant() {
        let server = TestServer::new().await;
        let first = server.tenant();
        server.shared().directory.remove("acme").await.unwrap();
        server.shared().directory.add("acme", Settings::default()).await.unwrap();

        assert_ne!(server.tenant().id, first.id);
        assert!(first.abandoned.is_cancelled());
        assert!(server.tenants().identify(Digest::of(server.token.as_bytes())).is_err());
    }
}
