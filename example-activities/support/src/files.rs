//! Paths inside granted folders, and whose fault an error on one is.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use sluicegate_sdk::serde_json::json;
use sluicegate_sdk::{Error, Result};

/// The folder that must be granted to reach `path`.
pub fn folder_of(path: &Path) -> String {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    parent.map_or_else(|| ".".to_owned(), |parent| parent.display().to_string())
}

/// The path without any `./`.
pub fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// Checks that `path` is in a granted folder, and spells it so that the C library finds it there.
///
/// That alone would take `/tmp/x` for `tmp/x` in a grant of `.`, would not find `./a/x` in a grant
/// of `a`, and would report a path in no granted folder as missing.
pub fn granted(path: &Path) -> Result<PathBuf> {
    let wanted = plain(path);
    let inside = |folder: &str| wanted.strip_prefix(plain(folder.as_ref())).is_ok_and(Path::is_relative);
    if wasip2::filesystem::preopens::get_directories().iter().any(|(_, folder)| inside(folder)) {
        return Ok(if wanted.as_os_str().is_empty() { ".".into() } else { wanted });
    }
    Err(about(
        path,
        Error::user("not-permitted", format_args!("`{}` is in no granted folder", path.display())),
    ))
}

/// Sorts an error that came of trying to `verb` the file at `path`.
pub fn blame(verb: &str, path: &Path, error: &io::Error) -> Error {
    let name = path.display();
    let blamed = match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Error::user("file-not-found", format_args!("cannot {verb} `{name}`: it does not exist"))
        }
        ErrorKind::IsADirectory => {
            Error::user("not-a-file", format_args!("cannot {verb} `{name}`: it is a folder"))
        }
        ErrorKind::PermissionDenied => {
            Error::user("not-permitted", format_args!("cannot {verb} `{name}`: it is not permitted"))
        }
        _ => Error::processing("io-error", format_args!("cannot {verb} `{name}`")).because(error),
    };
    about(path, blamed)
}

fn about(path: &Path, error: Error) -> Error {
    error.with_details(json!({ "path": path }))
}

/// A file that takes the place of its target only when it is complete, and is otherwise removed.
pub struct Draft {
    target: PathBuf,
    draft: Option<PathBuf>,
}

impl Draft {
    /// Writes `content` to a draft beside `target`, and makes the folders above it.
    pub fn write(target: &Path, content: &mut impl BufRead) -> Result<Self> {
        let target = &granted(target)?;
        let failed = |error: io::Error| blame("write", target, &error);
        if target.is_dir() {
            return Err(failed(ErrorKind::IsADirectory.into()));
        }
        let folder = PathBuf::from(folder_of(target));
        if !folder.is_dir() {
            fs::create_dir_all(&folder).map_err(failed)?;
        }
        let draft = folder.join(format!(".sluicegate-{:016x}.tmp", RandomState::new().hash_one(target)));
        let mut file = File::create_new(&draft).map_err(failed)?;
        let draft = Self { target: target.to_owned(), draft: Some(draft) };
        loop {
            let bytes = content.fill_buf()?;
            if bytes.is_empty() {
                return file.sync_all().map(|()| draft).map_err(failed);
            }
            file.write_all(bytes).map_err(failed)?;
            let count = bytes.len();
            content.consume(count);
        }
    }

    /// Puts the draft in its target's place.
    pub fn commit(mut self) -> Result {
        if let Some(draft) = &self.draft {
            fs::rename(draft, &self.target).map_err(|error| blame("replace", &self.target, &error))?;
        }
        self.draft = None;
        // The rename lasts only once the folder is on disk. Some file systems cannot sync one.
        let _ = File::open(folder_of(&self.target)).and_then(|folder| folder.sync_all());
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(draft) = &self.draft {
            // The activity is failing already, with an error that matters more.
            let _ = fs::remove_file(draft);
        }
    }
}
