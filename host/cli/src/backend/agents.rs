//! Agents, on this machine or on a server. Temporal has none.

use std::path::Path;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;
use sluicegate_engine::{AgentStatus, Store};
use sluicegate_runtime::{Code, Failure};
use sluicegate_workflow::Agent;

use super::server::default_name;
use super::{Client, ServerArgs};
use crate::setup;

/// The backend of the commands that look at agents and deal with their failed entries.
pub enum Agents {
    Local(Store),
    Server(Client),
}

/// As much of a server's account of an agent as the command line uses.
#[derive(Deserialize)]
struct DeployedAgent {
    name: String,
    /// It has none until it has run.
    status: Option<AgentStatus>,
}

impl Agents {
    pub fn open(server: &ServerArgs) -> Result<Self, Failure> {
        match server.client()? {
            Some(client) => Ok(Self::Server(client)),
            None => Ok(Self::Local(setup::store()?)),
        }
    }

    /// The names of the agents that have run.
    pub async fn names(&self) -> Result<Vec<String>, Failure> {
        match self {
            Self::Local(store) => store.agents(),
            Self::Server(client) => {
                let deployed: Vec<DeployedAgent> = client.list(&["agents"], None).await?;
                Ok(deployed
                    .into_iter()
                    .filter(|agent| agent.status.is_some())
                    .map(|agent| agent.name)
                    .collect())
            }
        }
    }

    /// Finds the name of the agent that the user means by its file or its name, or by neither if there is
    /// only one.
    pub async fn resolve_name(&self, file_or_name: Option<&str>) -> Result<String, Failure> {
        match file_or_name {
            Some(file) if Path::new(file).is_file() => self.name_in_file(file),
            Some(name) => Ok(name.to_owned()),
            None => match self.names().await?.as_slice() {
                [only] => Ok(only.clone()),
                all => Err(Failure::of(
                    Code::UnknownAgent,
                    format!("{} agents have run, so name one", all.len()),
                )),
            },
        }
    }

    /// An agent without a `name` is known by its file's path on this machine, and as `deploy` named it on
    /// a server.
    fn name_in_file(&self, file: &str) -> Result<String, Failure> {
        let agent = Agent::read(file)?;
        let name = match self {
            Self::Local(_) => agent.name(),
            Self::Server(_) => agent.file().name.as_deref().unwrap_or(default_name(file)),
        };
        Ok(name.to_owned())
    }

    /// The status lists at most `limit` parked entries, and as many failed ones.
    pub async fn status(&self, name: &str, limit: u32) -> Result<AgentStatus, Failure> {
        match self {
            Self::Local(store) => store.agent_status(name, limit),
            Self::Server(client) => {
                let agent: DeployedAgent = client.get(&["agents", name]).await?;
                let Some(mut status) = agent.status else {
                    return Err(Failure::of(Code::UnknownAgent, format!("the agent `{name}` has never run")));
                };
                status.parked.truncate(limit as usize);
                status.failed.truncate(limit as usize);
                Ok(status)
            }
        }
    }

    /// Makes these entries due, or all the parked and failed ones if `ids` is empty. It says how many.
    pub async fn retry(&self, name: &str, ids: &[String]) -> Result<u64, Failure> {
        match self {
            Self::Local(store) => Ok(store.retry_entries(name, ids).await? as u64),
            Self::Server(client) => {
                // The server does not say how many, so they are counted beforehand.
                let before = self.status(name, 0).await?;
                let request = client.request(Method::POST, &["agents", name, "retry"]);
                Client::send(request.json(&json!({ "ids": ids }))).await?;
                Ok(if ids.is_empty() { before.parked_count + before.failed_count } else { ids.len() as u64 })
            }
        }
    }

    /// Sets aside the entry that stopped the daemon, and gives its id.
    pub async fn skip(&self, name: &str) -> Result<String, Failure> {
        match self {
            Self::Local(store) => store.skip_entry(name).await,
            Self::Server(client) => {
                let blocked = self.status(name, 0).await?.blocked;
                Client::send(client.request(Method::POST, &["agents", name, "skip"])).await?;
                Ok(blocked.map(|entry| entry.id).unwrap_or_default())
            }
        }
    }
}
