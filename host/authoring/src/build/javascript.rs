//! JavaScript and TypeScript: esbuild and componentize-js, installed in the project by npm.

use std::path::PathBuf;

use serde_json::Value;
use sluicegate_runtime::Failure;

use super::{read, run, unless_current};
use crate::Project;
use crate::sdk::write;

const INSTALL: &str =
    "install Node.js 20 or later with npm, on Debian with `sudo apt-get install nodejs npm`";

pub(super) fn build(project: &Project, say: &dyn Fn(&str)) -> Result<PathBuf, Failure> {
    let (sdk, tools, built) =
        (project.own("guest-sdk/javascript"), project.own("tools"), project.own("built.wasm"));
    let install = |folder: &PathBuf| {
        let arguments = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel", "error"];
        run(project.tool("npm").current_dir(folder).args(arguments), INSTALL).map(drop)
    };
    let lock = read(&sdk.join("toolchain/package-lock.json"))?;
    unless_current(&tools, &lock, || {
        say("Installing componentize-js and esbuild in the project");
        write(&tools.join("package.json"), read(&sdk.join("toolchain/package.json"))?)?;
        write(&tools.join("package-lock.json"), &lock)?;
        install(&tools)
    })?;
    // Beside the packages that they import.
    for script in ["build.mjs", "free-arguments.mjs", "refuse-native.mjs"] {
        write(&tools.join(script), read(&sdk.join("toolchain").join(script))?)?;
    }

    let package: Value = read(&project.folder.join("package.json"))
        .ok()
        .and_then(|text| serde_json::from_slice(&text).ok())
        .unwrap_or_default();
    if package["dependencies"].as_object().is_some_and(|dependencies| !dependencies.is_empty()) {
        install(&project.folder)?;
    }
    say("Building the component");
    let mut node = project.tool("node");
    run(
        node.arg(tools.join("build.mjs"))
            .arg(sdk)
            .arg(project.own("wit"))
            .args([if project.agent { "agent-with-pipes" } else { "activity" }, &project.name])
            .arg(&built),
        INSTALL,
    )?;
    Ok(built)
}
