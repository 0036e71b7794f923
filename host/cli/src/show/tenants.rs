//! Lists of tenants and of tokens.

use sluicegate_runtime::Size;
use sluicegate_server::{TenantInfo, TokenInfo};

use super::history::time;
use super::table::{duration, table};

fn headed<const N: usize>(heading: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    table("", &[heading.map(str::to_owned)].into_iter().chain(rows).map(Vec::from).collect::<Vec<_>>())
}

pub fn list(tenants: &[TenantInfo]) -> String {
    let row = |TenantInfo { name, usage, .. }: &TenantInfo| {
        let (read, written) = (Size(usage.bytes_in).to_string(), Size(usage.bytes_out).to_string());
        [
            name.clone(),
            usage.runs.to_string(),
            usage.failures.to_string(),
            duration(usage.cpu_seconds * 1000.0),
            read,
            written,
        ]
    };
    headed(["name", "runs", "failures", "cpu", "read", "written"], tenants.iter().map(row))
}

pub fn tokens(tokens: &[TokenInfo]) -> String {
    let row = |token: &TokenInfo| {
        [
            token.id.clone(),
            token.tenant.as_deref().unwrap_or("(operator)").to_owned(),
            token.scope.to_string(),
            time(token.created),
        ]
    };
    headed(["id", "tenant", "scope", "created"], tokens.iter().map(row))
}
