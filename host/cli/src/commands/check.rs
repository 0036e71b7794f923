//! `sluicegate check`

use crate::exit::Exit;
use crate::setup;
use crate::show::Screen;
use crate::target::Target;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let (workflow, variables) = args.target.workflow()?;
    workflow.check_variables(&variables, true)?;
    let runtime = setup::runtime(screen, Some(&workflow))?;
    let files = runtime.fetch_all(&workflow).await?;
    let pipelines = runtime.program(workflow, &files).await?.steps(&variables).await?;
    let mut exit = Exit::Done;
    for unmet in pipelines.values().flat_map(|pipeline| pipeline.unmet_needs()) {
        exit = screen.failure(unmet);
    }
    if exit == Exit::Done {
        screen.note("The workflow is valid.");
    }
    Ok(exit)
}
