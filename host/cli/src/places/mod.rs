//! Where runs are: on this machine, on a server, or on Temporal.

mod agents;
mod client;
mod server;
#[cfg_attr(not(feature = "temporal"), path = "no_temporal.rs")]
mod temporal;

use sluicegate_runtime::{Code, Failure};

pub use self::agents::Agents;
pub use self::client::{Client, ServerArgs};
pub use self::temporal::{Cluster, connect, publish};

#[derive(clap::Args)]
#[command(next_help_heading = "On Temporal")]
pub struct TemporalArgs {
    /// Temporal's address, such as localhost:7233. TLS and the API key come from TEMPORAL_… variables.
    #[arg(long, value_name = "ADDR", env = "SLUICEGATE_TEMPORAL", requires = "store")]
    pub temporal: Option<String>,
    /// The store that all machines share: a folder, or s3://BUCKET/PREFIX.
    #[arg(long, value_name = "URL", env = "SLUICEGATE_STORE")]
    pub store: Option<String>,
    /// Temporal's namespace [default: TEMPORAL_NAMESPACE, or else default].
    #[arg(long)]
    pub namespace: Option<String>,
    /// The task queue that workers take work from.
    #[arg(long, env = "TEMPORAL_TASK_QUEUE", default_value = "sluicegate")]
    pub task_queue: String,
}

#[derive(clap::Args)]
pub struct PlaceArgs {
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    pub temporal: TemporalArgs,
}

pub enum Place {
    Here,
    Server(Client),
    Temporal(Cluster),
}

impl PlaceArgs {
    pub async fn open(&self) -> Result<Place, Failure> {
        match self.server.client()? {
            Some(_) if self.temporal.temporal.is_some() => {
                Err(Failure::of(Code::InvalidArguments, "give `--server` or `--temporal`, not both"))
            }
            Some(client) => Ok(Place::Server(client)),
            None => Ok(connect(&self.temporal).await?.map_or(Place::Here, Place::Temporal)),
        }
    }
}
