//! `sluicegate prune`

use sluicegate_runtime::Span;

use crate::exit::Exit;
use crate::setup;
use crate::show::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// Delete the runs whose last try is older than this, such as 30d.
    #[arg(long, value_name = "DURATION")]
    older_than: Span,
    /// Keep this many of the newest runs, however old they are.
    #[arg(long, value_name = "COUNT", default_value_t = 0)]
    keep: u32,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let Span(older_than) = args.older_than;
    let count = setup::store()?.prune(older_than, args.keep).await?;
    screen.note(&format!("Runs deleted: {count}"));
    Ok(Exit::Done)
}
