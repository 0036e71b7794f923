//! `sluicegate schema`

use sluicegate_workflow::{Agent, Workflow};

use crate::exit::Exit;
use crate::stdio;

#[derive(clap::Args)]
pub struct Args {
    /// Print the schema of an agent's file instead.
    #[arg(long)]
    agent: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let schema = if args.agent { Agent::schema() } else { Workflow::schema() };
    stdio::print_json(&schema)?;
    Ok(Exit::Done)
}
