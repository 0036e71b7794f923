//! Hosts many tenants in one process, behind an HTTP API and a web console.
//!
//! The [`TenantDirectory`] is what an operator manages: tenants, their grants and quotas, and tokens. A
//! [`Server`] serves every tenant in it.
//!
//! | Module | What it holds |
//! |---|---|
//! | `server` | Starting and draining, and what all tenants share |
//! | `connections` | Accepting connections, and closing them |
//! | `api` | The routes, who may use them, and their handlers |
//! | `directory` | Tenants and tokens as they are stored |
//! | `live_tenants` | The tenants that are being served, kept in step with the directory |
//! | `tenant` | All that one tenant can do, with no HTTP in it |
//! | `background` | The work that no request asks for |

mod api;
mod background;
mod blocking;
mod connections;
mod directory;
mod failures;
mod live_tenants;
mod names;
mod server;
mod tenant;
#[cfg(test)]
mod testing;

pub use connections::bind;
pub use directory::{Allowed, Issued, Quotas, Scope, Settings, TenantDirectory, TenantInfo, TokenInfo};
pub use server::{Options, Server};
pub use tenant::Outline;
