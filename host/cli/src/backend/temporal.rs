//! Runs on Temporal, seen through a mirror.
//!
//! The lasting record of such a run is in Temporal and in the shared store, and nothing of it is kept in
//! this machine's data folder. But the engine checks, restarts and reports runs from a store of its own
//! kind. So a command makes a [`Mirror`], an ordinary store in a temporary folder, and the run is copied
//! into it: as it goes on, by the cluster as the engine's driver, or all at once for a run that exists
//! already. Reports, logs and restarts are then the same code as on this machine. The mirror is deleted
//! when the command ends, and any other machine can make its own.
//!
//! No step runs in this process, and the run does not depend on it. Standard input is uploaded to the
//! shared store before the run begins, and the output is downloaded when it has ended.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_engine::{Engine, Recorded, RestartOptions, StopMode, Store};
use sluicegate_runtime::advanced::input_failure;
use sluicegate_runtime::{Code, Failure, Report};
use sluicegate_store::Lock;
use sluicegate_temporal::{Address, Bucket, Cluster, Purpose};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use super::TemporalArgs;
use crate::setup::{self, PoolSize};
use crate::show::Screen;
use crate::signals::Signals;
use crate::target::{Invocation, Target};
use crate::{foreground, stdio};

/// Only a worker can carry a stop out, and there may be none. The command waits this long for one.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Connects to Temporal, if the flags ask for it.
pub async fn connect(args: &TemporalArgs) -> Result<Option<Cluster>, Failure> {
    let Some(store) = &args.store else { return Ok(None) };
    let Some(server) = &args.temporal else {
        return Err(Failure::of(Code::InvalidArguments, "`--store` needs `--temporal`"));
    };
    let address = Address {
        server: server.clone(),
        namespace: args.namespace.clone(),
        task_queue: args.task_queue.clone(),
    };
    let bucket = Bucket::open(store).await?;
    Ok(Some(Cluster::connect(address, bucket).await?))
}

/// A store that is deleted when this is dropped.
pub struct Mirror {
    /// A run that was copied while it was running counts as running for as long as this is held.
    running_lock: Option<Lock>,
    store: Store,
    _folder: TempDir,
}

impl Mirror {
    fn empty() -> Result<Self, Failure> {
        let folder = TempDir::with_prefix("sluicegate-").map_err(|error| {
            Failure::of(Code::StoreFailed, "cannot make a temporary folder").because(&error)
        })?;
        Ok(Self { running_lock: None, store: Store::open(folder.path())?.blocking(), _folder: folder })
    }

    /// Copies as much of a run as it takes to show it.
    pub async fn of_run(cluster: &Cluster, id: &str) -> Result<Self, Failure> {
        let mut mirror = Self::empty()?;
        mirror.running_lock = cluster.fetch(id, &mirror.store, Purpose::Show).await?;
        Ok(mirror)
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// An engine that records here, and hands its runs to Temporal.
    fn engine(&self, cluster: &Cluster, screen: &Screen) -> Result<Engine, Failure> {
        // This runtime only checks the plan. The workers have the secrets, so any value will do here.
        let runtime = setup::runtime_builder(screen, PoolSize::LARGEST)
            .secrets(|name: &str| Some(format!("[{name}]")))
            .build()?;
        Ok(Engine::new(runtime, self.store.clone()).with_driver(Arc::new(cluster.clone())))
    }
}

/// A run that is recorded in a mirror, and goes to Temporal when it is followed.
pub struct MirroredRun {
    run: Recorded,
    cluster: Cluster,
    _mirror: Mirror,
}

impl MirroredRun {
    pub async fn start(cluster: Cluster, target: &Target, screen: &Screen) -> Result<Self, Failure> {
        if target.is_activity() {
            return Err(Failure::of(
                Code::InvalidArguments,
                "Temporal runs workflow files, and this is one activity",
            )
            .hint("put it in a file, as `pipeline: [{ use: … }]`"));
        }
        let Invocation { workflow, variables } = target.workflow()?;
        let input = stdio::input().map_err(|error| input_failure(&error))?;
        let mirror = Mirror::empty()?;
        // The input goes straight to the shared store, where workers can read it, and not to the mirror.
        let run = mirror.engine(&cluster, screen)?.start(workflow, variables, tokio::io::empty()).await?;
        if run.reads_input() {
            cluster.store_input(run.id(), Box::pin(input)).await?;
        }
        Ok(Self { run, cluster, _mirror: mirror })
    }

    pub async fn restart(
        cluster: Cluster,
        id: &str,
        options: RestartOptions,
        screen: &Screen,
    ) -> Result<Self, Failure> {
        let mirror = Mirror::empty()?;
        let engine = mirror.engine(&cluster, screen)?;
        // If the run is still going on Temporal, this lock makes the engine refuse to restart it.
        let _running_lock = cluster.fetch(id, mirror.store(), Purpose::Restart).await?;
        let run = engine.restart(id, options).await?;
        Ok(Self { run, cluster, _mirror: mirror })
    }

    /// Shows the run until it ends, and gives its report.
    pub async fn follow(self, screen: &Screen, signals: &mut Signals) -> anyhow::Result<Report> {
        let handle = self.run.handle();
        let is_plan = self.run.workflow().is_plan();
        let stop_at_signal = async {
            signals.next().await;
            handle.stop(StopMode::Now);
            // A second signal cuts the wait short. If the run ends first, the rest is never reached.
            signals.unless_stopped(tokio::time::sleep(STOP_TIMEOUT)).await;
            screen.say("No worker has confirmed the stop. If Temporal got it, the run stops when one does.");
            handle.suspend();
        };
        let mut report = foreground::drive(self.run, screen, stop_at_signal).await;

        // A file that is just a pipeline gives what it would on this machine: its output, and no steps.
        if !is_plan {
            report.steps.clear();
            if let Some(error) = &mut report.error {
                error.step = None;
            }
            print_output(&self.cluster, &report.id, screen).await?;
        }
        Ok(report)
    }
}

async fn print_output(cluster: &Cluster, id: &str, screen: &Screen) -> anyhow::Result<()> {
    let Some(mut data) = cluster.output(id).await? else { return Ok(()) };
    let mut output = stdio::output(screen)?;
    let copied = tokio::io::copy_buf(&mut data, &mut output).await;
    let flushed = output.flush().await;
    Ok(stdio::ignore_broken_pipe(copied.and(flushed))?)
}
