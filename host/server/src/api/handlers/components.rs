//! `/v1/components`

use axum::Json;
use axum::extract::Path;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_store::hosting::ComponentVersion;

use crate::api::extract::{AsTenant, ByName, Query, Upload, scope};
use crate::api::media::Wasm;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::failures::not_found;
use crate::names;
use crate::tenant::{Placement, Saved};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PutOptions {
    /// Change nothing that uses the bare name. If anything does, this version is stored only to be pinned.
    #[serde(default)]
    aside: bool,
}

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<ComponentVersion>>, Problem> {
    let read = |after: &str, limit| tenant.components().page(after, limit);
    Ok(Json(paging.page(read, |version| version.name.clone())?))
}

pub(crate) async fn versions(
    tenant: AsTenant<scope::Read>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Json<Vec<ComponentVersion>>, Problem> {
    let versions = tenant.component_versions(&name)?;
    if versions.is_empty() {
        return Err(not_found("component", &name).into());
    }
    Ok(Json(versions))
}

pub(crate) async fn put(
    tenant: AsTenant<scope::Upload>,
    Path(ByName { name }): Path<ByName>,
    options: Result<Query<PutOptions>, Problem>,
    upload: Upload<Wasm>,
) -> Result<Saved<Json<ComponentVersion>>, Problem> {
    names::check("component", &name)?;
    let Query(options) = options?;
    let placement = if options.aside { Placement::Aside } else { Placement::Current };
    let body = upload.into_reader(tenant.limits().settings.quotas.upload)?;
    Ok(tenant.put_component(&name, body, placement).await?.map(Json))
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    tenant.delete_component(&name).await?;
    Ok(NoContent)
}
