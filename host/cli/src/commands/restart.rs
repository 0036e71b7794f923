//! `sluicegate restart`

use reqwest::Method;
use sluicegate_engine::{Recorded, RestartOptions};
use sluicegate_runtime::{Failure, Report};
use tempfile::TempDir;

use crate::exit::Exit;
use crate::places::{Client, Place, PlaceArgs};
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
    #[command(flatten)]
    place: PlaceArgs,
}

enum Restarted {
    /// The folder holds its store, if that is a mirror.
    Driven(Box<Recorded>, Place, Option<TempDir>),
    Followed(Client, String),
}

async fn restart(args: &Args, screen: &Screen) -> Result<Restarted, Failure> {
    let (place, variables) = (args.place.open().await?, args.variables.values());
    if let Place::Server(client) = place {
        let body = serde_json::json!({ "skip": args.skip, "refresh": args.refresh, "variables": variables });
        let report: Report =
            Client::json(client.request(Method::POST, &["runs", &args.id, "restart"]).json(&body)).await?;
        return Ok(Restarted::Followed(client, report.id));
    }
    let (engine, folder) = setup::engine(&place, screen, usize::MAX)?;
    let _running = match &place {
        Place::Temporal(cluster) => cluster.fetch(&args.id, engine.store(), true).await?,
        _ => None,
    };
    let options =
        RestartOptions { skip: args.skip.clone(), refresh: args.refresh.then_some(variables), latest: None };
    Ok(Restarted::Driven(Box::new(engine.restart(&args.id, options).await?), place, folder))
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.report.check_writable()?;
    let mut signals = Signals::listen()?;
    let report = match signals.unless_stopped(restart(&args, screen)).await {
        Some(Ok(Restarted::Driven(run, place, _folder))) => {
            return recorded::drive(*run, &place, screen, &mut signals, &args.report).await;
        }
        Some(Ok(Restarted::Followed(client, id))) => {
            return recorded::conclude(
                &client.follow(&id, screen, &mut signals).await?,
                screen,
                &args.report,
            );
        }
        Some(Err(failure)) => Report::refused(args.id, failure),
        None => Report::stopped(args.id),
    };
    screen.summary(&report);
    args.report.write(&report)?;
    Ok(Exit::from(&report))
}
