//! `sluicegate restart`

use reqwest::Method;
use serde_json::json;
use sluicegate_engine::RestartOptions;
use sluicegate_runtime::{Failure, Report};

use crate::arguments::VariableArgs;
#[cfg(feature = "temporal")]
use crate::backend::temporal::MirroredRun;
use crate::backend::{Backend, BackendArgs, Client};
use crate::exit::Exit;
use crate::foreground::{self, StartedRun};
use crate::report_file::ReportFile;
use crate::setup::{self, PoolSize};
use crate::show::Screen;
use crate::signals::Signals;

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
    #[command(flatten)]
    backend: BackendArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check_writable()?;
    let mut signals = Signals::listen()?;
    let not_restarted = match signals.unless_stopped(restart(&args, screen)).await {
        Some(Ok(run)) => {
            let report = run.follow(screen, &mut signals).await?;
            return foreground::finish(&report, screen, &args.report);
        }
        Some(Err(failure)) => Report::refused(args.id, failure),
        None => Report::stopped(args.id),
    };
    screen.summary(&not_restarted);
    args.report.write(&not_restarted)?;
    Ok(Exit::from(&not_restarted))
}

/// Records that the run begins again.
async fn restart(args: &Args, screen: &Screen) -> Result<StartedRun, Failure> {
    match args.backend.open().await? {
        Backend::Local => {
            // How many activities the run has is known only once the engine has read it.
            let engine = setup::engine(screen, PoolSize::LARGEST)?;
            Ok(StartedRun::Local(Box::new(engine.restart(&args.id, args.options()).await?)))
        }
        Backend::Server(client) => {
            let body =
                json!({ "skip": args.skip, "refresh": args.refresh, "variables": args.variables.values() });
            let request = client.request(Method::POST, &["runs", &args.id, "restart"]).json(&body);
            let accepted: Report = Client::fetch_json(request).await?;
            Ok(StartedRun::Server { client, id: accepted.id })
        }
        #[cfg(feature = "temporal")]
        Backend::Temporal(cluster) => {
            let run = MirroredRun::restart(cluster, &args.id, args.options(), screen).await?;
            Ok(StartedRun::Temporal(Box::new(run)))
        }
    }
}

impl Args {
    fn options(&self) -> RestartOptions {
        let refresh = self.refresh.then(|| self.variables.values());
        RestartOptions { skip: self.skip.clone(), refresh, latest: None }
    }
}
