//! A project's folder and its `sluicegate.yaml`.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use sluicegate_runtime::Failure;
use sluicegate_workflow::{Source, did_you_mean};

use crate::sdk::{self, files_in, write};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

const MANIFEST: &str = "sluicegate.yaml";

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Language {
    /// Rust
    Rust,
    /// Python
    Python,
    /// JavaScript or TypeScript
    JavaScript,
    /// C
    C,
}

impl Language {
    fn key(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
            Self::C => "c",
        }
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_lowercase().as_str() {
            "rust" | "rs" => Ok(Self::Rust),
            "python" | "py" => Ok(Self::Python),
            "js" | "javascript" | "ts" | "typescript" => Ok(Self::JavaScript),
            "c" => Ok(Self::C),
            _ => Err(format!(
                "there is no SDK for `{name}`; {}",
                did_you_mean(name, ["rust", "python", "js", "c"])
            )),
        }
    }
}

impl TryFrom<String> for Language {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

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

/// A project's name is also a crate's, a package's and a file's.
fn check_name(name: &str) -> Result<(), Failure> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_plain && name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= 64 {
        return Ok(());
    }
    Err(Failure::user("invalid-name", format!("`{name}` cannot name a project"))
        .hint("begin with a letter, and use letters, digits, `-` and `_`"))
}

impl Project {
    /// Writes a new project in `folder`, which gives it its name and must be missing or empty.
    pub fn create(folder: &Path, language: Language, agent: bool) -> Result<Self, Failure> {
        let absolute = std::path::absolute(folder).unwrap_or_default();
        let name = absolute.file_name().unwrap_or_default().to_string_lossy();
        check_name(&name)?;
        if folder.read_dir().map_or(folder.exists(), |mut entries| entries.next().is_some()) {
            return Err(Failure::user("already-exists", format!("`{}` exists already", folder.display())));
        }
        let (key, kind) = (language.key(), if agent { "agent" } else { "activity" });
        for part in [format!("common/{kind}"), format!("{key}/common"), format!("{key}/{kind}")] {
            for file in TEMPLATES.get_dir(&part).into_iter().flat_map(files_in) {
                let path = file.path().strip_prefix(&part).unwrap_or(file.path()).to_string_lossy();
                write(
                    &folder.join(path.trim_end_matches(".in")),
                    file.contents_utf8().unwrap_or_default().replace("project-name", &name),
                )?;
            }
        }
        write(&folder.join(MANIFEST), format!("name: {name}\nlanguage: {key}\nagent: {agent}\n"))?;
        write(&folder.join(".gitignore"), ".sluicegate/\n*.wasm\nnode_modules/\ntarget/\n")?;
        let project = Self::find(folder)?;
        sdk::lay_out(&project)?;
        Ok(project)
    }

    /// The project that `folder` is, or is in.
    pub fn find(folder: &Path) -> Result<Self, Failure> {
        let missing = || {
            Failure::user(
                "no-project",
                format!("there is no {MANIFEST} in `{}` or above it", folder.display()),
            )
            .hint("`sluicegate new` makes a project")
        };
        let start = folder.canonicalize().map_err(|_| missing())?;
        let folder = start.ancestors().find(|folder| folder.join(MANIFEST).is_file()).ok_or_else(missing)?;
        let project: Self = Source::read(&folder.join(MANIFEST))?.parse()?;
        check_name(&project.name)?;
        Ok(Self { folder: folder.to_owned(), ..project })
    }

    /// The name of its `.wasm` file, without the ending.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// A path among the things that a build keeps for itself.
    pub(crate) fn own(&self, path: &str) -> PathBuf {
        self.folder.join(".sluicegate").join(path)
    }
}
