//! The embedded SDKs, and laying one out in a project.

use std::fs;
use std::path::Path;

use include_dir::{Dir, File, include_dir};
use sluicegate_runtime::Failure;

use crate::{Language, Project};

static SDKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk");
static WIT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
const WORKSPACE: &str = include_str!("../../../Cargo.toml");
const LOCK: &str = include_str!("../../../Cargo.lock");

pub(crate) fn files_in<'a>(folder: &Dir<'a>) -> Vec<&'a File<'a>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}

pub(crate) fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Failure {
    move |error| Failure::processing("io-error", format!("cannot write `{}`", path.display())).because(&error)
}

/// Writes a file and the folders above it. One that is right already keeps its time, for cargo's sake.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Failure> {
    if fs::read(path).is_ok_and(|present| present == content.as_ref()) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .map_err(unwritable(path))
}

/// The SDK's files in one of its folders, relative to the project's `.sluicegate/guest-sdk`.
pub(crate) fn files(folder: &str) -> impl Iterator<Item = &'static Path> {
    SDKS.get_dir(folder).into_iter().flat_map(Dir::files).map(File::path)
}

/// Lays out the contract and the project's SDK as they are in Sluicegate's own tree.
pub(crate) fn lay_out(project: &Project) -> Result<(), Failure> {
    let sdk = match project.language {
        Language::Rust => "rust",
        Language::Python => "python",
        Language::JavaScript => "javascript",
        Language::C => "c",
    };
    for file in SDKS.get_dir(sdk).into_iter().flat_map(files_in) {
        write(&project.own("guest-sdk").join(file.path()), file.contents())?;
    }
    for file in WIT.files() {
        write(&project.own("wit").join(file.path()), file.contents())?;
    }
    if project.language == Language::Rust {
        let shared = WORKSPACE
            .find("[workspace.package]")
            .zip(WORKSPACE.find("[profile"))
            .map_or("", |(start, end)| &WORKSPACE[start..end]);
        write(
            &project.own("Cargo.toml"),
            format!("[workspace]\nresolver = \"3\"\nmembers = [\"guest-sdk/rust\"]\n\n{shared}"),
        )?;
        // The versions that the SDK was tested with. Cargo drops the rest at its first build.
        if !project.folder.join("Cargo.lock").exists() {
            write(&project.folder.join("Cargo.lock"), LOCK)?;
        }
    }
    Ok(())
}
