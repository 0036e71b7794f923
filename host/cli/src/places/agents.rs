//! Agents, on this machine or on a server.

use std::path::Path;

use reqwest::Method;
use sluicegate_engine::{AgentStatus, Store};
use sluicegate_runtime::{Code, Failure};
use sluicegate_workflow::Agent;

use super::{Client, ServerArgs};
use crate::setup;

/// Where agents are looked at and mended.
pub enum Agents {
    Here(Store),
    Hosted(Client),
}

/// The part of a server's answer that is the same as here.
#[derive(serde::Deserialize)]
struct Hosted {
    name: String,
    status: Option<AgentStatus>,
}

impl Agents {
    pub fn open(server: &ServerArgs) -> Result<Self, Failure> {
        server.client()?.map_or_else(|| setup::store().map(Self::Here), |client| Ok(Self::Hosted(client)))
    }

    pub async fn names(&self) -> Result<Vec<String>, Failure> {
        match self {
            Self::Here(store) => store.agents(),
            Self::Hosted(client) => {
                let all: Vec<Hosted> = client.list(&["agents"], u32::MAX).await?;
                Ok(all.into_iter().filter_map(|agent| agent.status.map(|_| agent.name)).collect())
            }
        }
    }

    pub async fn name(&self, agent: Option<String>) -> Result<String, Failure> {
        match (agent, self) {
            (Some(file), Self::Here(_)) if Path::new(&file).is_file() => {
                Ok(Agent::read(file)?.name().to_owned())
            }
            (Some(file), Self::Hosted(_)) if Path::new(&file).is_file() => Ok(Agent::read(&file)?
                .file()
                .name
                .as_deref()
                .unwrap_or(crate::commands::deploy::name_of(&file))
                .to_owned()),
            (Some(name), _) => Ok(name),
            (None, _) => <[String; 1]>::try_from(self.names().await?).map(|[only]| only).map_err(|all| {
                Failure::of(Code::UnknownAgent, format!("{} agents have run, so name one", all.len()))
            }),
        }
    }

    pub async fn status(&self, name: &str, limit: u32) -> Result<AgentStatus, Failure> {
        let client = match self {
            Self::Here(store) => return store.agent_status(name, limit),
            Self::Hosted(client) => client,
        };
        let never = || Failure::of(Code::UnknownAgent, format!("the agent `{name}` has never run"));
        let mut status = client.get::<Hosted>(&["agents", name]).await?.status.ok_or_else(never)?;
        [&mut status.parked, &mut status.failed]
            .into_iter()
            .for_each(|entries| entries.truncate(limit as usize));
        Ok(status)
    }

    /// Says how many entries are now due.
    pub async fn retry(&self, name: &str, ids: &[String]) -> Result<u64, Failure> {
        let client = match self {
            Self::Here(store) => return store.retry_entries(name, ids).await.map(|count| count as u64),
            Self::Hosted(client) => client,
        };
        let before = self.status(name, 0).await?;
        Client::send(
            client.request(Method::POST, &["agents", name, "retry"]).json(&serde_json::json!({ "ids": ids })),
        )
        .await?;
        Ok(if ids.is_empty() { before.parked_count + before.failed_count } else { ids.len() as u64 })
    }

    /// Gives the entry's id.
    pub async fn skip(&self, name: &str) -> Result<String, Failure> {
        let client = match self {
            Self::Here(store) => return store.skip_entry(name).await,
            Self::Hosted(client) => client,
        };
        let blocked = self.status(name, 0).await?.blocked;
        Client::send(client.request(Method::POST, &["agents", name, "skip"])).await?;
        Ok(blocked.map(|entry| entry.id).unwrap_or_default())
    }
}
