//! A tenant's agents, which run for as long as they are deployed and not stopped.
//!
//! Whether an agent is meant to run is stored with its file. Each change to an agent, to a component
//! that it uses or to the tenant's grants ends its task and, unless it is stopped, starts a new one.
//! Its position in its feed is in the store, so the new task goes on from where the old one got to.
//!
//! An agent that fails stays failed until it is started again. Its failure and its last log lines are
//! kept only in memory.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_engine::{AgentOptions, AgentStatus, Engine};
use sluicegate_runtime::advanced::Started;
use sluicegate_runtime::{Code, Failure, LogLine, Wasm};
use sluicegate_store::hosting::{Definition, DefinitionKind};
use sluicegate_workflow::Agent;
use tokio_util::sync::CancellationToken;

use super::bindings::Resolved;
use super::{Change, StoredFile, Tenant};

const KEPT_LOG_LINES: usize = 100;
/// How long an agent gets to finish its entry when it is stopped.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub(super) struct StoredAgent {
    pub(super) file: StoredFile,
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
    file: StoredFile,
    /// `running`, `stopped` or `failed`.
    #[schemars(with = "String")]
    state: AgentState,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Failure>,
    /// Its position and its failed entries, once it has run.
    status: Option<AgentStatus>,
    /// Its last log lines since it was started.
    logs: Vec<LogLine>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum AgentState {
    Running,
    Stopped,
    Failed,
}

/// The task of an agent that has been started. It stays listed after a failure, for its diagnostics.
pub(super) struct AgentTask {
    stop: CancellationToken,
    ended: Started<()>,
    diagnostics: Arc<Mutex<Diagnostics>>,
}

#[derive(Clone, Default)]
struct Diagnostics {
    logs: VecDeque<LogLine>,
    error: Option<Failure>,
}

impl Diagnostics {
    fn log(&mut self, line: LogLine) {
        if self.logs.len() == KEPT_LOG_LINES {
            self.logs.pop_front();
        }
        self.logs.push_back(line);
    }
}

pub(super) struct CheckedAgent {
    agent: Agent,
    resolved: Resolved,
}

impl Tenant {
    /// Stores an agent and starts it, from where any earlier agent of that name had got to.
    pub(crate) async fn put_agent(
        self: &Arc<Self>,
        name: &str,
        mut file: StoredFile,
    ) -> Result<Change, Failure> {
        self.deploy(async {
            file.uses = self.check_agent(name, &file, None).await?.resolved.bindings;
            let stored = StoredAgent { file, stopped: false };
            let change = self.save_definition(name, &stored).await?;
            self.restart_agent(name, &stored).await;
            Ok(change)
        })
        .await
    }

    pub(crate) async fn start_agent(self: &Arc<Self>, name: &str) -> Result<(), Failure> {
        self.update_agent(name, |stored| stored.stopped = false).await
    }

    pub(crate) async fn stop_agent(self: &Arc<Self>, name: &str) -> Result<(), Failure> {
        self.update_agent(name, |stored| stored.stopped = true).await
    }

    async fn update_agent(
        self: &Arc<Self>,
        name: &str,
        update: impl FnOnce(&mut StoredAgent),
    ) -> Result<(), Failure> {
        self.deploy(async {
            let mut stored = self.definition(name)?;
            update(&mut stored);
            self.definitions().put(name, &stored).await?;
            self.restart_agent(name, &stored).await;
            Ok(())
        })
        .await
    }

    /// Sets aside the entry that made an agent fail, and starts the agent again.
    pub(crate) async fn skip_entry(self: &Arc<Self>, name: &str) -> Result<(), Failure> {
        if self.agent(name, 0)?.status.is_none_or(|status| status.running) {
            return Err(Failure::of(Code::NotBlocked, "no entry has stopped this agent"));
        }
        self.store().skip_entry(name).await?;
        self.start_agent(name).await
    }

    pub(crate) async fn delete_agent(&self, name: &str) -> Result<(), Failure> {
        self.deploy(async {
            self.end_agent_task(name).await;
            self.store().forget_agent(name).await?;
            self.delete_definition::<StoredAgent>(name).await
        })
        .await
    }

    /// Describes an agent, with up to `max_entries` of its parked entries and as many failed ones.
    pub(crate) fn agent(&self, name: &str, max_entries: u32) -> Result<AgentInfo, Failure> {
        let StoredAgent { file, stopped } = self.definition(name)?;
        let Diagnostics { logs, error } = match self.agent_tasks.lock().get(name) {
            Some(task) => task.diagnostics.lock().clone(),
            None => Diagnostics::default(),
        };
        let status = match self.store().agent_status(name, max_entries) {
            Ok(status) => Some(status),
            Err(failure) if failure.code == Code::UnknownAgent => None,
            Err(failure) => return Err(failure),
        };
        let state = if stopped {
            AgentState::Stopped
        } else if error.is_some() {
            AgentState::Failed
        } else {
            AgentState::Running
        };
        Ok(AgentInfo { name: name.to_owned(), file, state, error, status, logs: logs.into() })
    }

    pub(crate) fn list_agents(&self, after: &str, limit: u32) -> Result<Vec<AgentInfo>, Failure> {
        let stored = self.definitions().page::<StoredAgent>(after, limit)?;
        stored.iter().map(|(name, _)| self.agent(name, 0)).collect()
    }

    /// Checks an agent as if `candidate` were the current version of the component of its name.
    pub(super) async fn check_agent(
        &self,
        name: &str,
        file: &StoredFile,
        candidate: Option<&Wasm>,
    ) -> Result<CheckedAgent, Failure> {
        let agent = Agent::from_source(self.source(name, file.text.as_bytes())?, name)?;
        if agent.name() != name {
            let message = format!("the file names the agent `{}`, and the URL `{name}`", agent.name());
            return Err(Failure::of(Code::InvalidName, message));
        }
        let resolved = self.resolve(agent.source(), agent.uses(), &file.uses, candidate).await?;
        Engine::check_agent(self.runtime(), &agent, resolved.codes.clone()).await?;
        Ok(CheckedAgent { agent, resolved })
    }

    pub(super) async fn restart_agents(self: &Arc<Self>) -> Result<(), Failure> {
        // Most tenants have no agent, and need not wait for a turn to deploy.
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

    /// Ends an agent's task, and starts a new one unless the agent is stopped. Call it while deploying.
    pub(super) async fn restart_agent(self: &Arc<Self>, name: &str, stored: &StoredAgent) {
        self.end_agent_task(name).await;
        if stored.stopped {
            return;
        }
        let stop = self.shared.draining.child_token();
        let diagnostics = Arc::new(Mutex::new(Diagnostics::default()));
        // A failed check is the agent's failure, and not that of the change which restarted it.
        let checked = self.check_agent(name, &stored.file, None).await;
        let task = self.clone().run_agent(name.to_owned(), checked, stop.clone(), diagnostics.clone());
        let ended = self.runtime().spawn(self.shared.tasks.track_future(task));
        self.agent_tasks.lock().insert(name.to_owned(), AgentTask { stop, ended, diagnostics });
    }

    async fn end_agent_task(&self, name: &str) {
        let Some(task) = self.agent_tasks.lock().remove(name) else { return };
        task.stop.cancel();
        task.ended.await;
    }

    async fn run_agent(
        self: Arc<Self>,
        name: String,
        checked: Result<CheckedAgent, Failure>,
        stop: CancellationToken,
        diagnostics: Arc<Mutex<Diagnostics>>,
    ) {
        let log = diagnostics.clone();
        let runtime = self.runtime().logging_to(move |line| log.lock().log(line));
        let run = async {
            let CheckedAgent { agent, resolved } = checked?;
            let options =
                AgentOptions { stop: stop.clone(), files: resolved.codes, ..AgentOptions::default() };
            Engine::new(runtime, self.store().clone()).run_agent(&agent, options).await
        };
        let too_slow_to_stop = async {
            stop.cancelled().await;
            tokio::time::sleep(STOP_TIMEOUT).await;
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            () = too_slow_to_stop => return,
            () = self.abandoned.cancelled() => return,
        };
        if let Err(failure) = outcome {
            tracing::warn!(tenant = self.name, agent = name, code = failure.code.as_str(), "an agent failed");
            diagnostics.lock().error = Some(failure);
        }
    }
}
