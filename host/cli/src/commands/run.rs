//! `sluicegate run`

use std::io::IsTerminal;

use sluicegate_engine::Recorded;
use sluicegate_runtime::advanced::{input_failure, new_run_id};
use sluicegate_runtime::{Code, Control, Failure, Pipeline, Report, RunStatus};
use tempfile::TempDir;

use crate::exit::Exit;
use crate::places::{Client, Place, PlaceArgs};
use crate::report_file::ReportFile;
use crate::show::{Screen, summary};
use crate::signals::Signals;
use crate::target::Target;
use crate::{recorded, setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    place: PlaceArgs,
}

enum Loaded {
    Pipeline(Pipeline),
    /// The folder holds its store, if that is a mirror.
    Plan(Box<Recorded>, Place, Option<TempDir>),
    Deployed(Client),
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check_writable()?;
    let mut signals = Signals::listen()?;
    let report = match signals.unless_stopped(load(&args, screen)).await {
        Some(Ok(Loaded::Plan(run, place, _folder))) => {
            return recorded::drive(*run, &place, screen, &mut signals, &args.report).await;
        }
        Some(Ok(Loaded::Deployed(client))) => {
            let (name, variables) = args.target.deployed()?;
            match client.run(name, &variables, screen, &mut signals).await {
                Ok((report, true)) => return recorded::conclude(&report, screen, &args.report),
                Ok((report, false)) => report,
                Err(failure) => Report::refused(new_run_id(), failure),
            }
        }
        Some(Ok(Loaded::Pipeline(pipeline))) => stream(&pipeline, screen, &mut signals).await?,
        Some(Err(failure)) => Report::refused(new_run_id(), failure),
        None => Report::stopped(new_run_id()),
    };
    let is_filter = args.target.is_activity();
    if !is_filter
        || report.status != RunStatus::Done
        || screen.verbosity().verbose
        || summary::has_outputs(&report)
    {
        screen.summary(&report);
    }
    screen.clear();
    let has_no_allow =
        || is_filter || args.target.workflow().is_ok_and(|(workflow, _)| workflow.is_perform_document());
    if report.error.iter().flat_map(|error| &error.hints).any(|hint| hint.contains("`allow:"))
        && has_no_allow()
    {
        screen.say(
            "On the command line, grants are --allow-read, --allow-write, --allow-net and --allow-secrets.",
        );
    }
    args.report.write(&report)?;
    Ok(Exit::from(&report))
}

async fn load(args: &Args, screen: &Screen) -> Result<Loaded, Failure> {
    let place = match args.place.open().await? {
        Place::Server(client) => return Ok(Loaded::Deployed(client)),
        Place::Temporal(_) if args.target.is_activity() => {
            return Err(Failure::of(
                Code::InvalidArguments,
                "Temporal runs workflow files, and this is one activity",
            )
            .hint("put it in a file, as `pipeline: [{ use: … }]`"));
        }
        place => place,
    };
    let (workflow, variables) = args.target.workflow()?;
    if !workflow.is_plan() && matches!(place, Place::Here) {
        return setup::runtime(screen, setup::size(&workflow))?
            .pipeline(workflow, &variables)
            .await
            .map(Loaded::Pipeline);
    }
    let input = stdio::input().map_err(|error| input_failure(&error))?;
    let (engine, folder) = setup::engine(&place, screen, setup::size(&workflow))?;
    let Place::Temporal(cluster) = &place else {
        return Ok(Loaded::Plan(Box::new(engine.start(workflow, variables, input).await?), place, folder));
    };
    let run = engine.start(workflow, variables, tokio::io::empty()).await?;
    if run.reads_input() {
        cluster.give_input(run.id(), Box::pin(input)).await?;
    }
    Ok(Loaded::Plan(Box::new(run), place, folder))
}

/// Runs a pipeline between standard input and standard output.
async fn stream(pipeline: &Pipeline, screen: &Screen, signals: &mut Signals) -> std::io::Result<Report> {
    if pipeline.reads_input() && std::io::stdin().is_terminal() {
        screen.disable_live_view();
    }
    let control = Control::new();
    let run = pipeline.run().input(stdio::input()?).output(stdio::output(screen)?).control(&control);
    Ok(tokio::select! {
        biased;
        report = signals.forward_during(run.into_future(), || control.stop()) => report,
        never = screen.animate(|_| Some(summary::activities(&control.report()?.activities))) => never,
    })
}
