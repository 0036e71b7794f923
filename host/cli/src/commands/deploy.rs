//! `sluicegate deploy`

use std::path::Path;

use reqwest::Method;
use serde::Deserialize;
use sluicegate_runtime::{Code, Failure, Runtime, Wasm, Workflow};
use sluicegate_workflow::{Agent, Source};

use crate::exit::Exit;
use crate::places::{self, Client, PlaceArgs};
use crate::setup;
use crate::show::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// A workflow's or an agent's file, or a .wasm file.
    file: String,
    /// Its name there [default: the file's, without its ending].
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(Deserialize)]
struct Stored {
    #[serde(default)]
    warnings: Vec<Failure>,
}

/// What a file or a reference is called on a server.
pub fn name_of(reference: &str) -> &str {
    let last = reference.split('@').next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    last.split_once(':').or_else(|| last.rsplit_once('.')).map_or(last, |(name, _)| name)
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let name = args.name.as_deref().unwrap_or_else(|| name_of(&args.file));
    match (args.place.server.client()?, &args.place.temporal.store) {
        (Some(client), _) => to_server(&client, &args, name, screen).await?,
        (None, Some(store)) => {
            let workflow = Workflow::read(&args.file)?;
            let runtime = setup::runtime(screen, setup::size(&workflow))?;
            let files = runtime.fetch_all(&workflow, Default::default()).await?;
            let program = runtime.program(workflow, &files).await?;
            program.steps(&Default::default()).await?;
            places::publish(store, name, &program, &files).await?;
            screen.note(&format!("Published the pipeline `{name}`."));
        }
        (None, None) => {
            return Err(Failure::of(Code::InvalidArguments, "there is nowhere to deploy to")
                .hint("give `--server URL` or set SLUICEGATE_SERVER; for Temporal's workers, give `--store URL`")
                .into());
        }
    }
    Ok(Exit::Done)
}

async fn to_server(client: &Client, args: &Args, name: &str, screen: &Screen) -> Result<(), Failure> {
    if args.file.to_lowercase().ends_with(".wasm") {
        return upload(client, name, &Wasm::read(Path::new("."), &args.file)?, false, screen).await.map(drop);
    }
    let source = Source::read(args.file.as_ref())?;
    let owned = |uses: indexmap::IndexMap<&str, _>| {
        uses.into_iter().map(|(reference, at)| (reference.to_owned(), at)).collect::<Vec<_>>()
    };
    let (kind, name, uses) = if Agent::is_meant(&source) {
        let agent = Agent::from_source(source.clone(), name)?;
        ("agent", agent.name().to_owned(), owned(agent.uses()))
    } else {
        ("workflow", name.to_owned(), owned(Workflow::from_source(source.clone())?.uses()))
    };
    let (runtime, mut bindings) = (setup::runtime(screen, 0)?, Vec::new());
    // A bare name is a standard activity, or a component that is there already.
    for (reference, at) in uses.iter().filter(|(reference, _)| !Runtime::is_bare(reference)) {
        let wasm = setup::fetch_wasm(&runtime, reference, &source.folder)
            .await
            .map_err(|failure| source.locate(at, failure))?;
        let plain: String = name_of(reference)
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' })
            .collect();
        // Under its own name it would hide the standard activity from the tenant's later workflows.
        let plain = if runtime.built_in().any(|standard| standard.label() == plain) {
            plain + ".wasm"
        } else {
            plain
        };
        bindings.push((format!("use.{reference}"), upload(client, &plain, &wasm, true, screen).await?));
    }
    let request =
        client.request(Method::PUT, &[&format!("{kind}s"), &name]).query(&bindings).body(source.text);
    Client::json::<Stored>(request).await?.warnings.iter().for_each(|warning| screen.warning(warning));
    screen.note(&format!("Deployed the {kind} `{name}`."));
    Ok(())
}

/// Gives the reference that pins it.
async fn upload(
    client: &Client,
    name: &str,
    wasm: &Wasm,
    aside: bool,
    screen: &Screen,
) -> Result<String, Failure> {
    screen.spinner(&format!("Uploading {}", wasm.label()));
    Client::send(
        client
            .request(Method::PUT, &["components", name])
            .query(&[("aside", aside)])
            .body(wasm.bytes().clone()),
    )
    .await?;
    screen.clear();
    let pinned = format!("{name}@{}", wasm.digest());
    screen.note(&format!("Uploaded {pinned}"));
    Ok(pinned)
}
