//! `/v1/tenants`, for the operator.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::api::Api;
use crate::api::extract::{AsOperator, ByName, Document, Query, scope};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::blocking::run_blocking;
use crate::{Allowed, Issued, Quotas, Settings, TenantInfo};

/// A tenant to add.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewTenant {
    name: String,
    #[serde(default)]
    grants: Allowed,
    #[serde(default)]
    quotas: Quotas,
}

pub(crate) async fn list(
    _: AsOperator<scope::Read>,
    State(api): State<Arc<Api>>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<TenantInfo>>, Problem> {
    let tenants = api.shared.directory.tenants()?;
    Ok(Json(paging.page_of(tenants, |tenant| tenant.name.clone())?))
}

pub(crate) async fn add(
    _: AsOperator<scope::All>,
    State(api): State<Arc<Api>>,
    Document(NewTenant { name, grants, quotas }): Document<NewTenant>,
) -> Result<Issued, Problem> {
    Ok(api.shared.directory.add(&name, Settings { grants, quotas }).await?)
}

pub(crate) async fn show(
    _: AsOperator<scope::Read>,
    State(api): State<Arc<Api>>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Json<TenantInfo>, Problem> {
    Ok(Json(api.shared.directory.tenant(&name)?))
}

pub(crate) async fn set(
    _: AsOperator<scope::All>,
    State(api): State<Arc<Api>>,
    Path(ByName { name }): Path<ByName>,
    Document(settings): Document<Settings>,
) -> Result<Json<TenantInfo>, Problem> {
    api.shared.directory.set(&name, settings).await?;
    Ok(Json(api.shared.directory.tenant(&name)?))
}

pub(crate) async fn remove(
    _: AsOperator<scope::All>,
    State(api): State<Arc<Api>>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    run_blocking(api.shared.directory.remove(&name))?;
    Ok(NoContent)
}
