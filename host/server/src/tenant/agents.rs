//! A tenant's agents, which run for as long as they are deployed and not stopped.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_engine::{AgentOptions, AgentStatus, Engine};
use sluicegate_runtime::advanced::{ActivityCodes, Started};
use sluicegate_runtime::{Code, Failure, LogLine, Wasm};
use sluicegate_workflow::Agent;
use tokio_util::sync::CancellationToken;

use super::{Bindings, StoredWorkflow, Tenant};
use sluicegate_store::hosting::{Definition, DefinitionKind};

const LOG_LINES: usize = 100;
/// How long an agent gets to finish its entry when it is stopped.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct StoredAgent {
    pub(super) file: StoredWorkflow,
    stopped: bool,
}

impl Definition for StoredAgent {
    const KIND: DefinitionKind = DefinitionKind::Agent;
}

/// A deployed agent.
#[derive(Serialize, JsonSchema)]
pub(crate) struct AgentInfo {
    /// Its name.
    pub(crate) name: String,
    #[serde(flatten)]
    file: StoredWorkflow,
    /// `running`, `stopped` or `failed`.
    state: &'static str,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    /// Its position and its failed entries, once it has run.
    status: Option<AgentStatus>,
    /// Its last log lines since it was started.
    logs: Vec<LogLine>,
}

pub(super) struct Daemon {
    stop: CancellationToken,
    ended: Started<()>,
    traces: Arc<Mutex<Traces>>,
}

#[derive(Clone, Default)]
struct Traces {
    logs: VecDeque<LogLine>,
    error: Option<Failure>,
}

impl Tenant {
    pub(super) async fn check_agent(
        &self,
        name: &str,
        file: &StoredWorkflow,
        trial: Option<&Wasm>,
    ) -> Result<(Agent, ActivityCodes, Bindings), Failure> {
        let agent = Agent::from_source(self.source(name, file.text.as_bytes())?, name)?;
        if agent.name() != name {
            return Err(Failure::of(
                Code::InvalidName,
                format!("the file names the agent `{}`, and the URL `{name}`", agent.name()),
            ));
        }
        let (files, uses) = self.resolve((agent.source(), agent.uses()), &file.uses, trial).await?;
        Engine::check_agent(self.runtime(), &agent, files.clone()).await?;
        Ok((agent, files, uses))
    }

    /// Stores an agent and starts it, from where any earlier one of the name had got to. It says whether it is new.
    pub(crate) async fn put_agent(
        self: &Arc<Self>,
        name: &str,
        mut file: StoredWorkflow,
    ) -> Result<bool, Failure> {
        self.deploy(async {
            (.., file.uses) = self.check_agent(name, &file, None).await?;
            let stored = StoredAgent { file, stopped: false };
            let is_new = self.define(name, &stored).await?;
            self.restart_agent(name, &stored).await;
            Ok(is_new)
        })
        .await
    }

    pub(crate) async fn switch_agent(self: &Arc<Self>, name: &str, stopped: bool) -> Result<(), Failure> {
        self.deploy(async {
            let stored = StoredAgent { stopped, ..self.definition(name)? };
            self.definitions().put(name, &stored).await?;
            self.restart_agent(name, &stored).await;
            Ok(())
        })
        .await
    }

    /// Sets aside the entry that made it fail, and starts it again.
    pub(crate) async fn skip_entry(self: &Arc<Self>, name: &str) -> Result<(), Failure> {
        if self.agent(name, 0)?.status.is_none_or(|status| status.running) {
            return Err(Failure::of(Code::NotBlocked, "no entry has stopped this agent"));
        }
        self.store().skip_entry(name).await?;
        self.switch_agent(name, false).await
    }

    pub(crate) async fn delete_agent(&self, name: &str) -> Result<(), Failure> {
        self.deploy(async {
            self.stop_agent(name).await;
            self.store().forget_agent(name).await?;
            self.undefine::<StoredAgent>(name).await
        })
        .await
    }

    pub(super) async fn resume_agents(self: &Arc<Self>) -> Result<(), Failure> {
        if self.definitions().page::<StoredAgent>("", 1)?.is_empty() {
            return Ok(());
        }
        self.deploy(async {
            for (name, stored) in self.definitions().all::<StoredAgent>()? {
                self.restart_agent(&name, &stored).await;
            }
            Ok(())
        })
        .await
    }

    async fn stop_agent(&self, name: &str) {
        let Some(daemon) = self.agents.lock().remove(name) else { return };
        daemon.stop.cancel();
        daemon.ended.await;
    }

    pub(super) async fn restart_agent(self: &Arc<Self>, name: &str, stored: &StoredAgent) {
        self.stop_agent(name).await;
        if stored.stopped {
            return;
        }
        let (stop, traces) = (self.commons.draining.child_token(), Arc::new(Mutex::new(Traces::default())));
        let (checked, logged) = (self.check_agent(name, &stored.file, None).await, traces.clone());
        let runtime = self.runtime().logging_to(move |line| {
            let logs = &mut logged.lock().logs;
            logs.push_back(line);
            logs.drain(..logs.len().saturating_sub(LOG_LINES));
        });
        let (tenant, own_stop, own_traces, own_name) =
            (self.clone(), stop.clone(), traces.clone(), name.to_owned());
        let daemon = async move {
            let run = async {
                let (agent, files, _) = checked?;
                let options = AgentOptions { stop: own_stop.clone(), files, ..AgentOptions::default() };
                Engine::new(runtime, tenant.store().clone()).run_agent(&agent, options).await
            };
            let overdue = async {
                own_stop.cancelled().await;
                tokio::time::sleep(PATIENCE).await;
            };
            tokio::select! {
                outcome = run => if let Err(failure) = outcome {
                    tracing::warn!(tenant = tenant.name, agent = own_name, code = failure.code.as_str(), "an agent failed");
                    own_traces.lock().error = Some(failure);
                },
                () = overdue => {}
                () = tenant.abandoned.cancelled() => {}
            }
        };
        let ended = self.runtime().spawn(self.commons.tasks.track_future(daemon));
        self.agents.lock().insert(name.to_owned(), Daemon { stop, ended, traces });
    }

    /// With up to `entries` each of its parked and failed entries.
    pub(crate) fn agent(&self, name: &str, entries: u32) -> Result<AgentInfo, Failure> {
        let StoredAgent { file, stopped } = self.definition(name)?;
        let Traces { logs, error } =
            self.agents.lock().get(name).map(|daemon| daemon.traces.lock().clone()).unwrap_or_default();
        let status = match self.store().agent_status(name, entries) {
            Err(failure) if failure.code == Code::UnknownAgent => None,
            status => Some(status?),
        };
        let state = if stopped {
            "stopped"
        } else if error.is_some() {
            "failed"
        } else {
            "running"
        };
        Ok(AgentInfo { name: name.to_owned(), file, state, error, status, logs: logs.into() })
    }

    pub(crate) fn agents(&self, after: &str, limit: u32) -> Result<Vec<AgentInfo>, Failure> {
        self.definitions()
            .page::<StoredAgent>(after, limit)?
            .iter()
            .map(|(name, _)| self.agent(name, 0))
            .collect()
    }
}
