//! `sluicegate completions` and `sluicegate man`

use std::path::PathBuf;

use crate::exit::Exit;
use crate::stdio;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a script that completes commands in a shell.
    Completions {
        /// The shell.
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command into a folder.
    #[command(hide = true)]
    Man {
        /// The folder.
        folder: PathBuf,
    },
}

pub fn run(command: Command, mut cli: clap::Command) -> anyhow::Result<Exit> {
    match command {
        Command::Completions { shell } => {
            // Straight to standard output, clap would panic if the reader went away.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut cli, "sluicegate", &mut script);
            stdio::print(&String::from_utf8(script)?)?;
        }
        Command::Man { folder } => clap_mangen::generate_to(cli, folder)?,
    }
    Ok(Exit::Done)
}
