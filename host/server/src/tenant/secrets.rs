//! A tenant's secrets, which are stored sealed and are opened only for its runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sluicegate_engine::sql::{Json, Queries};
use sluicegate_runtime::{Code, Failure, Secrets, Workflow};

use super::definitions::find;
use super::{Definition, Tenant};
use crate::host::Commons;

#[derive(Serialize, Deserialize)]
pub(crate) struct Secret {
    sealed: String,
    pub(crate) updated: jiff::Timestamp,
}

impl Definition for Secret {
    const KIND: &str = "secret";
}

pub(super) fn of(commons: &Arc<Commons>, tenant: &str) -> Arc<dyn Secrets> {
    let (commons, store) = (commons.clone(), commons.store.for_tenant(tenant));
    Arc::new(move |name: &str| {
        let found = find::<Secret>(&store, name).inspect_err(|failure| tracing::error!("{failure}"));
        commons.seal.open(&store.tenant(), name, &found.ok()??.sealed)
    })
}

/// Refuses a key that is not the one which the secrets were stored under.
pub(crate) fn check_key(commons: &Commons) -> Result<(), Failure> {
    let sql = "SELECT tenant, name, value FROM definitions WHERE kind = 'secret' LIMIT 1";
    match commons.store.read(|db| db.first::<(String, String, Json<Secret>)>(sql, []))? {
        Some((tenant, name, Json(secret))) if commons.seal.open(&tenant, &name, &secret.sealed).is_none() => {
            Err(Failure::of(Code::SecretKey, "the secrets in this store are under another key").hint(
                "restore `secret.key` in the data folder, or set SLUICEGATE_SECRET_KEY to what it held",
            ))
        }
        _ => Ok(()),
    }
}

impl Tenant {
    /// Says whether it is new.
    pub(crate) async fn put_secret(&self, name: &str, value: &str) -> Result<bool, Failure> {
        let secret = Secret {
            sealed: self.commons.seal.close(&self.id, name, value),
            updated: jiff::Timestamp::now(),
        };
        self.define(name, &secret).await
    }

    /// Those that a workflow grants, still sealed.
    pub(super) fn sealed_secrets(&self, workflow: &Workflow) -> Result<BTreeMap<String, String>, Failure> {
        let activities = workflow.enabled_steps().flat_map(|step| step.pipeline.iter().flatten());
        let granted: std::collections::HashSet<&String> =
            activities.flat_map(|activity| &activity.allow.secrets).collect();
        let secrets = self.all::<Secret>()?.into_iter().filter(|(name, _)| granted.contains(name));
        Ok(secrets.map(|(name, secret)| (name, secret.sealed)).collect())
    }
}
