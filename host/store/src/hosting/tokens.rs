//! The bearer tokens of a store, each of which is known only by its digest.

use jiff::Timestamp;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::{Digest, Failure};

use crate::Store;
use crate::sql::{Json, Queries};
use crate::time::{now, timestamp};

/// A token, with a scope of the server's type.
pub struct TokenRow<Scope> {
    /// The digest of the token's text.
    pub digest: Digest,
    /// Its tenant's id. The operator's tokens have none.
    pub tenant_id: Option<String>,
    /// That tenant's name.
    pub tenant_name: Option<String>,
    /// What it may do.
    pub scope: Scope,
    /// When it was made.
    pub created: Timestamp,
}

/// The tokens of a store.
pub struct Tokens<'a> {
    store: &'a Store,
}

impl<'a> Tokens<'a> {
    /// The tokens of `store`, whoever owns that handle.
    pub fn of(store: &'a Store) -> Self {
        Self { store }
    }

    /// Those of the operator and of every tenant that still exists, in the order of their digests.
    pub fn all<S: DeserializeOwned>(&self) -> Result<Vec<TokenRow<S>>, Failure> {
        let sql = "SELECT digest, tenant, name, scope, created FROM tokens LEFT JOIN tenants ON id = tenant
            WHERE (tenant IS NULL) = (name IS NULL) ORDER BY digest";
        let token = |(Json(digest), tenant_id, tenant_name, Json(scope), created)| TokenRow {
            digest,
            tenant_id,
            tenant_name,
            scope,
            created: timestamp(created),
        };
        Ok(self.store.read(|db| db.rows(sql, []))?.into_iter().map(token).collect())
    }

    /// Adds a token for the tenant with this id or, without one, for the operator.
    pub async fn add(
        &self,
        digest: Digest,
        tenant_id: Option<String>,
        scope: impl Serialize + Send + 'static,
    ) -> Result<(), Failure> {
        self.store.write(move |db| insert(db, digest, tenant_id.as_deref(), &scope)).await
    }

    /// Deletes a token.
    pub async fn revoke(&self, digest: Digest) -> Result<(), Failure> {
        self.store.write(move |db| db.run("DELETE FROM tokens WHERE digest = ?", [Json(digest)])).await?;
        Ok(())
    }
}

pub(super) fn insert(
    db: &Connection,
    digest: Digest,
    tenant_id: Option<&str>,
    scope: &impl Serialize,
) -> rusqlite::Result<()> {
    db.run("INSERT INTO tokens VALUES (?, ?, ?, ?)", params![Json(digest), tenant_id, Json(scope), now()])?;
    Ok(())
}
