//! `/v1/agents`

use axum::extract::Path;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::Deserialize;

use super::workflows::read_file;
use crate::api::extract::{AsTenant, ByName, Document, Query, Upload, UseParams, scope};
use crate::api::media::Yaml;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::api::response::JsonWithoutHostPaths;
use crate::names;
use crate::tenant::{AgentInfo, Saved, Tenant};

/// How many of an agent's parked entries are shown, and as many failed ones.
const SHOWN_ENTRIES: u32 = 100;

type AgentJson = JsonWithoutHostPaths<AgentInfo>;

/// Which entries to resubmit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Retry {
    /// Their ids. Without any, all that failed or are parked.
    #[serde(default)]
    ids: Vec<String>,
}

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(paging): Query<Paging>,
) -> Result<JsonWithoutHostPaths<Page<AgentInfo>>, Problem> {
    let read = |after: &str, limit| tenant.list_agents(after, limit);
    Ok(JsonWithoutHostPaths(paging.page(read, |agent| agent.name.clone())?))
}

pub(crate) async fn show(
    tenant: AsTenant<scope::Read>,
    Path(ByName { name }): Path<ByName>,
) -> Result<AgentJson, Problem> {
    describe(&tenant, &name)
}

pub(crate) async fn put(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
    uses: Result<UseParams, Problem>,
    upload: Upload<Yaml>,
) -> Result<Saved<AgentJson>, Problem> {
    names::check("agent", &name)?;
    let file = read_file(&tenant, &name, uses?, upload).await?;
    let change = tenant.put_agent(&name, file).await?;
    Ok(Saved { change, value: describe(&tenant, &name)? })
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<NoContent, Problem> {
    tenant.delete_agent(&name).await?;
    Ok(NoContent)
}

pub(crate) async fn start(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<AgentJson, Problem> {
    tenant.start_agent(&name).await?;
    describe(&tenant, &name)
}

pub(crate) async fn stop(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<AgentJson, Problem> {
    tenant.stop_agent(&name).await?;
    describe(&tenant, &name)
}

pub(crate) async fn retry(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
    Document(Retry { ids }): Document<Retry>,
) -> Result<AgentJson, Problem> {
    tenant.store().retry_entries(&name, &ids).await?;
    describe(&tenant, &name)
}

pub(crate) async fn skip(
    tenant: AsTenant<scope::All>,
    Path(ByName { name }): Path<ByName>,
) -> Result<AgentJson, Problem> {
    tenant.skip_entry(&name).await?;
    describe(&tenant, &name)
}

fn describe(tenant: &Tenant, name: &str) -> Result<AgentJson, Problem> {
    let agent = tokio::task::block_in_place(|| tenant.agent(name, SHOWN_ENTRIES))?;
    Ok(JsonWithoutHostPaths(agent))
}
