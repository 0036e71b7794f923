//! A project's folder and its `sluicegate.yaml`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use sluicegate_runtime::{Code, Failure};
use sluicegate_workflow::Source;

use crate::files::write;
use crate::{Language, sdk, template};

const MANIFEST: &str = "sluicegate.yaml";
const LONGEST_NAME: usize = 64;

/// The project of one activity or agent.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Project {
    pub(crate) name: String,
    pub(crate) language: Language,
    #[serde(default)]
    pub(crate) agent: bool,
    #[serde(skip)]
    pub(crate) folder: PathBuf,
}

impl Project {
    /// Writes a new project in `folder`, which gives it its name and must be missing or empty.
    pub fn create(folder: &Path, language: Language, agent: bool) -> Result<Self, Failure> {
        // Made absolute, even `.` has a name.
        let absolute = std::path::absolute(folder).unwrap_or_default();
        let name = absolute.file_name().unwrap_or_default().to_string_lossy().into_owned();
        check_name(&name)?;
        if !is_missing_or_empty(folder) {
            return Err(Failure::of(Code::AlreadyExists, format!("`{}` exists already", folder.display())));
        }

        let manifest = format!("name: {name}\nlanguage: {}\nagent: {agent}\n", language.short_name());
        template::write_starter_files(&Self { name, language, agent, folder: folder.to_owned() })?;
        write(&folder.join(MANIFEST), manifest)?;

        // With the SDK in place, an editor can resolve it before the first build.
        let project = Self::find(folder)?;
        sdk::lay_out(&project)?;
        Ok(project)
    }

    /// The project that `folder` is, or is in.
    pub fn find(folder: &Path) -> Result<Self, Failure> {
        let no_project = || {
            Failure::of(
                Code::NoProject,
                format!("there is no {MANIFEST} in `{}` or above it", folder.display()),
            )
            .hint("`sluicegate new` makes a project")
        };
        let start = folder.canonicalize().map_err(|_| no_project())?;
        let root = start.ancestors().find(|folder| folder.join(MANIFEST).is_file()).ok_or_else(no_project)?;

        let mut project: Self = Source::read(&root.join(MANIFEST))?.parse()?;
        check_name(&project.name)?;
        project.folder = root.to_owned();
        Ok(project)
    }

    /// The name of its `.wasm` file, without the ending.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn wasm_name(&self) -> String {
        format!("{}.wasm", self.name)
    }

    /// `activity` or `agent`, which names a world of the contract, and folders of templates and SDKs.
    pub(crate) fn kind(&self) -> &'static str {
        if self.agent { "agent" } else { "activity" }
    }

    /// A path in `.sluicegate`, where a build keeps the SDK, the tools and its unfinished files.
    pub(crate) fn work_path(&self, path: &str) -> PathBuf {
        self.folder.join(".sluicegate").join(path)
    }
}

/// A project's name is also a crate's, a package's and a file's.
fn check_name(name: &str) -> Result<(), Failure> {
    let begins_with_letter = name.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if begins_with_letter && is_plain && name.len() <= LONGEST_NAME {
        return Ok(());
    }
    Err(Failure::of(Code::InvalidName, format!("`{name}` cannot name a project"))
        .hint("begin with a letter, and use letters, digits, `-` and `_`"))
}

fn is_missing_or_empty(folder: &Path) -> bool {
    match folder.read_dir() {
        Ok(mut entries) => entries.next().is_none(),
        Err(_) => !folder.exists(),
    }
}

#[cfg(test)]
impl Project {
    /// A new activity named `sample`, which lasts as long as the folder that comes with it.
    pub(crate) fn temporary(language: Language) -> (tempfile::TempDir, Self) {
        let folder = tempfile::tempdir().unwrap();
        let project = Self::create(&folder.path().join("sample"), language, false).unwrap();
        (folder, project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_project_has_its_name_in_its_files_and_is_found_from_inside() {
        let (_folder, project) = Project::temporary(Language::Rust);
        let manifest = std::fs::read_to_string(project.folder.join("Cargo.toml")).unwrap();
        assert!(manifest.contains(r#"name = "sample""#));

        let found = Project::find(&project.folder.join("src")).unwrap();
        assert_eq!(found.folder, project.folder);
        assert_eq!(found.language, Language::Rust);
    }

    #[test]
    fn a_project_is_created_only_where_nothing_would_be_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let create = |name| Project::create(&folder.path().join(name), Language::C, true);
        std::fs::create_dir(folder.path().join("empty")).unwrap();
        write(&folder.path().join("file"), "").unwrap();

        assert!(create("empty").unwrap().agent);
        for taken in ["empty", "file"] {
            assert!(create(taken).unwrap_err().message.ends_with("exists already"));
        }
    }

    #[test]
    fn a_name_must_suit_a_crate_a_package_and_a_file() {
        assert!(check_name("my-first_2").is_ok());
        for name in ["", "2nd", "-flag", "a/b", "a.b", "café", &"a".repeat(65)] {
            assert!(check_name(name).is_err(), "{name}");
        }
    }
}
