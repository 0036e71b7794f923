//! `sluicegate inspect`

use std::path::Path;

use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::{self, Screen};
use crate::stdio;

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file, or the name of a standard activity.
    component: String,
    /// Print it as JSON, with the whole schema of its configuration.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let runtime = setup::runtime(screen, PoolSize::SMALLEST)?;
    let code = runtime.fetch(&args.component, Path::new(".")).await?;
    let component = runtime.component(&code).await?;
    if args.json {
        let kind = if component.is_agent() { "agent" } else { "activity" };
        let mut description = serde_json::to_value(component.description())?;
        description["digest"] = component.digest().to_string().into();
        description["kind"] = kind.into();
        description["imports"] = component.imports().into();
        stdio::print_json(&description)?;
    } else {
        let text = show::component::render(component.description(), component.imports());
        stdio::print(&format!("{text}\nDigest\n  {}\n", component.digest()))?;
    }
    Ok(Exit::Done)
}
