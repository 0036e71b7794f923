//! Building a Rust project.
//!
//! Rust's `wasm32-wasip2` target links a component by itself, and the SDK generates its own
//! bindings, so this is one call of cargo. SIMD and link-time optimisation are turned on from the
//! command line, so that the author's `Cargo.toml` needs neither.
//!
//! Where cargo puts the file depends on the author's settings, so its messages are read to find it.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde::Deserialize;
use sluicegate_runtime::{Code, Failure};

use super::tools::{command, missing_tool, run};
use crate::Project;
use crate::files::read;

const TARGET: &str = "wasm32-wasip2";
/// These apply unless the project has a release profile of its own.
const RELEASE_PROFILE: [&str; 3] = ["lto=true", "codegen-units=1", "strip='debuginfo'"];
const HOW_TO_INSTALL: &str =
    "install Rust 1.95 or later with rustup, then run `rustup target add wasm32-wasip2`";

pub(super) fn build(project: &Project) -> Result<PathBuf, Failure> {
    check_target_is_installed(project)?;

    let mut cargo = command(project, "cargo");
    cargo.args(["build", "--lib", "--release", "--target", TARGET]);
    cargo.args(["--message-format", "json-render-diagnostics"]).stdout(Stdio::piped());
    cargo.arg(format!("--config=target.{TARGET}.rustflags=['-Ctarget-feature=+simd128']"));
    let manifest = read(&project.folder.join("Cargo.toml"))?;
    if !String::from_utf8_lossy(&manifest).contains("[profile.release]") {
        for setting in RELEASE_PROFILE {
            cargo.arg(format!("--config=profile.release.{setting}"));
        }
    }
    let messages = run(&mut cargo, HOW_TO_INSTALL)
        .map_err(|failure| failure.hint("a crate that links a native library cannot run in the sandbox"))?;

    last_wasm_file(&messages).ok_or_else(|| {
        Failure::of(Code::BuildFailed, "cargo made no .wasm file")
            .hint("Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`")
    })
}

fn check_target_is_installed(project: &Project) -> Result<(), Failure> {
    let mut rustc = command(project, "rustc");
    rustc.args(["--print", "target-libdir", "--target", TARGET]).stdout(Stdio::piped());
    let printed = run(&mut rustc, HOW_TO_INSTALL)?;
    // rustc prints where the target's libraries would be, whether or not they are there.
    if !Path::new(String::from_utf8_lossy(&printed).trim()).is_dir() {
        return Err(missing_tool("Rust's wasm32-wasip2 target", "run `rustup target add wasm32-wasip2`"));
    }
    Ok(())
}

#[derive(Deserialize)]
struct CargoMessage {
    #[serde(default)]
    filenames: Vec<PathBuf>,
}

/// A dependency may make a `.wasm` file too, but the project's own crate is built last.
fn last_wasm_file(messages: &[u8]) -> Option<PathBuf> {
    serde_json::Deserializer::from_slice(messages)
        .into_iter::<CargoMessage>()
        .map_while(Result::ok)
        .flat_map(|message| message.filenames)
        .filter(|file| file.extension().is_some_and(|extension| extension == "wasm"))
        .last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_component_is_the_last_wasm_file_that_cargo_names() {
        let messages = br#"
            {"reason":"compiler-artifact","filenames":["dependency.wasm"]}
            {"reason":"build-script-executed"}
            {"reason":"compiler-artifact","filenames":["mine.wasm","libmine.rlib"]}
            {"reason":"build-finished","success":true}"#;
        assert_eq!(last_wasm_file(messages), Some("mine.wasm".into()));
        assert_eq!(last_wasm_file(br#"{"filenames":["libmine.rlib"]}"#), None);
    }
}
