//! Hosts many tenants in one process, behind an HTTP API and a web console.
//!
//! The [`Roster`] is what an operator manages: tenants, what they are granted, and tokens. A
//! [`Server`] serves all that are on it.

mod api;
mod host;
mod listen;
mod names;
mod roster;
mod tenant;
mod upkeep;

pub use host::{Options, Server};
pub use listen::bind;
pub use roster::{Allowed, Issued, Quotas, Roster, Scope, Settings, TenantInfo, TokenInfo};
pub use tenant::Outline;
