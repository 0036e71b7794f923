//! The starter files of a new project.
//!
//! They come from three folders of `templates/`: `common/KIND` for all languages, `LANGUAGE/common`
//! for both kinds, and `LANGUAGE/KIND`, where the kind is `activity` or `agent`. The text
//! `project-name` in a file stands for the project's name. A file's name loses the ending `.in`,
//! which keeps cargo from taking a template's `Cargo.toml` for a package.

use std::path::Path;

use include_dir::{Dir, include_dir};
use sluicegate_runtime::Failure;

use crate::Project;
use crate::files::{embedded_files, write};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

const GITIGNORE: &str = ".sluicegate/\n*.wasm\nnode_modules/\ntarget/\n";

pub(crate) fn write_starter_files(project: &Project) -> Result<(), Failure> {
    let language = project.language.short_name();
    let kind = project.kind();
    for layer in [format!("common/{kind}"), format!("{language}/common"), format!("{language}/{kind}")] {
        copy_layer(Path::new(&layer), project)?;
    }
    write(&project.folder.join(".gitignore"), GITIGNORE)
}

fn copy_layer(layer: &Path, project: &Project) -> Result<(), Failure> {
    for file in embedded_files(&TEMPLATES, layer) {
        let path = file.path().strip_prefix(layer).unwrap_or(file.path()).to_string_lossy();
        let text = file.contents_utf8().unwrap_or_default().replace("project-name", &project.name);
        write(&project.folder.join(path.trim_end_matches(".in")), text)?;
    }
    Ok(())
}
