//! `/v1/workflows`, apart from running them.

use axum::Json;
use axum::extract::Path;
use axum::response::NoContent;
use sluicegate_runtime::{Failure, Size};

use crate::api::extract::{AsTenant, ByName, Query, Upload, UseParams, scope};
use crate::api::media::Yaml;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::names;
use crate::tenant::{Outline, Saved, StoredFile, Tenant, WorkflowInfo};

const MAX_FILE: Size = Size::mib(1);

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<WorkflowInfo>>, Problem> {
    let read = |after: &str, limit| {
        let stored = tenant.definitions().page(after, limit)?;
        Ok(stored.into_iter().map(|(name, file)| WorkflowInfo::new(name, file)).collect())
    };
    Ok(Json(paging.page(read, |workflow| workflow.name.clone())?))
}

pub(crate) async fn show(
    tenant: AsTenant<scope::Read>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Json<WorkflowInfo>, Problem> {
    let file = tenant.definition(&name)?;
    Ok(Json(WorkflowInfo::new(name, file)))
}

pub(crate) async fn outline(
    tenant: AsTenant<scope::RunWorkflow>,
    Path(ByName { name }): Path<ByName>,
) -> Result<Json<Outline>, Problem> {
    Ok(Json(tenant.workflow(&name).await?.outline.clone()))
}

pub(crate) async fn put(
    tenant: AsTenant<scope::Upload>,
    Path(ByName { name }): Path<ByName>,
    uses: Result<UseParams, Problem>,
    upload: Upload<Yaml>,
) -> Result<Saved<Json<WorkflowInfo>>, Problem> {
    names::check("workflow", &name)?;
    let file = read_file(&tenant, &name, uses?, upload).await?;
    Ok(tenant.put_workflow(&name, file).await?.map(Json))
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    tenant.delete_workflow(&name).await?;
    Ok(NoContent)
}

/// Reads the workflow's or agent's file that a request carries.
pub(super) async fn read_file(
    tenant: &Tenant,
    name: &str,
    UseParams(uses): UseParams,
    upload: Upload<Yaml>,
) -> Result<StoredFile, Failure> {
    let bytes = upload.into_bytes(MAX_FILE).await?;
    Ok(StoredFile { text: tenant.source(name, &bytes)?.text, uses, updated: jiff::Timestamp::now() })
}
