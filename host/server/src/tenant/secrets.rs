//! A tenant's secrets, which are stored sealed and are opened only for its runs.

use std::sync::Arc;

use sluicegate_runtime::{Failure, Secrets};
use sluicegate_store::hosting::{Definitions, SealedSecret};

use super::Tenant;
use crate::host::Commons;

pub(super) fn of(commons: &Arc<Commons>, tenant: &str) -> Arc<dyn Secrets> {
    let (commons, store) = (commons.clone(), commons.store.for_tenant(tenant));
    Arc::new(move |name: &str| {
        let found = Definitions::of(&store)
            .find::<SealedSecret>(name)
            .inspect_err(|failure| tracing::error!("{failure}"));
        commons.seal.open(store.owner().key(), name, &found.ok()??.sealed)
    })
}

impl Tenant {
    /// Says whether it is new.
    pub(crate) async fn put_secret(&self, name: &str, value: &str) -> Result<bool, Failure> {
        let secret = SealedSecret {
            sealed: self.commons.seal.seal(&self.id, name, value),
            updated: jiff::Timestamp::now(),
        };
        self.define(name, &secret).await
    }
}
