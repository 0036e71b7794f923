//! `sluicegate worker`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use sluicegate_runtime::{Code, Failure, Span};

use crate::arguments::GrantArgs;
use crate::backend::TemporalArgs;
use crate::exit::Exit;
use crate::show::Screen;

#[derive(clap::Args)]
pub struct Args {
    /// How many steps it runs at once.
    #[arg(long, default_value = "64")]
    slots: NonZeroUsize,
    /// What workflows' paths are relative to [default: the folder that each file was run from].
    #[arg(long)]
    folder: Option<PathBuf>,
    /// Where the `tenants` folder of a server's data is mounted. Without it, tenants' steps get no folder.
    #[arg(long, value_name = "FOLDER")]
    tenant_files: Option<PathBuf>,
    /// How long running steps get to finish after SIGTERM. The rest start again elsewhere.
    #[arg(long, value_name = "DURATION", default_value = "25s")]
    drain: Span,
    #[command(flatten, next_help_heading = "The most that a workflow may grant")]
    allow: GrantArgs,
    #[command(flatten)]
    temporal: TemporalArgs,
}

#[cfg_attr(
    not(feature = "temporal"),
    expect(unused_variables, reason = "only a worker that runs shows anything")
)]
pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    args.temporal.check_supported()?;
    #[cfg(feature = "temporal")]
    {
        let mut signals = crate::signals::Signals::listen()?;
        if let Some(cluster) = crate::backend::temporal::connect(&args.temporal).await? {
            let runtime = crate::setup::service_runtime_builder(screen).build()?;
            tracing::info!(task_queue = args.temporal.task_queue, slots = args.slots, "working");
            cluster.work(runtime, args.settings()?, signals.next()).await?;
            return Ok(Exit::Done);
        }
    }
    Err(Failure::of(Code::InvalidArguments, "a worker needs `--temporal ADDR` and `--store URL`").into())
}

#[cfg(feature = "temporal")]
impl Args {
    fn settings(self) -> Result<sluicegate_temporal::WorkerSettings, Failure> {
        let absolute = |path: PathBuf| std::path::absolute(path).ok();
        let Span(drain) = self.drain;
        Ok(sluicegate_temporal::WorkerSettings {
            ceiling: self.allow.grants(),
            folder: self.folder.and_then(absolute),
            tenant_files: self.tenant_files.and_then(absolute),
            secret_key: sluicegate_store::hosting::SecretKey::from_environment()?,
            slots: self.slots.get(),
            drain,
        })
    }
}
