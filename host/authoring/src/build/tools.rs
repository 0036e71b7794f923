//! Running a toolchain's programs, and installing those that a project keeps for itself.
//!
//! A tool's own messages are the best account of what is wrong with the author's code, so they go
//! straight to standard error, and the failure only points to them. Standard output is kept free
//! for the path that `sluicegate build` prints.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use sluicegate_runtime::{Code, Failure};

use crate::Project;
use crate::files::{cannot_write, write};

/// A program to run in the project's folder, with no input, and with its output on standard error.
pub(super) fn command(project: &Project, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(&project.folder).stdin(Stdio::null()).stdout(std::io::stderr());
    command
}

/// Runs a tool, and returns its standard output if the caller has had that piped.
pub(super) fn run(command: &mut Command, how_to_install: &str) -> Result<Vec<u8>, Failure> {
    let program = Path::new(command.get_program());
    let name = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let Ok(output) = command.stderr(Stdio::inherit()).output() else {
        return Err(missing_tool(&format!("`{name}`"), how_to_install));
    };
    if !output.status.success() {
        return Err(Failure::of(Code::BuildFailed, format!("`{name}` failed, as shown above")));
    }
    Ok(output.stdout)
}

/// Tries a command for which there is a fallback, and so hides its errors.
pub(super) fn succeeds(command: &mut Command) -> bool {
    command.stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

pub(super) fn missing_tool(what: &str, how_to_install: &str) -> Failure {
    Failure::of(Code::MissingTool, format!("the build needs {what}")).hint(how_to_install)
}

/// Empties `folder` and calls `install` to fill it, unless that was last done for the same `recipe`.
///
/// The recipe is whatever decides the folder's content, such as a lock file. It is stored in the
/// folder only once `install` has succeeded, so an install that failed or was interrupted is redone.
pub(super) fn install_if_changed(
    folder: &Path,
    recipe: &[u8],
    install: impl FnOnce() -> Result<(), Failure>,
) -> Result<(), Failure> {
    let stamp = folder.join(".recipe");
    if fs::read(&stamp).is_ok_and(|last| last == recipe) {
        return Ok(());
    }
    // What an earlier install left would be mixed with the new. At the first one there is no folder.
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).map_err(|error| cannot_write(folder, &error))?;
    install()?;
    write(&stamp, recipe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_filled_afresh_only_when_its_recipe_changes() {
        let folder = tempfile::tempdir().unwrap();
        let tools = folder.path().join("tools");
        let install = |recipe: &str, file| {
            install_if_changed(&tools, recipe.as_bytes(), || write(&tools.join(file), "")).unwrap();
            ["a", "b", "c"].into_iter().filter(|file| tools.join(file).exists()).collect::<Vec<_>>()
        };
        assert_eq!(install("version 1", "a"), ["a"]);
        assert_eq!(install("version 1", "b"), ["a"]);
        assert_eq!(install("version 2", "c"), ["c"]);
    }

    #[test]
    fn an_install_that_failed_is_tried_again() {
        let folder = tempfile::tempdir().unwrap();
        let tools = folder.path().join("tools");
        install_if_changed(&tools, b"recipe", || Err(missing_tool("npm", "install it"))).unwrap_err();
        install_if_changed(&tools, b"recipe", || write(&tools.join("tool"), "")).unwrap();
        assert!(tools.join("tool").exists());
    }

    #[test]
    fn only_a_tool_that_is_missing_gets_the_advice_to_install_it() {
        let missing = run(&mut Command::new("/nowhere/compiler"), "install it").unwrap_err();
        assert_eq!(missing.message, "the build needs `compiler`");
        assert_eq!(missing.hints, ["install it"]);

        let failed = run(&mut Command::new("false"), "install it").unwrap_err();
        assert_eq!(failed.message, "`false` failed, as shown above");
        assert!(failed.hints.is_empty());
    }
}
