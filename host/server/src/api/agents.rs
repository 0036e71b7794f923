//! The routes for agents.

use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::access::Needs::{All, Read};
use super::ask::ForTenant;
use super::deployments::{BINDINGS, file};
use super::problem::without_host_paths;
use super::reply::{Page, Paging, Reply, nothing, stored_status};
use super::table::Table;
use crate::tenant::AgentInfo;

/// How many of an agent's parked entries are shown, and as many failed ones.
const ENTRIES: u32 = 100;

/// Which entries to resubmit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Retry {
    /// Their ids. Without any, all that failed or are parked.
    #[serde(default)]
    ids: Vec<String>,
}

pub(super) fn routes(table: &mut Table) {
    table
        .tenant("GET /v1/agents", Read, "List the agents, without their entries", list)
        .query::<Paging>()
        .gives::<Page<AgentInfo>>(&[200]);
    table
        .tenant(
            "GET /v1/agents/{name}",
            Read,
            "Show an agent, with its first 100 failed and parked entries",
            show,
        )
        .gives::<AgentInfo>(&[200]);
    table
        .tenant("PUT /v1/agents/{name}", All, "Check an agent's file, store it and start it", put)
        .free_query("use", BINDINGS)
        .takes_raw("application/yaml")
        .gives::<AgentInfo>(&[200, 201]);
    table
        .tenant("DELETE /v1/agents/{name}", All, "Stop an agent, and forget it and its position", delete)
        .gives_nothing(&[204]);
    table
        .tenant("POST /v1/agents/{name}/start", All, "Start an agent that is stopped or has failed", |ask| {
            switch(ask, false)
        })
        .gives::<AgentInfo>(&[200]);
    table
        .tenant("POST /v1/agents/{name}/stop", All, "Stop an agent", |ask| switch(ask, true))
        .gives::<AgentInfo>(&[200]);
    table
        .tenant(
            "POST /v1/agents/{name}/retry",
            All,
            "Resubmit failed and parked entries at the next poll",
            retry,
        )
        .takes::<Retry>()
        .gives::<AgentInfo>(&[200]);
    table
        .tenant(
            "POST /v1/agents/{name}/skip",
            All,
            "Set aside the entry that made an agent fail, and start it",
            skip,
        )
        .gives::<AgentInfo>(&[200]);
}

fn respond(ask: &ForTenant, is_new: bool, value: &impl Serialize) -> Reply {
    let kind = [(header::CONTENT_TYPE, "application/json")];
    Ok((stored_status(is_new), kind, without_host_paths(&ask.host.commons, value)).into_response())
}

fn status(ask: &ForTenant, is_new: bool) -> Reply {
    respond(ask, is_new, &tokio::task::block_in_place(|| ask.who.agent(ask.name(), ENTRIES))?)
}

async fn list(ask: ForTenant) -> Reply {
    respond(
        &ask,
        false,
        &ask.query::<Paging>()?
            .page(|after, limit| ask.who.agents(after, limit), |info| info.name.clone())?,
    )
}

async fn show(ask: ForTenant) -> Reply {
    status(&ask, false)
}

async fn put(mut ask: ForTenant) -> Reply {
    let file = file("agent", &mut ask).await?;
    let is_new = ask.who.put_agent(ask.name(), file).await?;
    status(&ask, is_new)
}

async fn delete(ask: ForTenant) -> Reply {
    nothing(ask.who.delete_agent(ask.name()).await?)
}

async fn switch(ask: ForTenant, stopped: bool) -> Reply {
    ask.who.switch_agent(ask.name(), stopped).await?;
    status(&ask, false)
}

async fn retry(mut ask: ForTenant) -> Reply {
    let Retry { ids } = ask.document().await?;
    ask.who.store().retry_entries(ask.name(), &ids).await?;
    status(&ask, false)
}

async fn skip(ask: ForTenant) -> Reply {
    ask.who.skip_entry(ask.name()).await?;
    status(&ask, false)
}
