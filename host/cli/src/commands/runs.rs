//! `sluicegate runs`

use serde::{Deserialize, Serialize};
use sluicegate_engine::{Attempt, History, RunAttempt, RunFilter, Store, StoredLine};
use sluicegate_runtime::{Failure, Report};

#[cfg(feature = "temporal")]
use crate::backend::temporal::Mirror;
use crate::backend::{Backend, BackendArgs, Client};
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
    #[command(flatten)]
    backend: BackendArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let backend = args.backend.open().await?;
    match &args.id {
        Some(id) => show_one(&backend, id, &args, screen).await?,
        None => list(&backend, &args).await?,
    }
    Ok(Exit::Done)
}

async fn list(backend: &Backend, args: &Args) -> anyhow::Result<()> {
    let runs = match backend {
        Backend::Local => setup::store()?.runs(&RunFilter::default(), args.limit)?,
        Backend::Server(client) => client.list(&["runs"], Some(args.limit)).await?,
        #[cfg(feature = "temporal")]
        Backend::Temporal(cluster) => cluster.runs(args.limit).await?,
    };
    if args.json {
        stdio::print_json(&runs)?;
    } else {
        stdio::print_styled(&history::list(&runs))?;
    }
    Ok(())
}

async fn show_one(backend: &Backend, id: &str, args: &Args, screen: &Screen) -> anyhow::Result<()> {
    let run = match backend {
        Backend::Local => RunDetails::from_store(&setup::store()?, id)?,
        Backend::Server(client) => RunDetails::from_server(client, id).await?,
        #[cfg(feature = "temporal")]
        Backend::Temporal(cluster) => RunDetails::from_store(Mirror::of_run(cluster, id).await?.store(), id)?,
    };
    if args.json {
        stdio::print_json(&run)?;
    } else {
        let title = history::title(&run.report, &run.workflow);
        let summary = summary::render(&run.report, screen.verbosity());
        let sections = history::sections(&run.history, &run.logs);
        stdio::print_styled(&format!("{title}\n{summary}\n{sections}"))?;
    }
    Ok(())
}

/// All that is known of one run, in the shape that `--json` prints.
#[derive(Serialize)]
struct RunDetails {
    #[serde(flatten)]
    report: Report,
    workflow: String,
    #[serde(flatten)]
    history: History,
    logs: Vec<StoredLine>,
}

/// A [`History`] as a server sends it, with the workflow's name beside its fields.
///
/// The fields are spelled out because `#[serde(flatten)]` cannot read the raw JSON in which an attempt's
/// outputs are kept.
#[derive(Deserialize)]
struct HistoryResponse {
    workflow: String,
    tries: Vec<RunAttempt>,
    attempts: Vec<Attempt>,
}

impl RunDetails {
    fn from_store(store: &Store, id: &str) -> Result<Self, Failure> {
        let all_lines = store.logs(id, 0, u32::MAX)?;
        Ok(Self {
            report: store.report(id)?,
            workflow: store.run(id)?.workflow,
            history: store.history(id)?,
            logs: all_lines.into_iter().map(|(_position, line)| line).collect(),
        })
    }

    async fn from_server(client: &Client, id: &str) -> Result<Self, Failure> {
        let HistoryResponse { workflow, tries, attempts } = client.get(&["runs", id, "history"]).await?;
        Ok(Self {
            report: client.get(&["runs", id]).await?,
            workflow,
            history: History { tries, attempts },
            logs: client.list(&["runs", id, "logs"], None).await?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_in_a_servers_history_keep_every_digit() {
        let body = r#"{ "workflow": "nightly", "tries": [], "attempts": [{
            "step": "sum", "number": 1, "ended": "2026-01-01T00:00:00Z",
            "report": { "id": "a", "status": "done", "elapsed_ms": 1, "activities": {}, "steps": {},
                        "outputs": { "sum.output": [0.10000000000000000000001] } }
        }] }"#;
        let response: HistoryResponse = serde_json::from_str(body).unwrap();
        assert_eq!(
            response.attempts[0].report.outputs["sum.output"].as_json(),
            "[0.10000000000000000000001]"
        );
    }
}
