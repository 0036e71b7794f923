//! `sluicegate check`

use sluicegate_engine::Engine;
use sluicegate_runtime::Failure;

use crate::exit::Exit;
use crate::show::{Screen, graph};
use crate::target::Target;
use crate::{setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    /// Print the steps and their pipes as a Mermaid flowchart.
    #[arg(long)]
    graph: bool,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let unmet = match args.target.agent() {
        Some(agent) => {
            let agent = agent?;
            Engine::check_agent(
                &setup::runtime(screen, agent.file().pipeline.as_ref().map_or(0, Vec::len))?,
                &agent,
                Default::default(),
            )
            .await?
        }
        None => check_workflow(&args, screen).await?,
    };
    let mut exit = Exit::Done;
    for need in &unmet {
        screen.error(need);
        exit = Exit::from(need.kind);
    }
    if exit == Exit::Done {
        screen.note("It is valid.");
    }
    Ok(exit)
}

/// What the workflow's activities need and are not granted.
async fn check_workflow(args: &Args, screen: &Screen) -> anyhow::Result<Vec<Failure>> {
    let (workflow, variables) = args.target.workflow()?;
    workflow.check_variables(&variables, true)?;
    let runtime = setup::runtime(screen, setup::size(&workflow))?;
    let files = runtime.fetch_all(&workflow, Default::default()).await?;
    let program = runtime.program(workflow, &files).await?;
    let pipelines = program.steps(&variables).await?;
    if args.graph {
        stdio::print(&graph::mermaid(program.workflow(), &pipelines))?;
    }
    Ok(pipelines.values().flat_map(|pipeline| pipeline.unmet_needs()).cloned().collect())
}
