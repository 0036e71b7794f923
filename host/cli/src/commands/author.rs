//! `sluicegate new`, `build`, `test` and `push`

use std::path::{Path, PathBuf};

use console::style;
use sluicegate_authoring::{Language, Project, Trial};
use sluicegate_runtime::{Component, Failure, Runtime, printable};

use crate::exit::Exit;
use crate::setup::{self, PoolSize};
use crate::show::{Screen, failure};
use crate::stdio;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a project for an activity or an agent.
    New {
        /// Its name, and the folder to make for it.
        name: PathBuf,
        /// rust, python, js or c.
        #[arg(long, default_value = "rust")]
        lang: Language,
        /// Make a change-log agent and not an activity.
        #[arg(long)]
        agent: bool,
    },
    /// Build a project, and print the path of its .wasm file.
    Build {
        /// The project's folder.
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Build a project, and run the cases of its tests.yaml in the sandbox.
    Test {
        /// The project's folder.
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Upload a component to an OCI registry, and print the reference that pins it.
    #[command(allow_missing_positional = true)]
    Push {
        /// A .wasm file, or the folder of a project to build.
        #[arg(default_value = ".")]
        component: String,
        /// Where it goes, such as oci://registry.example.com/team/name:1.0.
        reference: String,
    },
}

pub async fn run(command: Command, screen: &Screen) -> anyhow::Result<Exit> {
    let runtime = setup::runtime(screen, PoolSize::SMALLEST)?;
    match command {
        Command::New { name: folder, lang, agent } => {
            let project = Project::create(&folder, lang, agent)?;
            let try_it = if agent {
                "sluicegate test".to_owned()
            } else {
                format!("echo hello | sluicegate run {}.wasm", project.name())
            };
            screen.note(&format!("Next:\n  cd {}\n  sluicegate build\n  {try_it}", folder.display()));
            Ok(Exit::Done)
        }
        Command::Build { folder } => {
            let built = build(&folder, &runtime, screen).await?;
            stdio::print(&format!("{}\n", built.wasm_file.display()))?;
            Ok(Exit::Done)
        }
        Command::Test { folder } => test(&folder, &runtime, screen).await,
        Command::Push { component, reference } => push(component, &reference, &runtime, screen).await,
    }
}

struct BuiltProject {
    project: Project,
    wasm_file: PathBuf,
    component: Component,
}

async fn build(folder: &Path, runtime: &Runtime, screen: &Screen) -> Result<BuiltProject, Failure> {
    let project = Project::find(folder)?;
    let (wasm_file, component) = project.build(runtime, &|step| screen.note(step)).await?;
    Ok(BuiltProject { project, wasm_file, component })
}

async fn test(folder: &Path, runtime: &Runtime, screen: &Screen) -> anyhow::Result<Exit> {
    let built = build(folder, runtime, screen).await?;
    let trial = Trial { runtime, project: &built.project, component: &built.component };
    let mut passed = 0;
    let mut failed = 0;
    for case in built.project.cases()? {
        for verdict in trial.run(&case).await {
            let name = printable(&verdict.name);
            match &verdict.outcome {
                Ok(()) => {
                    passed += 1;
                    screen.note(&format!("{}    {name}", style("ok").green().for_stderr()));
                }
                Err(reason) => {
                    failed += 1;
                    let reason = failure::error(reason, screen.verbosity());
                    screen.say(&format!("{}  {name}\n{reason}", style("FAIL").red().for_stderr()));
                }
            }
        }
    }
    screen.say(&format!("{passed} passed, {failed} failed"));
    Ok(if failed == 0 { Exit::Done } else { Exit::Processing })
}

async fn push(
    file_or_folder: String,
    reference: &str,
    runtime: &Runtime,
    screen: &Screen,
) -> anyhow::Result<Exit> {
    let path = Path::new(&file_or_folder);
    let file = if path.is_dir() {
        build(path, runtime, screen).await?.wasm_file.display().to_string()
    } else {
        file_or_folder
    };
    let wasm = setup::fetch_wasm(runtime, &file, Path::new(".")).await?;
    let pinned = sluicegate_oci::push(runtime, &wasm, reference).await?;
    stdio::print(&format!("{}\n", printable(&pinned)))?;
    Ok(Exit::Done)
}
