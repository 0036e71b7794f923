//! `sluicegate activities`

use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::Screen;
use crate::show::table::table;
use crate::stdio;

#[derive(clap::Args)]
pub struct Args {
    /// Print their whole descriptions as JSON.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let runtime = setup::runtime(screen, PoolSize::SMALLEST)?;
    let mut descriptions = Vec::new();
    for code in runtime.built_in() {
        descriptions.push(runtime.component(code).await?.description().clone());
    }
    if args.json {
        stdio::print_json(&descriptions)?;
    } else {
        let rows: Vec<[String; 2]> =
            descriptions.into_iter().map(|activity| [activity.name, activity.summary]).collect();
        stdio::print(&table("", &rows))?;
    }
    Ok(Exit::Done)
}
