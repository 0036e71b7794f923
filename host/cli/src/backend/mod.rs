//! Where runs are: on this machine, on a server, or on Temporal.
//!
//! `--server` chooses a server, and `--temporal` with `--store` chooses Temporal. Each flag has an
//! environment variable that does the same. With neither, the backend is this machine and its data
//! folder. To name both is an error. A command opens its [`Backend`] once, and matches on it.
//!
//! All three give the same reports and the same failures, so nothing that shows a result or chooses an
//! exit code needs to know where the run was.
//!
//! A build without the `temporal` feature has neither the module `temporal` nor that variant of
//! [`Backend`]. It still has the flags, so that it can say what is missing when they are used.

mod agents;
mod client;
pub mod server;
#[cfg(feature = "temporal")]
pub mod temporal;

use sluicegate_runtime::{Code, Failure};

pub use self::agents::Agents;
pub use self::client::{Client, ServerArgs};

/// The flags that say where a run is. `--token` is not among them, since it must not be shown.
const LOCATION_FLAGS: [&str; 5] = ["--server", "--temporal", "--store", "--namespace", "--task-queue"];

pub enum Backend {
    Local,
    Server(Client),
    #[cfg(feature = "temporal")]
    Temporal(sluicegate_temporal::Cluster),
}

#[derive(clap::Args)]
pub struct BackendArgs {
    #[command(flatten)]
    pub server: ServerArgs,
    #[command(flatten)]
    pub temporal: TemporalArgs,
}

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

impl BackendArgs {
    /// Temporal is connected to here. A server is not asked anything yet.
    pub async fn open(&self) -> Result<Backend, Failure> {
        if let Some(client) = self.server.client()? {
            if self.temporal.temporal.is_some() {
                return Err(Failure::of(Code::InvalidArguments, "give `--server` or `--temporal`, not both"));
            }
            return Ok(Backend::Server(client));
        }
        self.temporal.check_supported()?;
        #[cfg(feature = "temporal")]
        if let Some(cluster) = temporal::connect(&self.temporal).await? {
            return Ok(Backend::Temporal(cluster));
        }
        Ok(Backend::Local)
    }
}

impl TemporalArgs {
    /// Fails if the flags ask for Temporal, and this build does not have it.
    pub fn check_supported(&self) -> Result<(), Failure> {
        // `--temporal` requires `--store`, so the store is named whenever Temporal is meant.
        if self.store.is_some() && !cfg!(feature = "temporal") {
            return Err(Failure::of(Code::NoTemporal, "this build has no Temporal")
                .hint("build it with `--features temporal`, or use a release"));
        }
        Ok(())
    }
}

/// Picks the flags that chose the backend out of a command line, for another command to reach the same
/// one. Each has a space before it, and its value is quoted for a shell.
pub fn repeat_flags(mut arguments: impl Iterator<Item = String>) -> String {
    let mut flags = String::new();
    while let Some(argument) = arguments.next() {
        let (flag, attached_value) = match argument.split_once('=') {
            Some((flag, value)) => (flag, Some(value.to_owned())),
            None => (argument.as_str(), None),
        };
        if LOCATION_FLAGS.contains(&flag) {
            let value = attached_value.or_else(|| arguments.next()).unwrap_or_default();
            flags += &format!(" {flag} {}", shlex::try_quote(&value).unwrap_or_default());
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repeated(arguments: &[&str]) -> String {
        repeat_flags(arguments.iter().map(ToString::to_string))
    }

    #[test]
    fn flags_are_repeated_in_a_form_that_a_shell_takes() {
        assert_eq!(repeated(&["run", "a.yaml", "--var", "x=1"]), "");
        assert_eq!(
            repeated(&[
                "run",
                "--temporal=host:7233",
                "a.yaml",
                "--store",
                "my store; ls",
                "--task-queue",
                "q"
            ]),
            " --temporal host:7233 --store 'my store; ls' --task-queue q"
        );
    }

    #[test]
    fn the_token_is_never_repeated() {
        let arguments = ["run", "a", "--token", "secret", "--server", "http://host", "--token=secret"];
        assert_eq!(repeated(&arguments), " --server http://host");
    }
}
