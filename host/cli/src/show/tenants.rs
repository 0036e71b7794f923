//! Lists of tenants and of tokens.

use sluicegate_runtime::Size;
use sluicegate_server::{TenantInfo, TokenInfo};

use super::format;
use super::table::table_with_heading;

pub fn list(tenants: &[TenantInfo]) -> String {
    let rows = tenants.iter().map(|TenantInfo { name, usage, .. }| {
        [
            name.clone(),
            usage.runs.to_string(),
            usage.failures.to_string(),
            format::duration(usage.cpu_seconds * 1000.0),
            Size(usage.bytes_in).to_string(),
            Size(usage.bytes_out).to_string(),
        ]
    });
    table_with_heading("", ["name", "runs", "failures", "cpu", "read", "written"], rows)
}

pub fn tokens(tokens: &[TokenInfo]) -> String {
    let rows = tokens.iter().map(|token| {
        [
            token.id.clone(),
            token.tenant.as_deref().unwrap_or("(operator)").to_owned(),
            token.scope.to_string(),
            format::local_time(token.created),
        ]
    });
    table_with_heading("", ["id", "tenant", "scope", "created"], rows)
}
