//! Reading and writing files with errors that name them, and listing the ones that are embedded.

use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, File};
use sluicegate_runtime::{Code, Failure};

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Failure> {
    fs::read(path).map_err(|error| {
        Failure::of(Code::IoError, format!("cannot read `{}`", path.display())).because(&error)
    })
}

/// Writes a file and the folders above it. A file that has this content already is left alone, so
/// that cargo does not take it for changed.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<(), Failure> {
    if fs::read(path).is_ok_and(|present| present == content.as_ref()) {
        return Ok(());
    }
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(|error| cannot_write(path, &error))?;
    }
    fs::write(path, content).map_err(|error| cannot_write(path, &error))
}

pub(crate) fn cannot_write(path: &Path, error: &io::Error) -> Failure {
    Failure::of(Code::IoError, format!("cannot write `{}`", path.display())).because(error)
}

/// The files at any depth under `folder`, which may be missing. Their paths are relative to `root`.
pub(crate) fn embedded_files<'a>(root: &Dir<'a>, folder: impl AsRef<Path>) -> Vec<&'a File<'a>> {
    let Some(folder) = root.get_dir(folder) else { return Vec::new() };
    let mut files: Vec<_> = folder.files().collect();
    for inner in folder.dirs() {
        files.extend(embedded_files(root, inner.path()));
    }
    files
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn a_file_is_touched_only_if_its_content_changes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/folder/file");
        let modified = || path.metadata().unwrap().modified().unwrap();
        write(&path, "same").unwrap();
        fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();

        write(&path, "same").unwrap();
        assert_eq!(modified(), SystemTime::UNIX_EPOCH);
        write(&path, "other").unwrap();
        assert_eq!(read(&path).unwrap(), b"other");
    }
}
