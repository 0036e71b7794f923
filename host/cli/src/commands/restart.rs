//! `sluicegate restart`

use sluicegate_engine::{Engine, RestartOptions};
use sluicegate_runtime::Report;

use crate::exit::Exit;
use crate::report_file::ReportFile;
use crate::show::Screen;
use crate::signals::Signals;
use crate::target::VariableArgs;
use crate::{recorded, setup};

#[derive(clap::Args)]
#[command(mut_arg("assignments", |argument| argument.requires("refresh")))]
pub struct Args {
    /// The run's id, or any unique start of it.
    id: String,
    /// Mark a step as complete, and go past it.
    #[arg(long, value_name = "STEP")]
    skip: Vec<String>,
    /// Reread the file and the components, for the steps that are not finished.
    #[arg(long)]
    refresh: bool,
    #[command(flatten)]
    variables: VariableArgs,
    #[command(flatten)]
    report: ReportFile,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check()?;
    let mut signals = Signals::listen()?;
    let options = RestartOptions { skip: args.skip, refresh: args.refresh.then(|| args.variables.values()) };
    let restart = async {
        Engine::new(setup::runtime(screen, usize::MAX)?, setup::store()?).restart(&args.id, options).await
    };
    let report = match signals.unless_stopped(restart).await {
        Some(Ok(run)) => return recorded::drive(run, screen, &mut signals, &args.report).await,
        Some(Err(failure)) => Report::refused(args.id, failure),
        None => Report::stopped(args.id),
    };
    screen.summary(&report);
    args.report.write(&report)?;
    Ok(Exit::from(&report))
}
