//! What a server keeps: tenants and their tokens, and all that each tenant has deployed.
//!
//! The store keeps a tenant's settings, a token's scope and a definition as JSON, in types that the
//! server chooses. So the rules for those values stay in the server, and the tables stay here.

mod components;
mod definitions;
mod secret_key;
mod secrets;
mod tenants;
mod tokens;

use sluicegate_runtime::Failure;

pub use self::components::{ComponentVersion, Components, NewVersion};
pub use self::definitions::{Definition, DefinitionKind, Definitions};
pub use self::secret_key::{SecretKey, random_bytes};
pub use self::secrets::SealedSecret;
pub use self::tenants::{TenantRow, Tenants};
pub use self::tokens::{TokenRow, Tokens};
use crate::Store;
use crate::runs::Runs;
use crate::sql::Queries;

/// About how many bytes the owner of `store` has in it: components, definitions, runs and agents.
pub async fn stored_bytes(store: &Store) -> Result<u64, Failure> {
    let sql = "SELECT (SELECT total(bytes) FROM components WHERE tenant = ?1)
        + (SELECT total(octet_length(value)) FROM definitions WHERE tenant = ?1)
        + total((SELECT total(octet_length(change)) FROM agent_queue WHERE agent = agents.seq)
            + (SELECT total(octet_length(change)) FROM agent_aside WHERE agent = agents.seq)
            + (SELECT total(octet_length(id) + 48) FROM agent_latest WHERE agent = agents.seq))
        FROM agents WHERE tenant = ?1";
    let besides_runs: f64 = store.read(|db| db.value(sql, [store.owner()]))?;
    Ok(besides_runs as u64 + Runs::of(store).measure().await?)
}
