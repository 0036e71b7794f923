//! Building a Python project.
//!
//! componentize-py starts a CPython that was compiled for WebAssembly, imports the SDK's entry
//! module and through it the author's `main.py`, and keeps the interpreter with its memory as the
//! component. It is installed in a virtual environment of the project's own, `.sluicegate/tools`.
//!
//! The packages of `requirements.txt` are for that CPython and not for the machine's, so they go in
//! a plain folder, `.sluicegate/packages`. One with native code is refused by name here, where the
//! build would otherwise fail on an import with a message that explains nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sluicegate_runtime::{Code, Failure};

use super::tools::{command, install_if_changed, missing_tool, run, succeeds};
use crate::Project;

const TOOLCHAIN: &str = "componentize-py==0.25.1";
/// The version of CPython that the toolchain puts in a component.
const GUEST_VERSION: &str = "3.14";
/// The SDK counts on the project being first, to tell the author's frames from others.
const PYTHON_PATH: [&str; 3] = [".", ".sluicegate/guest-sdk/python", ".sluicegate/packages"];
const NATIVE_EXTENSIONS: [&str; 4] = ["so", "pyd", "dylib", "dll"];
const HOW_TO_INSTALL: &str =
    "install Python 3 with its venv module, on Debian with `sudo apt-get install python3-venv`";

pub(super) fn build(project: &Project, progress: &dyn Fn(&str)) -> Result<PathBuf, Failure> {
    install_toolchain(project, progress)?;
    install_requirements(project, progress)?;

    progress("Building the component");
    let world = format!("python-{}", project.kind());
    let entry_module = format!("sluicegate_{}", project.kind());
    let built = project.work_path("built.wasm");
    let mut componentize = command(project, project.work_path("tools/bin/componentize-py"));
    // It would add the packages of whichever environment the author has activated.
    componentize.env_remove("VIRTUAL_ENV");
    componentize.args(["--quiet", "--wit-path", ".sluicegate/wit", "--world", &world, "componentize"]);
    for folder in PYTHON_PATH {
        componentize.args(["--python-path", folder]);
    }
    componentize.arg(entry_module).arg("--output").arg(&built);
    run(&mut componentize, HOW_TO_INSTALL)?;
    Ok(built)
}

fn install_toolchain(project: &Project, progress: &dyn Fn(&str)) -> Result<(), Failure> {
    let tools = project.work_path("tools");
    // A virtual environment does not survive a move, so its place is part of the recipe.
    let place = tools.canonicalize().unwrap_or_else(|_| tools.clone());
    let recipe = format!("{TOOLCHAIN} {}", place.display());
    install_if_changed(&tools, recipe.as_bytes(), || {
        progress(&format!("Installing {TOOLCHAIN} in the project"));
        // Debian has Python without its venv module, so any failure here means a missing tool.
        run(command(project, "python3").args(["-m", "venv"]).arg(&tools), HOW_TO_INSTALL)
            .map_err(|_| missing_tool("`python3 -m venv`", HOW_TO_INSTALL))?;
        run(pip_install(project).arg(TOOLCHAIN), HOW_TO_INSTALL)?;
        Ok(())
    })
}

fn install_requirements(project: &Project, progress: &dyn Fn(&str)) -> Result<(), Failure> {
    let packages = project.work_path("packages");
    let requirements = fs::read(project.folder.join("requirements.txt")).unwrap_or_default();
    install_if_changed(&packages, &requirements, || {
        if !lists_anything(&String::from_utf8_lossy(&requirements)) {
            return Ok(());
        }
        progress("Installing requirements.txt");
        let pip = || {
            let mut pip = pip_install(project);
            pip.args(["--no-compile", "--requirement", "requirements.txt", "--target"]).arg(&packages);
            pip
        };
        // Some packages have both a pure wheel and a faster native one, which pip would prefer.
        let pure_wheels = ["--only-binary", ":all:", "--platform", "any", "--python-version", GUEST_VERSION];
        if !succeeds(pip().args(pure_wheels)) {
            // A package that has no such wheel may still be pure, and can be judged once it is installed.
            run(&mut pip(), HOW_TO_INSTALL)?;
        }
        refuse_native_packages(&packages)
    })
}

fn pip_install(project: &Project) -> Command {
    let mut pip = command(project, project.work_path("tools/bin/python"));
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]);
    pip
}

fn lists_anything(requirements: &str) -> bool {
    requirements.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'))
}

fn refuse_native_packages(packages: &Path) -> Result<(), Failure> {
    let Ok(entries) = packages.read_dir() else { return Ok(()) };
    let mut native = Vec::new();
    // pip lists the files of each package in `NAME-VERSION.dist-info/RECORD`.
    for entry in entries.flatten() {
        let Ok(record) = fs::read_to_string(entry.path().join("RECORD")) else { continue };
        if record.lines().any(is_native_file) {
            let folder = entry.file_name().to_string_lossy().into_owned();
            native.push(folder.split('-').next().unwrap_or_default().to_owned());
        }
    }
    if native.is_empty() {
        return Ok(());
    }
    Err(Failure::of(
        Code::NativeDependency,
        format!("`{}` has native code, so it cannot run in the sandbox", native.join("`, `")),
    )
    .hint("use a pure-Python package in its place"))
}

/// A line of a `RECORD` is `PATH,HASH,SIZE`.
fn is_native_file(record_line: &str) -> bool {
    let path = Path::new(record_line.split(',').next().unwrap_or_default());
    path.extension().is_some_and(|extension| NATIVE_EXTENSIONS.iter().any(|native| extension == *native))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::files::write;

    #[test]
    fn comments_and_blank_lines_are_nothing_to_install() {
        assert!(!lists_anything("# none yet\n\n  # still none\n"));
        assert!(lists_anything("# one\ninflection==0.5.1 # pinned\n"));
    }

    #[test]
    fn only_a_package_with_a_native_file_is_refused_and_by_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let packages = folder.path();
        write(&packages.join("pure-1.0.dist-info/RECORD"), "pure/also.py,sha256=a.so,10\n").unwrap();
        assert_eq!(refuse_native_packages(packages), Ok(()));

        let record = "fast/__init__.py,,\nfast/_speedups.cpython-311.so,sha256=b,20\n";
        write(&packages.join("fast_thing-2.0.dist-info/RECORD"), record).unwrap();
        let failure = refuse_native_packages(packages).unwrap_err();
        assert_eq!(failure.message, "`fast_thing` has native code, so it cannot run in the sandbox");
    }
}
