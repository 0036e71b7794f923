//! Python: componentize-py in a virtual environment of the project's own, and pure-Python packages.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use sluicegate_runtime::Failure;

use super::{missing, run, unless_current};
use crate::Project;

const TOOLCHAIN: &str = "componentize-py==0.25.1";
/// The version of CPython that the toolchain puts in a component.
const GUEST_VERSION: &str = "3.14";
const INSTALL: &str =
    "install Python 3 with its venv module, on Debian with `sudo apt-get install python3-venv`";

pub(super) fn build(project: &Project, say: &dyn Fn(&str)) -> Result<PathBuf, Failure> {
    let (tools, packages, built) = (project.own("tools"), project.own("packages"), project.own("built.wasm"));
    let pip = || {
        let mut pip = project.tool(tools.join("bin/python"));
        pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
        pip
    };
    // A virtual environment does not survive a move.
    let home = tools.canonicalize().unwrap_or_else(|_| tools.clone());
    unless_current(&tools, format!("{TOOLCHAIN} {}", home.display()).as_bytes(), || {
        say(&format!("Installing {TOOLCHAIN} in the project"));
        run(project.tool("python3").args(["-m", "venv"]).arg(&tools), INSTALL)
            .map_err(|_| missing("`python3 -m venv`", INSTALL))?;
        run(pip().arg(TOOLCHAIN), INSTALL).map(drop)
    })?;

    let requirements = std::fs::read(project.folder.join("requirements.txt")).unwrap_or_default();
    unless_current(&packages, &requirements, || {
        if String::from_utf8_lossy(&requirements)
            .lines()
            .all(|line| line.trim().is_empty() || line.trim().starts_with('#'))
        {
            return Ok(());
        }
        say("Installing requirements.txt");
        let install = || {
            let mut install = pip();
            install.args(["--no-compile", "--requirement", "requirements.txt", "--target"]).arg(&packages);
            install
        };
        // Some packages have both a pure wheel and a faster native one, which pip would prefer.
        let pure = ["--only-binary", ":all:", "--platform", "any", "--python-version", GUEST_VERSION];
        if !install().args(pure).stderr(Stdio::null()).status().is_ok_and(|status| status.success()) {
            run(&mut install(), INSTALL)?;
        }
        refuse_native(&packages)
    })?;

    say("Building the component");
    let mut componentize = project.tool(tools.join("bin/componentize-py"));
    componentize.env_remove("VIRTUAL_ENV").args([
        "--quiet",
        "--wit-path",
        ".sluicegate/wit",
        "--world",
        if project.agent { "python-agent" } else { "python-activity" },
        "componentize",
    ]);
    // The SDK counts on the project being first, to tell the author's frames from others.
    componentize.args(
        [".", ".sluicegate/guest-sdk/python", ".sluicegate/packages"]
            .into_iter()
            .flat_map(|folder| ["--python-path", folder]),
    );
    run(
        componentize
            .arg(if project.agent { "sluicegate_agent" } else { "sluicegate_activity" })
            .arg("--output")
            .arg(&built),
        INSTALL,
    )?;
    Ok(built)
}

fn refuse_native(packages: &Path) -> Result<(), Failure> {
    let is_native = |record: String| {
        let mut files = record.lines().filter_map(|line| Path::new(line.split(',').next()?).extension());
        files.any(|ending| ["so", "pyd", "dylib", "dll"].iter().any(|native| ending == *native))
    };
    let installed = packages.read_dir().into_iter().flatten().flatten();
    let native =
        installed.filter(|entry| std::fs::read_to_string(entry.path().join("RECORD")).is_ok_and(is_native));
    let names: Vec<String> =
        native.filter_map(|entry| Some(entry.file_name().to_str()?.split('-').next()?.to_owned())).collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Failure::user(
        "native-dependency",
        format!("`{}` has native code, so it cannot run in the sandbox", names.join("`, `")),
    )
    .hint("use a pure-Python package in its place"))
}
