//! A tenant's secrets, which are stored encrypted and are decrypted only for its runs.

use std::sync::Arc;

use sluicegate_runtime::{Failure, Secrets};
use sluicegate_store::hosting::{Definitions, SealedSecret};

use super::{Change, Tenant};
use crate::server::Shared;

/// Where a tenant's runtime gets secrets. Each is read from the store when it is needed.
pub(super) fn of_tenant(shared: &Arc<Shared>, tenant_id: &str) -> Arc<dyn Secrets> {
    let shared = shared.clone();
    let store = shared.store.for_tenant(tenant_id);
    Arc::new(move |name: &str| match Definitions::of(&store).find::<SealedSecret>(name) {
        Ok(Some(secret)) => shared.secret_key.open(store.owner().key(), name, &secret.sealed),
        Ok(None) => None,
        Err(failure) => {
            tracing::error!("{failure}");
            None
        }
    })
}

impl Tenant {
    pub(crate) async fn put_secret(&self, name: &str, value: &str) -> Result<Change, Failure> {
        let sealed = self.shared.secret_key.seal(&self.id, name, value);
        self.save_definition(name, &SealedSecret { sealed, updated: jiff::Timestamp::now() }).await
    }

    pub(crate) async fn delete_secret(&self, name: &str) -> Result<(), Failure> {
        self.delete_definition::<SealedSecret>(name).await
    }
}
