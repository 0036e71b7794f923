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

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    stdio::print_json(&if args.agent { Agent::schema() } else { Workflow::schema() })?;
    Ok(Exit::Done)
}
