//! Tenants' secrets, which are only ever stored under a [`SecretKey`].

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::{Code, Failure, Workflow};

use super::{Definition, DefinitionKind, Definitions, SecretKey};
use crate::Store;
use crate::sql::{Json, Queries};

/// A secret as it is stored.
#[derive(Serialize, Deserialize)]
pub struct SealedSecret {
    /// What [`SecretKey::seal`] made of its value.
    pub sealed: String,
    /// When it was stored.
    pub updated: Timestamp,
}

impl Definition for SealedSecret {
    const KIND: DefinitionKind = DefinitionKind::Secret;
}

impl Definitions<'_> {
    /// The secrets that a workflow grants, by name and still sealed, for a worker to open.
    pub fn sealed_secrets(&self, workflow: &Workflow) -> Result<BTreeMap<String, String>, Failure> {
        let granted: HashSet<&String> = workflow
            .enabled_steps()
            .flat_map(|step| step.pipeline.iter().flatten())
            .flat_map(|activity| &activity.allow.secrets)
            .collect();
        let secrets = self.all::<SealedSecret>()?.into_iter().filter(|(name, _)| granted.contains(name));
        Ok(secrets.map(|(name, secret)| (name, secret.sealed)).collect())
    }
}

impl SecretKey {
    /// Refuses a key that is not the one which the secrets in `store` were stored under.
    pub fn check_against(&self, store: &Store) -> Result<(), Failure> {
        let sql = "SELECT tenant, name, value FROM definitions WHERE kind = 'secret' LIMIT 1";
        let any: Option<(String, String, Json<SealedSecret>)> = store.read(|db| db.row(sql, []))?;
        if let Some((tenant, name, Json(secret))) = any
            && self.open(&tenant, &name, &secret.sealed).is_none()
        {
            return Err(Failure::of(Code::SecretKey, "the secrets in this store are under another key")
                .hint(
                    "restore `secret.key` in the data folder, or set SLUICEGATE_SECRET_KEY to what it held",
                ));
        }
        Ok(())
    }
}
