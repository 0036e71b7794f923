//! `sluicegate run`

use std::io::IsTerminal;

use sluicegate_runtime::{Control, Failure, Pipeline, Report, RunStatus, new_run_id};

use crate::exit::Exit;
use crate::report_file::ReportFile;
use crate::show::{Screen, summary};
use crate::signals::Signals;
use crate::target::Target;
use crate::{setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    target: Target,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check()?;
    let mut signals = Signals::listen()?;
    let loaded = tokio::select! {
        loaded = load(&args.target, screen) => Some(loaded),
        () = signals.next() => None,
    };
    let report = match loaded {
        Some(Ok(pipeline)) => stream(&pipeline, screen, &mut signals).await?,
        Some(Err(failure)) => Report::refused(new_run_id(), failure),
        None => Report::stopped(new_run_id()),
    };
    screen.clear();

    let text = summary::render(&report, screen.is_verbose());
    let is_plain_filter = args.target.is_activity() && summary::outputs("", &report.outputs).is_empty();
    if report.status != RunStatus::Done {
        screen.say(&text);
        if args.target.is_activity()
            && report.error.iter().flat_map(|error| &error.hints).any(|hint| hint.contains("`allow:"))
        {
            screen.say("On the command line, grants are --allow-read, --allow-write, --allow-net and --allow-secrets.");
        }
    } else if !is_plain_filter || screen.is_verbose() {
        screen.note(&text);
    }
    args.report.write(&report)?;
    Ok(Exit::from(&report))
}

async fn load(target: &Target, screen: &Screen) -> Result<Pipeline, Failure> {
    let (workflow, variables) = target.workflow()?;
    setup::runtime(screen, Some(&workflow))?.pipeline(workflow, &variables).await
}

/// Runs a pipeline between standard input and standard output.
async fn stream(pipeline: &Pipeline, screen: &Screen, signals: &mut Signals) -> std::io::Result<Report> {
    if pipeline.reads_input() && std::io::stdin().is_terminal() {
        screen.give_way();
    }
    let control = Control::new();
    let run = pipeline.run().input(stdio::input()?).output(stdio::output(screen)?).control(&control);
    let stop = async {
        signals.next().await;
        control.stop();
        std::future::pending().await
    };
    Ok(tokio::select! {
        biased;
        report = run => report,
        never = stop => never,
        never = screen.animate(|_| Some(summary::activities("  ", &control.report()?.activities))) => never,
    })
}
