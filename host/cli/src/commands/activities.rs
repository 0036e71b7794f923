//! `sluicegate activities`

use crate::exit::Exit;
use crate::show::Screen;
use crate::show::table::table;
use crate::{setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    /// Print their whole descriptions as JSON.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let runtime = setup::runtime(screen, 0)?;
    let mut descriptions = Vec::new();
    for code in runtime.built_in() {
        descriptions.push(runtime.component(code).await?.description().clone());
    }
    if args.json {
        stdio::print_json(&descriptions)?;
    } else {
        let rows: Vec<_> =
            descriptions.into_iter().map(|activity| vec![activity.name, activity.summary]).collect();
        stdio::print(&table("", &rows))?;
    }
    Ok(Exit::Done)
}
