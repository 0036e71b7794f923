//! Rust: cargo, with SIMD and link-time optimisation.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use sluicegate_runtime::Failure;

use super::{missing, run};
use crate::Project;

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str = "install Rust 1.95 or later with rustup, then run `rustup target add wasm32-wasip2`";

pub(super) fn build(project: &Project) -> Result<PathBuf, Failure> {
    let libraries = run(
        project.tool("rustc").args(["--print", "target-libdir", "--target", TARGET]).stdout(Stdio::piped()),
        INSTALL,
    )?;
    if !Path::new(String::from_utf8_lossy(&libraries).trim()).is_dir() {
        return Err(missing("Rust's wasm32-wasip2 target", "run `rustup target add wasm32-wasip2`"));
    }
    let mut cargo = project.tool("cargo");
    cargo.args([
        "build",
        "--lib",
        "--release",
        "--target",
        TARGET,
        "--message-format",
        "json-render-diagnostics",
    ]);
    cargo.arg(format!("--config=target.{TARGET}.rustflags=['-Ctarget-feature=+simd128']"));
    // A project that has a release profile of its own keeps it.
    if !String::from_utf8_lossy(&super::read(&project.folder.join("Cargo.toml"))?)
        .contains("[profile.release]")
    {
        cargo.args(
            ["lto=true", "codegen-units=1", "strip='debuginfo'"]
                .map(|setting| format!("--config=profile.release.{setting}")),
        );
    }
    let messages = run(cargo.stdout(Stdio::piped()), INSTALL)
        .map_err(|failure| failure.hint("a crate that links a native library cannot run in the sandbox"))?;
    let messages = serde_json::Deserializer::from_slice(&messages).into_iter::<Value>().map_while(Result::ok);
    let files = messages.flat_map(|message| {
        serde_json::from_value::<Vec<PathBuf>>(message["filenames"].clone()).unwrap_or_default()
    });
    files.filter(|file| file.extension().is_some_and(|ending| ending == "wasm")).last().ok_or_else(|| {
        Failure::user("build-failed", "cargo made no .wasm file")
            .hint("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
    })
}
