//! `sluicegate inspect`

use std::path::Path;

use crate::exit::Exit;
use crate::show::{Screen, component};
use crate::{setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    /// A .wasm file, or the name of a standard activity.
    component: String,
    /// Print it as JSON, with the whole schema of its configuration.
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let runtime = setup::runtime(screen, 0)?;
    let loaded = runtime.component(&runtime.fetch(&args.component, Path::new(".")).await?).await?;
    if args.json {
        let mut description = serde_json::to_value(loaded.description())?;
        description["digest"] = loaded.digest().to_string().into();
        description["kind"] = if loaded.is_agent() { "agent" } else { "activity" }.into();
        description["imports"] = loaded.imports().into();
        stdio::print_json(&description)?;
    } else {
        let text = component::render(loaded.description(), loaded.imports());
        stdio::print(&format!("{text}\nDigest\n  {}\n", loaded.digest()))?;
    }
    Ok(Exit::Done)
}
