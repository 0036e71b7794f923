//! The routes for components, workflows and their schedules.

use sluicegate_runtime::Failure;

use super::access::Needs::{All, Read, Run, Upload};
use super::ask::ForTenant;
use super::reply::{Page, Paging, Reply, json, nothing, stored};
use super::table::Table;
use crate::names;
use crate::tenant::{Bindings, Outline, Schedule, ScheduleInfo, StoredWorkflow, WorkflowInfo};
use sluicegate_store::hosting::ComponentVersion;

pub(super) const BINDINGS: &str =
    "`use.REFERENCE=NAME@sha256:…` has a `use` in the file, such as a path, stand for an uploaded component.";

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Placing {
    /// Change nothing that uses the bare name. If anything does, this version is stored only to be pinned.
    #[serde(default)]
    aside: bool,
}

pub(super) fn routes(table: &mut Table) {
    table
        .tenant("GET /v1/components", Read, "List the current version of each component", components)
        .query::<Paging>()
        .gives::<Page<ComponentVersion>>(&[200]);
    table
        .tenant(
            "GET /v1/components/{name}",
            Read,
            "List a component's versions, the current one first",
            versions,
        )
        .gives::<Vec<ComponentVersion>>(&[200]);
    table
        .tenant(
            "PUT /v1/components/{name}",
            Upload,
            "Upload a component, which is compiled and checked against what uses it",
            put_component,
        )
        .query::<Placing>()
        .takes_raw("application/wasm")
        .gives::<ComponentVersion>(&[200, 201]);
    table
        .tenant(
            "DELETE /v1/components/{name}",
            All,
            "Delete a component, or the version NAME@sha256:…",
            delete_component,
        )
        .gives_nothing(&[204]);

    table
        .tenant("GET /v1/workflows", Read, "List the workflows", workflows)
        .query::<Paging>()
        .gives::<Page<WorkflowInfo>>(&[200]);
    table.tenant("GET /v1/workflows/{name}", Read, "Show a workflow", workflow).gives::<WorkflowInfo>(&[200]);
    table
        .tenant(
            "GET /v1/workflows/{name}/outline",
            Run,
            "What a client must know in order to run a workflow",
            outline,
        )
        .gives::<Outline>(&[200]);
    table
        .tenant("PUT /v1/workflows/{name}", Upload, "Check a workflow and store it", put_workflow)
        .free_query("use", BINDINGS)
        .takes_raw("application/yaml")
        .gives::<WorkflowInfo>(&[200, 201]);
    table
        .tenant("DELETE /v1/workflows/{name}", All, "Delete a workflow. Its runs stay", delete_workflow)
        .gives_nothing(&[204]);

    table
        .tenant("GET /v1/schedules", Read, "List the schedules", schedules)
        .query::<Paging>()
        .gives::<Page<ScheduleInfo>>(&[200]);
    table.tenant("GET /v1/schedules/{name}", Read, "Show a schedule", schedule).gives::<ScheduleInfo>(&[200]);
    table
        .tenant("PUT /v1/schedules/{name}", All, "Have a workflow run at set times", put_schedule)
        .takes::<Schedule>()
        .gives::<ScheduleInfo>(&[200, 201]);
    table
        .tenant("DELETE /v1/schedules/{name}", All, "Delete a schedule", delete_schedule)
        .gives_nothing(&[204]);
}

async fn components(ask: ForTenant) -> Reply {
    json(
        ask.query::<Paging>()?
            .page(|after, limit| ask.who.components().page(after, limit), |info| info.name.clone())?,
    )
}

async fn versions(ask: ForTenant) -> Reply {
    let versions = Some(ask.who.versions(ask.name())?).filter(|versions| !versions.is_empty());
    json(versions.ok_or_else(|| names::not_found("component", ask.name()))?)
}

async fn put_component(mut ask: ForTenant) -> Reply {
    names::check("component", ask.name())?;
    let Placing { aside } = ask.query()?;
    let body = ask.upload(ask.who.limits().settings.quotas.upload)?;
    let (file, length) = ask.who.receive(body).await?;
    // It counts again if it is kept.
    ask.who.runtime().meter().release(length);
    stored(ask.who.put_component(ask.name(), &file, aside).await?)
}

async fn delete_component(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_component(ask.name()).await?)
}

fn info((name, file): (String, StoredWorkflow)) -> WorkflowInfo {
    WorkflowInfo { name, file, warnings: Vec::new() }
}

async fn workflows(ask: ForTenant) -> Reply {
    let read =
        |after: &str, limit| Ok(ask.who.definitions().page(after, limit)?.into_iter().map(info).collect());
    json(ask.query::<Paging>()?.page(read, |info| info.name.clone())?)
}

async fn workflow(ask: ForTenant) -> Reply {
    json(info((ask.name().to_owned(), ask.who.definition(ask.name())?)))
}

async fn outline(ask: ForTenant) -> Reply {
    json(&ask.who.workflow(ask.name()).await?.outline)
}

/// The workflow's or agent's file that a request carries.
pub(super) async fn file(kind: &str, ask: &mut ForTenant) -> Result<StoredWorkflow, Failure> {
    names::check(kind, ask.name())?;
    let (uses, bytes) = (Bindings(ask.prefixed("use.")?.into_iter().collect()), ask.bytes(None).await?);
    Ok(StoredWorkflow {
        text: ask.who.source(ask.name(), &bytes)?.text,
        uses,
        updated: jiff::Timestamp::now(),
    })
}

async fn put_workflow(mut ask: ForTenant) -> Reply {
    let file = file("workflow", &mut ask).await?;
    stored(ask.who.put_workflow(ask.name(), file).await?)
}

async fn delete_workflow(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_workflow(ask.name()).await?)
}

async fn schedules(ask: ForTenant) -> Reply {
    let read = |after: &str, limit| {
        Ok(ask.who.definitions().page(after, limit)?.into_iter().map(|(_, info)| info).collect())
    };
    json(ask.query::<Paging>()?.page(read, |info: &ScheduleInfo| info.name.clone())?)
}

async fn schedule(ask: ForTenant) -> Reply {
    json(ask.who.definition::<ScheduleInfo>(ask.name())?)
}

async fn put_schedule(mut ask: ForTenant) -> Reply {
    let schedule = ask.document().await?;
    stored(ask.who.put_schedule(ask.name(), schedule).await?)
}

async fn delete_schedule(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_schedule(ask.name()).await?)
}
