//! Recorded runs: `/v1/runs`, and `/v1/workflows/{name}/runs` to start one.

use axum::Json;
use axum::extract::Path;
use axum::response::NoContent;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_engine::{History, RestartOptions, RunFilter, RunSummary, StopMode, StoredLine};
use sluicegate_runtime::{Failure, Report, RunStatus, Variables};
use tokio::task::block_in_place;

use crate::api::extract::{
    AsTenant, ById, ByName, Document, IdempotencyKey, Query, Upload, VarParams, scope,
};
use crate::api::media::OctetStream;
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::api::response::{LargeJson, RunAccepted, RunStarted};
use crate::failures::bad_request;
use crate::tenant::{NewRun, StartedRun, Tenant};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ListFilter {
    /// Only the runs of this workflow.
    workflow: Option<String>,
    /// Only the runs with this status.
    status: Option<RunStatus>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StopOptions {
    /// Terminate the pipelines that are running, and do not let them finish.
    #[serde(default)]
    now: bool,
}

/// How to restart a run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Restart {
    /// Steps to mark as complete.
    skip: Vec<String>,
    /// Use the workflow and its components as they are now, for the steps that are not finished.
    refresh: bool,
    /// With `refresh`, new values for variables.
    variables: Variables,
}

/// A run's earlier tries and attempts.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Past")]
pub(crate) struct RunHistory {
    /// The name of its workflow.
    workflow: String,
    #[serde(flatten)]
    history: History,
}

/// A log line, and its place among the run's.
#[derive(Serialize, JsonSchema)]
pub(crate) struct NumberedLine {
    /// What to pass as `after` for the lines that follow it.
    pub(super) number: i64,
    #[serde(flatten)]
    line: StoredLine,
}

pub(crate) async fn start(
    tenant: AsTenant<scope::RunWorkflow>,
    Path(ByName { name }): Path<ByName>,
    VarParams(variables): VarParams,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    upload: Upload<OctetStream>,
) -> Result<RunStarted, Problem> {
    let input = upload.into_reader(tenant.limits().settings.quotas.upload)?;
    let run = NewRun { workflow: name, variables, date: None, idempotency_key };
    let StartedRun { id, is_repeat } = tenant.start_run(run, input).await?;
    let report = read_report(&tenant, &id)?;
    Ok(if is_repeat { RunStarted::Repeat(report) } else { RunStarted::New(report) })
}

pub(crate) async fn list(
    tenant: AsTenant<scope::Read>,
    Query(ListFilter { workflow, status }): Query<ListFilter>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<RunSummary>>, Problem> {
    let read = |after: &str, limit| {
        let after = if after.is_empty() { None } else { Some(after.to_owned()) };
        tenant.store().runs(&RunFilter { after, workflow, status }, limit)
    };
    Ok(Json(paging.page(read, |run| run.id.clone())?))
}

pub(crate) async fn show(
    tenant: AsTenant<scope::WatchRun>,
    Path(ById { id }): Path<ById>,
) -> Result<LargeJson<Report>, Problem> {
    Ok(LargeJson(read_report(&tenant, &id)?))
}

pub(crate) async fn history(
    tenant: AsTenant<scope::WatchRun>,
    Path(ById { id }): Path<ById>,
) -> Result<LargeJson<RunHistory>, Problem> {
    block_in_place(|| {
        let workflow = tenant.store().run(&id)?.workflow;
        let history = tenant.store().history(&id)?;
        Ok(LargeJson(RunHistory { workflow, history }))
    })
}

pub(crate) async fn logs(
    tenant: AsTenant<scope::WatchRun>,
    Path(ById { id }): Path<ById>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<NumberedLine>>, Problem> {
    let read = |after: &str, limit| {
        let after = match after {
            "" => 0,
            number => number.parse().map_err(|_| bad_request("`after` is a line's number"))?,
        };
        read_logs(&tenant, &id, after, limit)
    };
    Ok(Json(paging.page(read, |line| line.number.to_string())?))
}

pub(crate) async fn stop(
    tenant: AsTenant<scope::StopRun>,
    Path(ById { id }): Path<ById>,
    Query(StopOptions { now }): Query<StopOptions>,
) -> Result<RunAccepted, Problem> {
    tenant.stop_run(&id, StopMode::from(now)).await?;
    Ok(RunAccepted(read_report(&tenant, &id)?))
}

pub(crate) async fn restart(
    tenant: AsTenant<scope::All>,
    Path(ById { id }): Path<ById>,
    Document(Restart { skip, refresh, variables }): Document<Restart>,
) -> Result<RunAccepted, Problem> {
    if !refresh && !variables.is_empty() {
        return Err(bad_request("`variables` needs `refresh`").into());
    }
    let options = RestartOptions { skip, refresh: refresh.then_some(variables), latest: None };
    let id = tenant.restart_run(&id, options).await?;
    Ok(RunAccepted(read_report(&tenant, &id)?))
}

pub(crate) async fn delete(
    tenant: AsTenant<scope::All>,
    Path(ById { id }): Path<ById>,
) -> Result<NoContent, Problem> {
    tenant.delete_run(&id).await?;
    Ok(NoContent)
}

/// The report of a large plan takes long to put together.
fn read_report(tenant: &Tenant, id: &str) -> Result<Report, Failure> {
    block_in_place(|| tenant.report(id))
}

pub(super) fn read_logs(
    tenant: &Tenant,
    id: &str,
    after: i64,
    limit: u32,
) -> Result<Vec<NumberedLine>, Failure> {
    let lines = tenant.store().logs(id, after, limit)?;
    Ok(lines.into_iter().map(|(number, line)| NumberedLine { number, line }).collect())
}
