//! `sluicegate run`

use std::io::IsTerminal;

use sluicegate_engine::{Engine, Recorded};
use sluicegate_runtime::{Control, Failure, Pipeline, Report, RunStatus, input_failure, new_run_id};

use crate::exit::Exit;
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
}

enum Loaded {
    Pipeline(Pipeline),
    Plan(Box<Recorded>),
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check()?;
    let mut signals = Signals::listen()?;
    let report = match signals.unless_stopped(load(&args.target, screen)).await {
        Some(Ok(Loaded::Plan(run))) => {
            return recorded::drive(*run, screen, &mut signals, &args.report).await;
        }
        Some(Ok(Loaded::Pipeline(pipeline))) => stream(&pipeline, screen, &mut signals).await?,
        Some(Err(failure)) => Report::refused(new_run_id(), failure),
        None => Report::stopped(new_run_id()),
    };
    let is_filter = args.target.is_activity();
    if !is_filter
        || report.status != RunStatus::Done
        || screen.is_verbose()
        || !summary::outputs("", &report.outputs).is_empty()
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

async fn load(target: &Target, screen: &Screen) -> Result<Loaded, Failure> {
    let (workflow, variables) = target.workflow()?;
    let runtime = setup::runtime(screen, setup::size(&workflow))?;
    if !workflow.is_plan() {
        return runtime.pipeline(workflow, &variables).await.map(Loaded::Pipeline);
    }
    let input = stdio::input().map_err(|error| input_failure(&error))?;
    Ok(Loaded::Plan(Box::new(Engine::new(runtime, setup::store()?).start(workflow, variables, input).await?)))
}

/// Runs a pipeline between standard input and standard output.
async fn stream(pipeline: &Pipeline, screen: &Screen, signals: &mut Signals) -> std::io::Result<Report> {
    if pipeline.reads_input() && std::io::stdin().is_terminal() {
        screen.give_way();
    }
    let control = Control::new();
    let run = pipeline.run().input(stdio::input()?).output(stdio::output(screen)?).control(&control);
    Ok(tokio::select! {
        biased;
        report = signals.stopping(run.into_future(), || control.stop()) => report,
        never = screen.animate(|_| Some(summary::activities("  ", &control.report()?.activities))) => never,
    })
}
