//! The routes for recorded runs.

use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_engine::{History, RestartOptions, RunFilter, RunSummary, StoredLine};
use sluicegate_runtime::{Report, RunStatus, Variables};
use tokio::task::block_in_place;

use super::access::Needs::{All, Read, Run, Stop, Watch};
use super::ask::{ForTenant, bad_request};
use super::call::VARIABLES;
use super::reply::{Page, Paging, Reply, json, nothing};
use super::table::Table;
use crate::tenant::Request;

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// Only the runs of this workflow.
    workflow: Option<String>,
    /// Only the runs with this status.
    status: Option<RunStatus>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct How {
    /// Terminate the pipelines that are running, and do not let them finish.
    #[serde(default)]
    now: bool,
}

/// How to restart a run.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Restart {
    /// Steps to mark as complete.
    skip: Vec<String>,
    /// Use the workflow and its components as they are now, for the steps that are not finished.
    refresh: bool,
    /// With `refresh`, new values for variables.
    variables: Variables,
}

/// A run's earlier tries and attempts.
#[derive(Serialize, JsonSchema)]
struct Past {
    /// The name of its workflow.
    workflow: String,
    #[serde(flatten)]
    history: History,
}

/// A log line, and its place among the run's.
#[derive(Serialize, JsonSchema)]
pub(super) struct NumberedLine {
    /// What to pass as `after` for the lines that follow it.
    pub(super) number: i64,
    #[serde(flatten)]
    line: StoredLine,
}

pub(super) fn routes(table: &mut Table) {
    table
        .tenant(
            "POST /v1/workflows/{name}/runs",
            Run,
            "Start a recorded run, with the body as its input",
            start,
        )
        .free_query("var", VARIABLES)
        .header(
            "Idempotency-Key",
            "A repeat with the same key gets 200 and the first run, for as long as that is kept.",
        )
        .takes_raw("application/octet-stream")
        .gives::<Report>(&[200, 202]);
    table
        .tenant("GET /v1/runs", Read, "List the runs and failed calls, newest first", list)
        .query::<Paging>()
        .query::<Which>()
        .gives::<Page<RunSummary>>(&[200]);
    table.tenant("GET /v1/runs/{id}", Watch, "The report so far", show).gives::<Report>(&[200]);
    table
        .tenant("GET /v1/runs/{id}/history", Watch, "Earlier tries and attempts", history)
        .gives::<Past>(&[200]);
    table
        .tenant("GET /v1/runs/{id}/logs", Watch, "Log lines, oldest first", logs)
        .query::<Paging>()
        .gives::<Page<NumberedLine>>(&[200]);
    table
        .tenant("POST /v1/runs/{id}/stop", Stop, "Start no more steps", stop)
        .query::<How>()
        .gives::<Report>(&[202]);
    table
        .tenant("POST /v1/runs/{id}/restart", All, "Go on with a run that failed or was stopped", restart)
        .takes::<Restart>()
        .gives::<Report>(&[202]);
    table
        .tenant("DELETE /v1/runs/{id}", All, "Delete a run that is not running", delete)
        .gives_nothing(&[204]);
}

fn report(ask: &ForTenant, status: StatusCode, id: &str) -> Reply {
    let report = block_in_place(|| ask.who.report(id))?;
    Ok((status, [(header::LOCATION, format!("/v1/runs/{}", report.id))], axum::Json(report)).into_response())
}

async fn start(mut ask: ForTenant) -> Reply {
    let key = ask.head.headers.get("idempotency-key").map(|key| {
        let key =
            key.to_str().ok().map(|key| key.trim_matches('"')).filter(|key| (1..=255).contains(&key.len()));
        key.map(str::to_owned)
            .ok_or_else(|| bad_request("an `Idempotency-Key` is 1 to 255 characters of ASCII"))
    });
    let request = Request {
        workflow: ask.name().to_owned(),
        variables: ask.variables()?,
        date: None,
        key: key.transpose()?,
    };
    let input = ask.upload(ask.who.limits().settings.quotas.upload)?;
    let (id, is_new) = ask.who.start_run(request, input).await?;
    report(&ask, if is_new { StatusCode::ACCEPTED } else { StatusCode::OK }, &id)
}

async fn list(ask: ForTenant) -> Reply {
    let Which { workflow, status } = ask.query()?;
    let read = |after: &str, limit| {
        ask.who.store().runs(
            &RunFilter { after: (!after.is_empty()).then(|| after.to_owned()), workflow, status },
            limit,
        )
    };
    json(ask.query::<Paging>()?.page(read, |run| run.id.clone())?)
}

async fn show(ask: ForTenant) -> Reply {
    block_in_place(|| json(ask.who.report(ask.name())?))
}

async fn history(ask: ForTenant) -> Reply {
    let store = ask.who.store();
    block_in_place(|| {
        json(Past { workflow: store.run(ask.name())?.workflow, history: store.history(ask.name())? })
    })
}

pub(super) fn numbered((number, line): (i64, StoredLine)) -> NumberedLine {
    NumberedLine { number, line }
}

async fn logs(ask: ForTenant) -> Reply {
    let read = |after: &str, limit| {
        let after = if after.is_empty() {
            Ok(0)
        } else {
            after.parse().map_err(|_| bad_request("`after` is a line's number"))
        };
        Ok(ask.who.store().logs(ask.name(), after?, limit)?.into_iter().map(numbered).collect())
    };
    json(ask.query::<Paging>()?.page(read, |line| line.number.to_string())?)
}

async fn stop(ask: ForTenant) -> Reply {
    let How { now } = ask.query()?;
    ask.who.stop_run(ask.name(), now.into()).await?;
    report(&ask, StatusCode::ACCEPTED, ask.name())
}

async fn restart(mut ask: ForTenant) -> Reply {
    let Restart { skip, refresh, variables } = ask.document().await?;
    if !refresh && !variables.is_empty() {
        return Err(bad_request("`variables` needs `refresh`").into());
    }
    let id = ask
        .who
        .restart_run(ask.name(), RestartOptions { skip, refresh: refresh.then_some(variables), latest: None })
        .await?;
    report(&ask, StatusCode::ACCEPTED, &id)
}

async fn delete(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_run(ask.name()).await?)
}
