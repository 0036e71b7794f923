//! Building a JavaScript or TypeScript project.
//!
//! The work is done by a Node script, `guest-sdk/javascript/toolchain/build.mjs`, which bundles the
//! project with esbuild and makes a component of it with componentize-js. This module installs
//! those two in `.sluicegate/tools`, at the versions of the SDK's lock file, installs the project's
//! own dependencies, and runs the script.
//!
//! No package's install scripts are run. They could only build native code, which a guest cannot use.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sluicegate_runtime::Failure;

use super::tools::{command, install_if_changed, run};
use crate::Project;
use crate::files::{read, write};

const SCRIPTS: [&str; 3] = ["build.mjs", "free-arguments.mjs", "refuse-native.mjs"];
const HOW_TO_INSTALL: &str =
    "install Node.js 20 or later with npm, on Debian with `sudo apt-get install nodejs npm`";

pub(super) fn build(project: &Project, progress: &dyn Fn(&str)) -> Result<PathBuf, Failure> {
    install_toolchain(project, progress)?;
    if has_dependencies(&project.folder) {
        npm_install(project, &project.folder)?;
    }

    progress("Building the component");
    let world = if project.agent { "agent-with-pipes" } else { "activity" };
    let built = project.work_path("built.wasm");
    let mut node = command(project, "node");
    node.arg(project.work_path("tools/build.mjs"));
    node.arg(project.work_path("guest-sdk/javascript")).arg(project.work_path("wit"));
    node.arg(world).arg(&project.name).arg(&built);
    run(&mut node, HOW_TO_INSTALL)?;
    Ok(built)
}

fn install_toolchain(project: &Project, progress: &dyn Fn(&str)) -> Result<(), Failure> {
    let source = project.work_path("guest-sdk/javascript/toolchain");
    let tools = project.work_path("tools");
    let copy = |file: &str| write(&tools.join(file), read(&source.join(file))?);

    let lock = read(&source.join("package-lock.json"))?;
    install_if_changed(&tools, &lock, || {
        progress("Installing componentize-js and esbuild in the project");
        copy("package.json")?;
        copy("package-lock.json")?;
        npm_install(project, &tools)
    })?;
    // Node looks for the packages that a script imports beside that script.
    for script in SCRIPTS {
        copy(script)?;
    }
    Ok(())
}

fn npm_install(project: &Project, folder: &Path) -> Result<(), Failure> {
    let mut npm = command(project, "npm");
    npm.current_dir(folder);
    npm.args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"]);
    run(&mut npm, HOW_TO_INSTALL)?;
    Ok(())
}

/// A `package.json` that is not JSON counts as having none. The build script reports it.
fn has_dependencies(folder: &Path) -> bool {
    let Ok(text) = fs::read(folder.join("package.json")) else { return false };
    let Ok(package) = serde_json::from_slice::<Value>(&text) else { return false };
    package["dependencies"].as_object().is_some_and(|dependencies| !dependencies.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npm_is_needed_only_for_dependencies_that_the_guest_uses() {
        let folder = tempfile::tempdir().unwrap();
        assert!(!has_dependencies(folder.path()));
        for (package, expected) in [
            (r#"{ "dependencies": {}, "devDependencies": { "typescript": "5" } }"#, false),
            (r#"{ "dependencies": { "lodash": "4" } }"#, true),
        ] {
            write(&folder.path().join("package.json"), package).unwrap();
            assert_eq!(has_dependencies(folder.path()), expected, "{package}");
        }
    }
}
