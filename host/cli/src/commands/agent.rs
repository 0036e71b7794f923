//! `sluicegate agent`

use std::pin::pin;

use sluicegate_engine::AgentOptions;
use sluicegate_runtime::printable;
use sluicegate_workflow::Agent;

use crate::backend::{Agents, ServerArgs};
use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::{self, Screen};
use crate::signals::Signals;
use crate::stdio;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Follow a feed and deliver its changes, until stopped.
    Run(RunArgs),
    /// Show an agent's position, its lag, and the entries that failed.
    Status(StatusArgs),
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

#[derive(clap::Args)]
pub struct RunArgs {
    /// The agent's file.
    file: String,
    /// Handle what is new or due, then stop.
    #[arg(long)]
    once: bool,
    /// On its first run, leave out what is in the feed already.
    #[arg(long)]
    from_now: bool,
}

#[derive(clap::Args)]
pub struct StatusArgs {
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
}

pub async fn run(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    match command {
        Command::Run(args) => run_daemon(args, screen).await,
        Command::Status(args) => show_status(args).await,
        Command::Retry { agent, ids, server } => {
            let agents = Agents::open(&server)?;
            let name = agents.resolve_name(agent.as_deref()).await?;
            let count = agents.retry(&name, &ids).await?;
            screen.note(&format!("Entries to be delivered after the agent's next poll: {count}"));
            Ok(Exit::Done)
        }
        Command::Skip { agent, server } => {
            let agents = Agents::open(&server)?;
            let name = agents.resolve_name(agent.as_deref()).await?;
            let id = agents.skip(&name).await?;
            screen.note(&format!("The entry `{}` is set aside. `agent retry` resubmits it.", printable(&id)));
            Ok(Exit::Done)
        }
    }
}

async fn run_daemon(args: RunArgs, screen: &Screen) -> anyhow::Result<Exit> {
    let agent = Agent::read(&args.file)?;
    let mut signals = Signals::listen()?;
    let engine = setup::engine(screen, PoolSize::for_agent(&agent))?;
    let options = AgentOptions {
        once: args.once,
        from_now: args.from_now,
        output: stdio::output(screen)?,
        ..AgentOptions::default()
    };
    let stop = options.stop.clone();
    let mut daemon = pin!(engine.run_agent(&agent, options));

    let Some(outcome) = signals.unless_stopped(&mut daemon).await else {
        // The first signal asks for a clean stop, and a second does not wait for it.
        stop.cancel();
        if let Some(Err(failure)) = signals.unless_stopped(daemon).await {
            return Err(failure.into());
        }
        return Ok(Exit::Stopped);
    };
    outcome?;
    let status = engine.store().agent_status(agent.name(), 0)?;
    screen.note(&show::agent::entry_counts(&status));
    Ok(Exit::Done)
}

async fn show_status(args: StatusArgs) -> anyhow::Result<Exit> {
    let agents = Agents::open(&args.server)?;
    let names = match args.agent.as_deref() {
        Some(agent) => vec![agents.resolve_name(Some(agent)).await?],
        None => agents.names().await?,
    };
    let mut statuses = Vec::new();
    for name in &names {
        statuses.push(agents.status(name, args.limit).await?);
    }

    if !args.json {
        let texts: Vec<String> = statuses.iter().map(show::agent::render).collect();
        stdio::print_styled(&texts.join("\n"))?;
    } else if args.agent.is_some() {
        stdio::print_json(&statuses[0])?;
    } else {
        stdio::print_json(&statuses)?;
    }
    Ok(Exit::Done)
}
