//! The `sluicegate` command.
//!
//! This crate parses arguments and shows results. The work itself is done by the other crates of the
//! host. To add a command, give it a module in [`commands`], a variant in [`Command`] and an arm in
//! [`dispatch`]. The doc comments on the types that derive from clap are the text of `--help`.
//!
//! A command that runs something finds out what to run from its [`target`], and where from its
//! [`backend`]. For work on this machine, [`setup`] makes the runtime and opens the store. Data goes
//! through [`stdio`], and all that is meant for a person goes through [`show`]. The command listens for
//! [`signals`] meanwhile, and ends with an [`exit`] code.

mod arguments;
mod backend;
mod commands;
mod exit;
mod foreground;
mod report_file;
mod setup;
mod show;
mod signals;
mod stdio;
mod target;
mod telemetry;

use clap::{CommandFactory, Parser, Subcommand};
use sluicegate_runtime::{Code, Failure};

use crate::exit::Exit;
use crate::show::{Screen, Verbosity};

const THREAD_STACK_SIZE: usize = 8 << 20;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs sandboxed WebAssembly activities in streaming pipelines.
#[derive(Parser)]
#[command(name = "sluicegate", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    verbosity: Verbosity,
}

#[derive(Subcommand)]
enum Command {
    /// Run a workflow file, or one activity as a Unix filter.
    Run(Box<commands::run::Args>),
    /// Validate a workflow without running it.
    Check(commands::check::Args),
    /// Show a component's ports, configuration and imports.
    Inspect(commands::inspect::Args),
    /// List the standard activities.
    Activities(commands::activities::Args),
    /// List recorded runs, or show one.
    Runs(commands::runs::Args),
    /// Go on with a run that failed, was stopped or was interrupted.
    Restart(commands::restart::Args),
    /// Stop a recorded run.
    Stop(commands::stop::Args),
    /// Delete old recorded runs.
    Prune(commands::prune::Args),
    /// Follow a change log.
    #[command(subcommand)]
    Agent(commands::agent::Command),
    #[command(flatten)]
    Author(commands::author::Command),
    /// Host tenants behind an HTTP API and a web console.
    Serve(commands::serve::Args),
    /// Manage a server's tenants.
    #[command(subcommand)]
    Tenant(commands::tenant::TenantCommand),
    /// Manage a server's tokens.
    #[command(subcommand)]
    Token(commands::tenant::TokenCommand),
    /// Upload a workflow or an agent with its components.
    Deploy(commands::deploy::Args),
    /// Run the steps of plans that are on Temporal.
    Worker(commands::worker::Args),
    #[command(flatten)]
    Manual(commands::manual::Command),
    /// Print the JSON Schema of the workflow file, for editors.
    Schema(commands::schema::Args),
}

fn main() {
    let cli = Cli::parse();
    let screen = Screen::new(cli.verbosity);
    let exit = run(cli.command, &screen).unwrap_or_else(|error| show_error(error, &screen));
    std::process::exit(exit as i32);
}

/// Shows the error that ended a command, and gives the exit code that goes with it.
fn show_error(error: anyhow::Error, screen: &Screen) -> Exit {
    let failure = match error.downcast::<Failure>() {
        Ok(failure) => failure,
        Err(other) => Failure::of(Code::Error, format!("{other:#}")),
    };
    screen.clear();
    screen.error(&failure);
    Exit::from(failure.kind)
}

/// Sets up logging and Tokio as the command needs them, and runs it to its end.
fn run(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    let is_service = matches!(command, Command::Serve(_) | Command::Worker(_));
    let _trace_exporter = if is_service {
        telemetry::init_for_service(screen.verbosity())?
    } else {
        telemetry::init_for_command(screen.verbosity());
        None
    };
    let mut builder = if is_service {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        // Guests have threads of their own, so one is enough for timers and I/O.
        tokio::runtime::Builder::new_current_thread()
    };
    let tokio = builder.enable_all().thread_stack_size(THREAD_STACK_SIZE).build()?;
    let exit = tokio.block_on(dispatch(command, screen));
    // A read of standard input may never end, and must not be waited for.
    tokio.shutdown_background();
    exit
}

async fn dispatch(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    match command {
        Command::Run(args) => commands::run::run(*args, screen).await,
        Command::Check(args) => commands::check::run(args, screen).await,
        Command::Inspect(args) => commands::inspect::run(args, screen).await,
        Command::Activities(args) => commands::activities::run(args, screen).await,
        Command::Runs(args) => commands::runs::run(args, screen).await,
        Command::Restart(args) => commands::restart::run(args, screen).await,
        Command::Stop(args) => commands::stop::run(args, screen).await,
        Command::Prune(args) => commands::prune::run(args, screen).await,
        Command::Agent(command) => commands::agent::run(command, screen).await,
        Command::Author(command) => commands::author::run(command, screen).await,
        Command::Serve(args) => commands::serve::run(args, screen).await,
        Command::Tenant(command) => commands::tenant::tenant(command, screen).await,
        Command::Token(command) => commands::tenant::token(command, screen).await,
        Command::Deploy(args) => commands::deploy::run(args, screen).await,
        Command::Worker(args) => commands::worker::run(args, screen).await,
        Command::Manual(command) => commands::manual::run(command, Cli::command()),
        Command::Schema(args) => commands::schema::run(args),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clap_finds_no_fault_in_the_arguments() {
        Cli::command().debug_assert();
    }

    #[test]
    fn a_restart_takes_variables_only_with_refresh() {
        let restart = ["sluicegate", "restart", "abc", "--var", "day=1", "--refresh"];
        assert!(Cli::try_parse_from(restart).is_ok());
        let error = Cli::try_parse_from(&restart[..5]).err().unwrap();
        assert_eq!(error.kind(), clap::error::ErrorKind::MissingRequiredArgument);
        assert_eq!(error.exit_code(), Exit::User as i32);
    }
}
