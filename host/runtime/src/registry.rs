//! How a client for `oci://` references is plugged in. The crate `sluicegate-oci` has one.

use async_trait::async_trait;
use sluicegate_workflow::{Failure, Grants};

use crate::load::Cache;
use crate::{Digest, Network, Wasm};

/// How a `use` that names an artifact in a registry begins.
pub const SCHEME: &str = "oci://";

/// Fetches components from registries. Give one to [`Builder::registry`](crate::Builder::registry).
#[async_trait]
pub trait Registry: Send + Sync + 'static {
    /// Fetches what `reference` names, and verifies any digest that pins it.
    async fn pull(&self, reference: &str, access: Access<'_>) -> Result<Wasm, Failure>;
}

/// On whose behalf a component is fetched.
pub enum Access<'a> {
    /// The machine's own user, whose credentials and cache may be used.
    User(Downloads<'a>),
    /// A confined runtime. It has no credentials, and may reach only what it is granted. It gets no
    /// cache, since another may have filled that with what this one must not see.
    Confined {
        /// The way out of the process, which enforces the grants.
        network: &'a Network,
        /// The origins that it may reach.
        grants: &'a Grants,
    },
}

/// The runtime's cache of what has been downloaded. It keeps nothing if the runtime has no cache.
#[derive(Clone, Copy)]
pub struct Downloads<'a> {
    pub(crate) cache: Option<&'a Cache>,
}

impl Downloads<'_> {
    /// The bytes that have this digest, if they are there and are whole.
    pub fn get(&self, digest: Digest) -> Option<Vec<u8>> {
        self.cache?.blob(digest)
    }

    /// Keeps bytes under their digest. If that fails, they are downloaded again the next time.
    pub fn keep(&self, bytes: &[u8]) {
        if let Some(cache) = self.cache {
            cache.keep_blob(bytes);
        }
    }
}
