//! `sluicegate stop`

use crate::exit::Exit;
use crate::places::{Place, PlaceArgs};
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
    place: PlaceArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let id = match args.place.open().await? {
        Place::Here => setup::store()?.request_stop(&args.id, args.now).await,
        Place::Server(client) => client.stop(&args.id, args.now).await,
        Place::Temporal(cluster) => cluster.stop(&args.id, args.now).await,
    }?;
    screen.note(&format!(
        "The run {id} stops {}.",
        if args.now { "now" } else { "once its running pipelines have finished" }
    ));
    Ok(Exit::Done)
}
