//! The operator's routes: tenants and tokens.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::Deserialize;

use super::access::Needs::{All, Read};
use super::ask::Ask;
use super::reply::{Page, Paging, Reply, json, nothing};
use super::table::Table;
use crate::tenant::apart;
use crate::{Allowed, Issued, Quotas, Scope, Settings, TenantInfo, TokenInfo};

/// A tenant to add.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewTenant {
    name: String,
    #[serde(default)]
    grants: Allowed,
    #[serde(default)]
    quotas: Quotas,
}

/// A token to make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewToken {
    /// The tenant's name.
    tenant: String,
    /// `all`, which is the default, `read`, `upload` or `run:WORKFLOW`.
    #[serde(default)]
    #[schemars(with = "String")]
    scope: Scope,
}

pub(super) fn routes(table: &mut Table) {
    table
        .operator("GET /v1/tenants", Read, "List the tenants", list)
        .query::<Paging>()
        .gives::<Page<TenantInfo>>(&[200]);
    table
        .operator("POST /v1/tenants", All, "Add a tenant, and give its first token", add)
        .takes::<NewTenant>()
        .gives::<Issued>(&[201]);
    table.operator("GET /v1/tenants/{name}", Read, "Show a tenant", show).gives::<TenantInfo>(&[200]);
    table
        .operator("PUT /v1/tenants/{name}", All, "Replace a tenant's grants and quotas", set)
        .takes::<Settings>()
        .gives::<TenantInfo>(&[200]);
    table
        .operator("DELETE /v1/tenants/{name}", All, "Delete a tenant, with all that is its own", remove)
        .gives_nothing(&[204]);
    table
        .operator("GET /v1/tokens", Read, "List the tokens", tokens)
        .query::<Paging>()
        .gives::<Page<TokenInfo>>(&[200]);
    table
        .operator("POST /v1/tokens", All, "Make a token for a tenant", add_token)
        .takes::<NewToken>()
        .gives::<Issued>(&[201]);
    table.operator("DELETE /v1/tokens/{id}", All, "Revoke a token at once", revoke).gives_nothing(&[204]);
}

fn page<T: serde::Serialize>(ask: &Ask<()>, all: Vec<T>, key: fn(&T) -> String) -> Reply {
    let read = |after: &str, limit| {
        Ok(all.into_iter().filter(|item| *key(item) > *after).take(limit as usize).collect())
    };
    json(ask.query::<Paging>()?.page(read, key)?)
}

fn issued(token: Issued) -> Reply {
    Ok((StatusCode::CREATED, [(axum::http::header::CACHE_CONTROL, "no-store")], axum::Json(token))
        .into_response())
}

async fn list(ask: Ask<()>) -> Reply {
    page(&ask, ask.host.commons.roster.tenants()?, |tenant| tenant.name.clone())
}

async fn add(mut ask: Ask<()>) -> Reply {
    let NewTenant { name, grants, quotas } = ask.document().await?;
    issued(ask.host.commons.roster.add(&name, Settings { grants, quotas }).await?)
}

async fn show(ask: Ask<()>) -> Reply {
    json(ask.host.commons.roster.tenant(ask.name())?)
}

async fn set(mut ask: Ask<()>) -> Reply {
    let settings = ask.document().await?;
    ask.host.commons.roster.set(ask.name(), settings).await?;
    show(ask).await
}

async fn remove(ask: Ask<()>) -> Reply {
    nothing(apart(ask.host.commons.roster.remove(ask.name()))?)
}

async fn tokens(ask: Ask<()>) -> Reply {
    page(&ask, ask.host.commons.roster.tokens()?, |token| token.id.clone())
}

async fn add_token(mut ask: Ask<()>) -> Reply {
    let NewToken { tenant, scope } = ask.document().await?;
    issued(ask.host.commons.roster.add_token(Some(&tenant), scope).await?)
}

async fn revoke(ask: Ask<()>) -> Reply {
    nothing(ask.host.commons.roster.revoke(ask.name()).await?)
}
