//! `sluicegate runs`

use serde::Serialize;
use sluicegate_engine::{History, StoredLine};
use sluicegate_runtime::Report;

use crate::exit::Exit;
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

pub fn run(args: &Args, screen: &Screen) -> anyhow::Result<Exit> {
    let store = setup::store()?;
    let Some(id) = &args.id else {
        let runs = store.runs(None, args.limit)?;
        if args.json { stdio::print_json(&runs) } else { stdio::print_styled(&history::list(&runs)) }?;
        return Ok(Exit::Done);
    };
    let logs = store.logs(id, 0, u32::MAX)?.into_iter().map(|(_, line)| line).collect();
    let detail = Detail {
        report: store.report(id)?,
        workflow: store.run(id)?.workflow,
        history: store.history(id)?,
        logs,
    };
    if args.json {
        stdio::print_json(&detail)?;
    } else {
        let (title, summary) = (
            history::title(&detail.report, &detail.workflow),
            summary::render(&detail.report, screen.is_verbose()),
        );
        stdio::print_styled(&format!(
            "{title}\n{summary}\n{}",
            history::detail(&detail.history, &detail.logs)
        ))?;
    }
    Ok(Exit::Done)
}
