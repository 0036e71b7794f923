//! `sluicegate run`
//!
//! A run has two phases. It is prepared first: the workflow is read and checked, and its components are
//! compiled. A signal simply abandons that. Then it is carried out, and a signal asks it to stop. A run
//! that is refused or stopped in the first phase still gets a report, so `--report` has one to write.
//!
//! On this machine, a pipeline streams from standard input to standard output and leaves no record. A
//! plan is recorded, so that it can be restarted. On Temporal, every run is recorded.

use std::io::{self, IsTerminal};

use sluicegate_runtime::advanced::{input_failure, new_run_id};
use sluicegate_runtime::{Control, Failure, Pipeline, Report, RunStatus};

use crate::backend::server::{self, Outcome};
#[cfg(feature = "temporal")]
use crate::backend::temporal::MirroredRun;
use crate::backend::{Backend, BackendArgs, Client};
use crate::exit::Exit;
use crate::foreground::{self, StartedRun};
use crate::report_file::ReportFile;
use crate::setup::{self, PoolSize};
use crate::show::{Screen, summary};
use crate::signals::Signals;
use crate::stdio;
use crate::target::{Invocation, Target};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    backend: BackendArgs,
}

enum Prepared {
    Pipeline(Pipeline),
    Recorded(StartedRun),
    /// The server prepares its workflows itself.
    OnServer(Client),
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check_writable()?;
    let mut signals = Signals::listen()?;
    let prepared = match signals.unless_stopped(prepare(&args, screen)).await {
        Some(Ok(prepared)) => prepared,
        Some(Err(failure)) => {
            return finish_unrecorded(&Report::refused(new_run_id(), failure), &args, screen);
        }
        None => return finish_unrecorded(&Report::stopped(new_run_id()), &args, screen),
    };
    match prepared {
        Prepared::Pipeline(pipeline) => {
            let report = stream(&pipeline, screen, &mut signals).await?;
            finish_unrecorded(&report, &args, screen)
        }
        Prepared::Recorded(run) => {
            let report = run.follow(screen, &mut signals).await?;
            foreground::finish(&report, screen, &args.report)
        }
        Prepared::OnServer(client) => {
            let variables = args.target.variables_for_server()?;
            match server::run(&client, args.target.name(), &variables, screen, &mut signals).await {
                Ok(Outcome::Recorded(report)) => foreground::finish(&report, screen, &args.report),
                Ok(Outcome::Unrecorded(report)) => finish_unrecorded(&report, &args, screen),
                Err(failure) => finish_unrecorded(&Report::refused(new_run_id(), failure), &args, screen),
            }
        }
    }
}

async fn prepare(args: &Args, screen: &Screen) -> Result<Prepared, Failure> {
    match args.backend.open().await? {
        Backend::Local => prepare_locally(&args.target, screen).await,
        Backend::Server(client) => Ok(Prepared::OnServer(client)),
        #[cfg(feature = "temporal")]
        Backend::Temporal(cluster) => {
            let run = MirroredRun::start(cluster, &args.target, screen).await?;
            Ok(Prepared::Recorded(StartedRun::Temporal(Box::new(run))))
        }
    }
}

async fn prepare_locally(target: &Target, screen: &Screen) -> Result<Prepared, Failure> {
    let Invocation { workflow, variables } = target.workflow()?;
    let pool = PoolSize::for_workflow(&workflow);
    if !workflow.is_plan() {
        let pipeline = setup::runtime(screen, pool)?.pipeline(workflow, &variables).await?;
        return Ok(Prepared::Pipeline(pipeline));
    }
    let input = stdio::input().map_err(|error| input_failure(&error))?;
    let run = setup::engine(screen, pool)?.start(workflow, variables, input).await?;
    Ok(Prepared::Recorded(StartedRun::Local(Box::new(run))))
}

/// Runs a pipeline between standard input and standard output.
async fn stream(pipeline: &Pipeline, screen: &Screen, signals: &mut Signals) -> io::Result<Report> {
    if pipeline.reads_input() && io::stdin().is_terminal() {
        screen.disable_live_view();
    }
    let control = Control::new();
    let run = pipeline.run().input(stdio::input()?).output(stdio::output(screen)?).control(&control);
    let live_table = |_height| control.report().map(|report| summary::activities(&report.activities));
    tokio::select! {
        biased;
        report = signals.forward_during(run.into_future(), || control.stop()) => Ok(report),
        never = screen.animate(live_table) => never,
    }
}

/// Ends the command after a run that cannot be restarted.
fn finish_unrecorded(report: &Report, args: &Args, screen: &Screen) -> anyhow::Result<Exit> {
    // A Unix filter that succeeds says nothing, unless it has outputs that only the summary would show.
    let is_silent_filter = args.target.is_activity()
        && report.status == RunStatus::Done
        && !screen.verbosity().verbose
        && !summary::has_outputs(report);
    if is_silent_filter {
        screen.clear();
    } else {
        screen.summary(report);
    }
    if hints_at_allow_key(report) && args.target.takes_grant_flags() {
        screen.say(
            "On the command line, grants are --allow-read, --allow-write, --allow-net and --allow-secrets.",
        );
    }
    args.report.write(report)?;
    Ok(Exit::from(report))
}

/// Whether the run's error advises adding a grant under `allow:`, a key that only a workflow file has.
fn hints_at_allow_key(report: &Report) -> bool {
    report.error.as_ref().is_some_and(|error| error.hints.iter().any(|hint| hint.contains("`allow:")))
}
