//! `sluicegate agent`

use sluicegate_engine::{AgentOptions, Engine};
use sluicegate_workflow::Agent;

use crate::exit::Exit;
use crate::places::{Agents, ServerArgs};
use crate::show::{self, Screen};
use crate::signals::Signals;
use crate::{setup, stdio};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Follow a feed and deliver its changes, until stopped.
    Run {
        /// The agent's file.
        file: String,
        /// Handle what is new or due, then stop.
        #[arg(long)]
        once: bool,
        /// On its first run, leave out what is in the feed already.
        #[arg(long)]
        from_now: bool,
    },
    /// Show an agent's position, its lag, and the entries that failed.
    Status {
        /// The agent's file or name. Without it, all agents are shown.
        agent: Option<String>,
        /// Print JSON.
        #[arg(long)]
        json: bool,
        /// How many parked and how many failed entries to show.
        #[arg(long, default_value_t = 100)]
        limit: u32,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Resubmit failed and parked entries, at the daemon's next poll.
    Retry {
        /// The agent's file or name. It may be left out if there is only one.
        agent: Option<String>,
        /// The ids of the entries. Without any, all are resubmitted.
        ids: Vec<String>,
        #[command(flatten)]
        server: ServerArgs,
    },
    /// Set aside the entry that stopped the daemon, as one that failed for good.
    Skip {
        /// The agent's file or name. It may be left out if there is only one.
        agent: Option<String>,
        #[command(flatten)]
        server: ServerArgs,
    },
}

pub async fn run(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    match command {
        Command::Run { file, once, from_now } => {
            return daemon(&Agent::read(file)?, once, from_now, screen).await;
        }
        Command::Status { agent, json, limit, server } => {
            let (agents, mut all) = (Agents::open(&server)?, Vec::new());
            for name in
                if agent.is_some() { vec![agents.name(agent.clone()).await?] } else { agents.names().await? }
            {
                all.push(agents.status(&name, limit).await?);
            }
            match (json, agent) {
                (true, Some(_)) => stdio::print_json(&all[0]),
                (true, None) => stdio::print_json(&all),
                (false, _) => {
                    stdio::print_styled(&all.iter().map(show::agent::render).collect::<Vec<_>>().join("\n"))
                }
            }?;
        }
        Command::Retry { agent, ids, server } => {
            let agents = Agents::open(&server)?;
            let count = agents.retry(&agents.name(agent).await?, &ids).await?;
            screen.note(&format!("Entries to be delivered after the agent's next poll: {count}"));
        }
        Command::Skip { agent, server } => {
            let agents = Agents::open(&server)?;
            let id = agents.skip(&agents.name(agent).await?).await?;
            screen.note(&format!(
                "The entry `{}` is set aside. `agent retry` resubmits it.",
                sluicegate_runtime::printable(&id)
            ));
        }
    }
    Ok(Exit::Done)
}

async fn daemon(agent: &Agent, once: bool, from_now: bool, screen: &Screen) -> anyhow::Result<Exit> {
    let mut signals = Signals::listen()?;
    let engine = Engine::new(
        setup::runtime(screen, agent.file().pipeline.as_ref().map_or(0, Vec::len))?,
        setup::store()?,
    );
    let options = AgentOptions { once, from_now, output: stdio::output(screen)?, ..AgentOptions::default() };
    let stop = options.stop.clone();
    let mut daemon = std::pin::pin!(engine.run_agent(agent, options));
    let Some(outcome) = signals.unless_stopped(&mut daemon).await else {
        // The first signal asks for a clean stop, and a second does not wait for it.
        stop.cancel();
        signals.unless_stopped(daemon).await.transpose()?;
        return Ok(Exit::Stopped);
    };
    outcome?;
    screen.note(&show::agent::entry_counts(&engine.store().agent_status(agent.name(), 0)?));
    Ok(Exit::Done)
}
