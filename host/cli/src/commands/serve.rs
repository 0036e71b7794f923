//! `sluicegate serve`

use std::sync::Arc;

use sluicegate_engine::Store;
use sluicegate_engine::driver::{Driver, Embedded};
use sluicegate_runtime::{Code, Failure, Size, Span};
use sluicegate_server::{Options, Server};

use crate::backend::TemporalArgs;
use crate::exit::Exit;
use crate::setup;
use crate::show::Screen;
use crate::signals::Signals;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on. It speaks plain HTTP, so put a proxy with TLS before any but loopback.
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7400")]
    listen: String,
    /// The memory that all tenants' guests share [default: three quarters of the machine's].
    #[arg(long)]
    memory: Option<Size>,
    /// How long calls and running steps get to finish after SIGTERM.
    #[arg(long, value_name = "DURATION", default_value = "25s")]
    drain: Span,
    /// Delete a run this long after its end.
    #[arg(long, value_name = "DURATION", default_value = "30d")]
    keep_for: Span,
    /// Keep at most this many of each tenant's runs, and a tenth as many failed calls.
    #[arg(long, value_name = "COUNT", default_value_t = 10_000)]
    keep_runs: u32,
    #[command(flatten)]
    temporal: TemporalArgs,
}

pub async fn run(args: Args, screen: &Screen) -> anyhow::Result<Exit> {
    let mut signals = Signals::listen()?;
    let driver = choose_driver(&args.temporal).await?;
    let mut builder = setup::service_runtime_builder(screen);
    if let Some(memory) = args.memory {
        builder = builder.memory(memory);
    }
    let runtime = builder.build()?;
    let store = Store::open(std::path::absolute(Store::usual_folder()?)?)?;
    let options =
        Options { drain: args.drain.0, keep_for: args.keep_for.0, keep_runs: args.keep_runs, driver };
    let server = Server::open(runtime, store, options)?;

    let listener = sluicegate_server::bind(&args.listen).await.map_err(|error| {
        Failure::of(Code::CannotListen, format!("cannot listen on {}", args.listen))
            .because(&error)
            .hint("choose another address with `--listen HOST:PORT`")
    })?;
    tracing::info!(url = format!("http://{}", listener.local_addr()?), "listening");
    server.serve(listener, signals.next()).await?;
    Ok(Exit::Done)
}

/// Tenants' recorded runs go to Temporal if the flags name it, and otherwise run in this process.
async fn choose_driver(temporal: &TemporalArgs) -> Result<Arc<dyn Driver>, Failure> {
    temporal.check_supported()?;
    #[cfg(feature = "temporal")]
    if let Some(cluster) = crate::backend::temporal::connect(temporal).await? {
        return Ok(Arc::new(cluster));
    }
    Ok(Arc::new(Embedded))
}
