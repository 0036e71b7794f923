//! `sluicegate runs`

use serde::{Deserialize, Serialize};
use sluicegate_engine::{Attempt, History, RunAttempt, StoredLine};
use sluicegate_runtime::{Failure, Report};

use crate::exit::Exit;
use crate::places::{Place, PlaceArgs};
use crate::show::{Screen, history, summary};
use crate::{setup, stdio};

#[derive(clap::Args)]
pub struct Args {
    /// A run's id, or any unique start of it: show its steps, its earlier tries and its logs.
    id: Option<String>,
    /// Print JSON. One run is its report, with `workflow`, `tries`, `attempts` and `logs` added.
    #[arg(long)]
    json: bool,
    /// How many runs to list.
    #[arg(long, default_value_t = 50, conflicts_with = "id")]
    limit: u32,
    #[command(flatten)]
    place: PlaceArgs,
}

#[derive(Serialize)]
struct Detail {
    #[serde(flatten)]
    report: Report,
    workflow: String,
    #[serde(flatten)]
    history: History,
    logs: Vec<StoredLine>,
}

/// As a server gives it.
#[derive(Deserialize)]
struct Past {
    workflow: String,
    tries: Vec<RunAttempt>,
    attempts: Vec<Attempt>,
}

async fn detail(place: &Place, id: &str) -> Result<Detail, Failure> {
    if let Place::Server(client) = place {
        let Past { workflow, tries, attempts } = client.get(&["runs", id, "history"]).await?;
        let (report, logs) =
            (client.get(&["runs", id]).await?, client.list(&["runs", id, "logs"], u32::MAX).await?);
        return Ok(Detail { report, workflow, history: History { tries, attempts }, logs });
    }
    let (store, _folder) = setup::store_for(place)?;
    let _running = match place {
        Place::Temporal(cluster) => cluster.fetch(id, &store, false).await?,
        _ => None,
    };
    let logs = store.logs(id, 0, u32::MAX)?.into_iter().map(|(_, line)| line).collect();
    Ok(Detail {
        report: store.report(id)?,
        workflow: store.run(id)?.workflow,
        history: store.history(id)?,
        logs,
    })
}

pub async fn run(args: &Args, screen: &Screen) -> anyhow::Result<Exit> {
    let place = args.place.open().await?;
    let Some(id) = &args.id else {
        let runs = match place {
            Place::Here => setup::store()?.runs(&Default::default(), args.limit),
            Place::Server(client) => client.list(&["runs"], args.limit).await,
            Place::Temporal(cluster) => cluster.runs(args.limit).await,
        }?;
        if args.json { stdio::print_json(&runs) } else { stdio::print_styled(&history::list(&runs)) }?;
        return Ok(Exit::Done);
    };
    let detail = detail(&place, id).await?;
    if args.json {
        stdio::print_json(&detail)?;
    } else {
        let (title, summary) = (
            history::title(&detail.report, &detail.workflow),
            summary::render(&detail.report, screen.verbosity()),
        );
        stdio::print_styled(&format!(
            "{title}\n{summary}\n{}",
            history::sections(&detail.history, &detail.logs)
        ))?;
    }
    Ok(Exit::Done)
}
