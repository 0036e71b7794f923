//! The `sluicegate` command.

mod commands;
mod exit;
mod recorded;
mod report_file;
mod setup;
mod show;
mod signals;
mod stdio;
mod target;

use clap::{Parser, Subcommand};

use crate::exit::Exit;
use crate::show::Screen;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs sandboxed WebAssembly activities in streaming pipelines.
#[derive(Parser)]
#[command(name = "sluicegate", version, after_help = exit::HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Show only warnings and failures.
    #[arg(short, long, global = true, help_heading = "Output")]
    quiet: bool,
    /// Show debug logs and backtraces too.
    #[arg(short, long, global = true, help_heading = "Output", conflicts_with = "quiet")]
    verbose: bool,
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
    /// Print the JSON Schema of the workflow file, for editors.
    Schema(commands::schema::Args),
}

fn main() {
    let cli = Cli::parse();
    let screen = Screen::new(cli.quiet, cli.verbose);
    let exit = dispatch(cli.command, &screen).unwrap_or_else(|error| screen.error(&error));
    std::process::exit(exit as i32);
}

fn dispatch(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    // Guests have threads of their own, so one is enough for timers and I/O.
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = tokio.block_on(async {
        match command {
            Command::Run(args) => commands::run::run(*args, screen).await,
            Command::Check(args) => commands::check::run(args, screen).await,
            Command::Runs(args) => commands::runs::run(&args, screen),
            Command::Restart(args) => commands::restart::run(args, screen).await,
            Command::Stop(args) => commands::stop::run(args, screen).await,
            Command::Prune(args) => commands::prune::run(args, screen).await,
            Command::Agent(command) => commands::agent::run(command, screen).await,
            Command::Author(command) => commands::author::run(command, screen).await,
            Command::Schema(args) => commands::schema::run(&args),
            Command::Inspect(args) => commands::inspect::run(args, screen).await,
            Command::Activities(args) => commands::activities::run(args, screen).await,
        }
    });
    // A read of standard input may never end, and must not be waited for.
    tokio.shutdown_background();
    exit
}
