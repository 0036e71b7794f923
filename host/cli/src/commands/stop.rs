//! `sluicegate stop`

use sluicegate_engine::StopMode;

use crate::backend::{Backend, BackendArgs, server};
use crate::exit::Exit;
use crate::setup;
use crate::show::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or any unique start of it.
    id: String,
    /// Terminate the pipelines that are running, and do not let them finish.
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    backend: BackendArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let mode = if args.now { StopMode::Now } else { StopMode::Graceful };
    let whole_id = match args.backend.open().await? {
        Backend::Local => setup::store()?.request_stop(&args.id, mode).await?,
        Backend::Server(client) => server::stop(&client, &args.id, mode).await?,
        #[cfg(feature = "temporal")]
        Backend::Temporal(cluster) => cluster.stop(&args.id, mode).await?,
    };
    let when = match mode {
        StopMode::Now => "now",
        StopMode::Graceful => "once its running pipelines have finished",
    };
    screen.note(&format!("The run {whole_id} stops {when}."));
    Ok(Exit::Done)
}
