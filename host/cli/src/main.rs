//! The `sluicegate` command.

mod commands;
mod exit;
mod places;
mod recorded;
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
    let exit = dispatch(cli, &screen).unwrap_or_else(|error| show_error(error, &screen));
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

fn dispatch(Cli { command, verbosity }: Cli, screen: &Screen) -> anyhow::Result<Exit> {
    let Verbosity { quiet, verbose } = verbosity;
    let (mut tokio, _traces) = if let Command::Serve(_) | Command::Worker(_) = command {
        (tokio::runtime::Builder::new_multi_thread(), Some(telemetry::service(quiet, verbose)?))
    } else {
        telemetry::plain(verbose);
        // Guests have threads of their own, so one is enough for timers and I/O.
        (tokio::runtime::Builder::new_current_thread(), None)
    };
    let tokio = tokio.enable_all().thread_stack_size(8 << 20).build()?;
    let exit = tokio.block_on(async {
        match command {
            Command::Run(args) => commands::run::run(*args, screen).await,
            Command::Check(args) => commands::check::run(args, screen).await,
            Command::Runs(args) => commands::runs::run(&args, screen).await,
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
            Command::Schema(args) => commands::schema::run(&args),
            Command::Inspect(args) => commands::inspect::run(args, screen).await,
            Command::Activities(args) => commands::activities::run(args, screen).await,
        }
    });
    // A read of standard input may never end, and must not be waited for.
    tokio.shutdown_background();
    exit
}
