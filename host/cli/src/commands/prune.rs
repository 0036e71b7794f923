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
    let count = setup::store()?.prune(args.older_than.0, args.keep).await?;
    screen.note(&format!("Runs deleted: {count}"));
    Ok(Exit::Done)
}
