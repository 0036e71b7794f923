//! `sluicegate new`, `build`, `test` and `push`

use std::path::{Path, PathBuf};

use console::style;
use sluicegate_authoring::{Language, Project, Trial};
use sluicegate_runtime::printable;

use crate::exit::Exit;
use crate::show::{Screen, failure};
use crate::{setup, stdio};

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
    let runtime = setup::runtime(screen, 0)?;
    let build = async |folder: &Path| {
        let project = Project::find(folder)?;
        let (path, component) = project.build(&runtime, &|step| screen.note(step)).await?;
        anyhow::Ok((project, path, component))
    };
    match command {
        Command::New { name, lang, agent } => {
            let wasm = format!("{}.wasm", Project::create(&name, lang, agent)?.name());
            let last = if agent {
                "sluicegate test".to_owned()
            } else {
                format!("echo hello | sluicegate run {wasm}")
            };
            screen.note(&format!("Next:\n  cd {}\n  sluicegate build\n  {last}", name.display()));
        }
        Command::Build { folder } => stdio::print(&format!("{}\n", build(&folder).await?.1.display()))?,
        Command::Test { folder } => {
            let (project, _, component) = &build(&folder).await?;
            return test(&Trial { runtime: &runtime, project, component }, screen).await;
        }
        Command::Push { component, reference } => {
            let file = if Path::new(&component).is_dir() {
                build(component.as_ref()).await?.1.display().to_string()
            } else {
                component
            };
            let wasm = setup::fetch_wasm(&runtime, &file, Path::new(".")).await?;
            let pinned = sluicegate_oci::push(&runtime, &wasm, &reference).await?;
            stdio::print(&format!("{}\n", printable(&pinned)))?;
        }
    }
    Ok(Exit::Done)
}

async fn test(trial: &Trial<'_>, screen: &Screen) -> anyhow::Result<Exit> {
    let (mut passed, mut failed) = (0, 0);
    for case in trial.project.cases()? {
        for verdict in trial.run(&case).await {
            *if verdict.outcome.is_ok() { &mut passed } else { &mut failed } += 1;
            let name = printable(&verdict.name);
            match verdict.outcome {
                Ok(()) => screen.note(&format!("{}    {name}", style("ok").green().for_stderr())),
                Err(why) => screen.say(&format!(
                    "{}  {name}\n{}",
                    style("FAIL").red().for_stderr(),
                    failure::error(&why, screen.verbosity())
                )),
            }
        }
    }
    screen.say(&format!("{passed} passed, {failed} failed"));
    Ok(if failed == 0 { Exit::Done } else { Exit::Processing })
}
