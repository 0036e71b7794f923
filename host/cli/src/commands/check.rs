//! `sluicegate check`

use sluicegate_engine::Engine;
use sluicegate_runtime::Failure;
use sluicegate_runtime::advanced::ActivityCodes;
use sluicegate_workflow::Agent;

use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::{Screen, graph};
use crate::stdio;
use crate::target::{Definition, Invocation, Target};

#[derive(clap::Args)]
pub struct Args {
    /// Print the steps and their pipes as a Mermaid flowchart.
    #[arg(long)]
    graph: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let unmet_needs = match args.target.workflow_or_agent()? {
        Definition::Workflow(invocation) => check_workflow(*invocation, &args, screen).await?,
        Definition::Agent(agent) => check_agent(&agent, screen).await?,
    };
    for need in &unmet_needs {
        screen.error(need);
    }
    if let Some(last) = unmet_needs.last() {
        return Ok(Exit::from(last.kind));
    }
    screen.note("It is valid.");
    Ok(Exit::Done)
}

/// Fails if the workflow could not run. Otherwise it gives what its activities need and are not granted.
async fn check_workflow(
    invocation: Invocation,
    args: &Args,
    screen: &Screen,
) -> anyhow::Result<Vec<Failure>> {
    let Invocation { workflow, variables } = invocation;
    // A workflow can be checked without values for the variables that a run requires.
    let may_be_incomplete = true;
    workflow.check_variables(&variables, may_be_incomplete)?;
    let runtime = setup::runtime(screen, PoolSize::for_workflow(&workflow))?;
    let codes = runtime.fetch_all(&workflow, ActivityCodes::new()).await?;
    let program = runtime.program(workflow, &codes).await?;
    let pipelines = program.steps(&variables).await?;
    if args.graph {
        stdio::print(&graph::mermaid(program.workflow(), &pipelines))?;
    }
    Ok(pipelines.values().flat_map(|pipeline| pipeline.unmet_needs()).cloned().collect())
}

async fn check_agent(agent: &Agent, screen: &Screen) -> Result<Vec<Failure>, Failure> {
    let runtime = setup::runtime(screen, PoolSize::for_agent(agent))?;
    Engine::check_agent(&runtime, agent, ActivityCodes::new()).await
}
