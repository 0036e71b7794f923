//! `sluicegate worker`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use sluicegate_runtime::{Code, Failure, Span};

use crate::exit::Exit;
use crate::places::{self, TemporalArgs};
use crate::setup;
use crate::show::Screen;
use crate::signals::Signals;
use crate::target::GrantArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    offer: Offer,
    #[command(flatten, next_help_heading = "The most that a workflow may grant")]
    allow: GrantArgs,
    #[command(flatten)]
    temporal: TemporalArgs,
}

#[derive(clap::Args)]
pub struct Offer {
    /// How many steps it runs at once.
    #[arg(long, default_value = "64")]
    pub slots: NonZeroUsize,
    /// What workflows' paths are relative to [default: the folder that each file was run from].
    #[arg(long)]
    pub folder: Option<PathBuf>,
    /// Where the `tenants` folder of a server's data is mounted. Without it, tenants' steps get no folder.
    #[arg(long, value_name = "FOLDER")]
    pub tenant_files: Option<PathBuf>,
    /// How long running steps get to finish after SIGTERM. The rest start again elsewhere.
    #[arg(long, value_name = "DURATION", default_value = "25s")]
    pub drain: Span,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let mut signals = Signals::listen()?;
    let missing =
        || Failure::of(Code::InvalidArguments, "a worker needs `--temporal ADDR` and `--store URL`");
    let cluster = places::connect(&args.temporal).await?.ok_or_else(missing)?;
    let runtime = setup::builder(screen, usize::MAX).compile_in_background().on_compile(|_| ()).build()?;
    tracing::info!(task_queue = args.temporal.task_queue, slots = args.offer.slots, "working");
    cluster.work(runtime, args.allow.grants(), args.offer, signals.next()).await?;
    Ok(Exit::Done)
}
