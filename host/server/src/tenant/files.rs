//! A tenant's files.
//!
//! A tenant's home has two folders. `files` is what the API and the tenant's workflows see. `incoming`
//! holds uploads while they arrive, so that a file is replaced whole or not at all.
//!
//! Neither guests nor the API can make a symbolic link, so a path that is spelled as inside `files` is
//! inside it. Checking the spelling is therefore all that keeps a request within the folder.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::advanced::input_failure;
use sluicegate_runtime::{Code, Failure};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt};
use walkdir::{DirEntry, WalkDir};

use super::{Change, Tenant};
use crate::failures::{disk_failure, not_found};

/// The least that a file or a folder counts as against the quota for storage.
const MIN_ENTRY_BYTES: u64 = 4 << 10;
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;
/// How old a draft must be to count as abandoned, when the tenant is running nothing.
const IDLE_DRAFT_AGE: Duration = Duration::from_secs(1);

/// One of a tenant's files.
#[derive(Serialize, JsonSchema)]
pub(crate) struct FileInfo {
    /// Its path, as workflows write it.
    pub(crate) path: String,
    /// Its size.
    bytes: u64,
    /// When it last changed.
    #[schemars(with = "Option<String>")]
    modified: Option<jiff::Timestamp>,
}

/// An upload that is on disk and counts as stored. The file is deleted when `path` is dropped.
pub(super) struct ReceivedFile {
    pub(super) path: TempPath,
    pub(super) bytes: u64,
}

pub(crate) struct OpenFile {
    pub(crate) file: tokio::fs::File,
    pub(crate) bytes: u64,
}

/// What [`Tenant::sweep_files`] found.
#[derive(Default)]
pub(super) struct Sweep {
    pub(super) bytes: u64,
    pub(super) has_drafts: bool,
}

impl Tenant {
    /// The folder that the paths in its workflows are relative to.
    pub(super) fn files_folder(&self) -> PathBuf {
        self.home.join("files")
    }

    fn incoming_folder(&self) -> PathBuf {
        self.home.join("incoming")
    }

    pub(super) fn prepare_home(&self) -> Result<(), Failure> {
        // This deletes the uploads that a crash cut short. A new tenant has no such folder.
        let _ = std::fs::remove_dir_all(self.incoming_folder());
        std::fs::create_dir_all(self.files_folder()).map_err(disk_failure)?;
        std::fs::create_dir_all(self.incoming_folder()).map_err(disk_failure)
    }

    /// Writes an upload to disk, and charges each piece to the quota before it is written.
    pub(super) async fn receive(&self, mut body: impl AsyncBufRead + Unpin) -> Result<ReceivedFile, Failure> {
        let (file, path) = NamedTempFile::new_in(self.incoming_folder()).map_err(disk_failure)?.into_parts();
        let mut file = tokio::fs::File::from_std(file);
        let meter = self.runtime().meter();
        let mut charged = 0;
        let copy = async {
            loop {
                let piece = body.fill_buf().await.map_err(|error| input_failure(&error))?;
                let length = piece.len();
                if length == 0 {
                    break;
                }
                meter.store(length as u64)?;
                charged += length as u64;
                file.write_all(piece).await.map_err(disk_failure)?;
                body.consume(length);
            }
            file.flush().await.map_err(disk_failure)?;
            file.sync_all().await.map_err(disk_failure)
        };
        if let Err(failure) = copy.await {
            meter.release(charged);
            return Err(failure);
        }
        Ok(ReceivedFile { path, bytes: charged })
    }

    /// Replaces a file with all of `body`, or leaves it as it was.
    pub(crate) async fn put_file(
        &self,
        path: &str,
        body: impl AsyncBufRead + Unpin,
    ) -> Result<Change, Failure> {
        let target = path_within(&self.files_folder(), path)?;
        let meter = self.runtime().meter();
        // Each part of the path may be a new folder.
        meter.store(MIN_ENTRY_BYTES * path.split('/').count() as u64)?;
        let received = self.receive(body).await?;
        let replaced = target.metadata().ok();
        tokio::task::block_in_place(|| move_into_place(received.path, &target))
            .map_err(|error| file_failure(path, error))?;
        match replaced {
            Some(replaced) => {
                meter.release(replaced.len());
                Ok(Change::Replaced)
            }
            None => Ok(Change::Created),
        }
    }

    pub(crate) async fn open_file(&self, path: &str) -> Result<OpenFile, Failure> {
        let target = path_within(&self.files_folder(), path)?;
        if let Ok(file) = tokio::fs::File::open(target).await
            && let Ok(metadata) = file.metadata().await
            && metadata.is_file()
        {
            return Ok(OpenFile { file, bytes: metadata.len() });
        }
        Err(not_found("file", path))
    }

    /// Deletes a file, or a folder that is empty.
    pub(crate) fn delete_file(&self, path: &str) -> Result<(), Failure> {
        let target = path_within(&self.files_folder(), path)?;
        let metadata = target.metadata().map_err(|_| not_found("file", path))?;
        let removed =
            if metadata.is_dir() { std::fs::remove_dir(target) } else { std::fs::remove_file(target) };
        removed.map_err(|error| file_failure(path, error))?;
        self.runtime().meter().release(metadata.len().max(MIN_ENTRY_BYTES));
        Ok(())
    }

    /// Up to `limit` of the files in `folder` and below, folder by folder in the order of their names.
    pub(crate) fn list_files(
        &self,
        folder: Option<&str>,
        after: &str,
        limit: u32,
    ) -> Result<Vec<FileInfo>, Failure> {
        let root = self.files_folder();
        let start = match folder {
            Some(folder) => path_within(&root, folder.trim_end_matches('/'))?,
            None => root.clone(),
        };
        let after = root.join(after);
        let is_later = |entry: &DirEntry| entry.path() > after.as_path();
        // A folder that holds `after` comes before it, but may hold later files too.
        let entries = WalkDir::new(start)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| is_later(entry) || after.starts_with(entry.path()));
        let files = entries.flatten().filter(is_later).filter_map(|entry| describe_file(&root, &entry));
        Ok(files.take(limit as usize).collect())
    }

    /// Adds up the size of everything in the tenant's home, and deletes abandoned drafts on the way.
    ///
    /// A draft is the temporary file of `write-file`, which stays behind when a limit ends the guest.
    pub(super) fn sweep_files(&self) -> Sweep {
        let limits = self.limits();
        let is_idle = limits.runs_under_way() == 0 && self.runtime().memory_in_use() == 0;
        // Nothing can be writing to a draft that is older than the longest run.
        let max_draft_age = if is_idle { IDLE_DRAFT_AGE } else { limits.settings.quotas.run_time.0 };
        let now = SystemTime::now();

        let mut sweep = Sweep::default();
        for entry in WalkDir::new(&self.home).min_depth(2) {
            let Ok((metadata, entry)) = entry.and_then(|entry| Ok((entry.metadata()?, entry))) else {
                // What cannot be looked at, such as a path that is too long, counts as well.
                sweep.bytes += MIN_ENTRY_BYTES;
                continue;
            };
            if is_draft(entry.path()) {
                let is_abandoned = metadata.modified().is_ok_and(|time| time + max_draft_age < now);
                if is_abandoned && std::fs::remove_file(entry.path()).is_ok() {
                    continue;
                }
                sweep.has_drafts |= metadata.is_file();
            }
            sweep.bytes += metadata.len().max(MIN_ENTRY_BYTES);
        }
        sweep
    }
}

/// Turns a path that a client gave into a path on disk, which is certain to be inside `root`.
fn path_within(root: &Path, path: &str) -> Result<PathBuf, Failure> {
    let is_plain =
        |name: &str| !matches!(name, "" | "." | "..") && name.len() <= MAX_NAME_BYTES && !name.contains('\0');
    if path.len() <= MAX_PATH_BYTES && path.split('/').all(is_plain) {
        return Ok(root.join(path));
    }
    Err(Failure::of(
        Code::InvalidPath,
        "a path is names of up to 255 bytes between slashes, without `.` and `..`",
    ))
}

/// Renames an upload to `target`, so that the rename survives a crash.
fn move_into_place(upload: TempPath, target: &Path) -> std::io::Result<()> {
    let folder = target.parent().unwrap_or(target);
    std::fs::create_dir_all(folder)?;
    upload.persist(target)?;
    std::fs::File::open(folder)?.sync_all()
}

/// Returns nothing for a folder, or for a file that has just been deleted.
fn describe_file(root: &Path, entry: &DirEntry) -> Option<FileInfo> {
    let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
    Some(FileInfo {
        path: entry.path().strip_prefix(root).ok()?.to_string_lossy().into_owned(),
        bytes: metadata.len(),
        modified: metadata.modified().ok().and_then(|time| time.try_into().ok()),
    })
}

fn is_draft(path: &Path) -> bool {
    let Some(name) = path.file_name().and_then(|name| name.to_str()) else { return false };
    let digits = name.strip_prefix(".sluicegate-").and_then(|rest| rest.strip_suffix(".tmp"));
    digits.is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok())
}

/// Tells what is wrong with the client's path from what is wrong with the server's disk.
fn file_failure(path: &str, error: std::io::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => not_found("file", path),
        ErrorKind::AlreadyExists
        | ErrorKind::NotADirectory
        | ErrorKind::IsADirectory
        | ErrorKind::DirectoryNotEmpty => {
            Failure::of(Code::InTheWay, format!("a file or a folder is in the way of `{path}`"))
                .because(&error)
        }
        _ => disk_failure(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestServer;

    #[test]
    fn no_path_leads_out_of_the_folder() {
        let root = Path::new("files");
        assert_eq!(path_within(root, "in/..a.csv"), Ok(root.join("in/..a.csv")));
        for path in ["", "/a", "../a", "a/../b", "./a", "a//b", "a/", "a\0", &"a".repeat(256)] {
            assert_eq!(path_within(root, path).unwrap_err().code, Code::InvalidPath, "{path}");
        }
    }

    #[test]
    fn only_the_temporary_files_of_write_file_are_drafts() {
        assert!(is_draft(Path::new("out/.sluicegate-00ff.tmp")));
        for path in ["out/.sluicegate-notes.tmp", "out/00ff.tmp", ".sluicegate-00ff.tmp/a"] {
            assert!(!is_draft(Path::new(path)), "{path}");
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_list_of_files_goes_on_from_inside_a_folder() {
        let server = TestServer::new().await;
        let tenant = server.tenant();
        for path in ["c", "b/2", "b/1", "a"] {
            assert_eq!(tenant.put_file(path, &b"text"[..]).await, Ok(Change::Created));
        }
        let list = |folder, after, limit| -> Vec<String> {
            tenant.list_files(folder, after, limit).unwrap().into_iter().map(|file| file.path).collect()
        };
        assert_eq!(list(None, "", 2), ["a", "b/1"]);
        assert_eq!(list(None, "b/1", 10), ["b/2", "c"]);
        assert_eq!(list(Some("b/"), "", 10), ["b/1", "b/2"]);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_file_cannot_take_the_place_of_a_folder() {
        let server = TestServer::new().await;
        let tenant = server.tenant();
        tenant.put_file("a/b", &b"one"[..]).await.unwrap();
        assert_eq!(tenant.put_file("a/b", &b"two"[..]).await, Ok(Change::Replaced));
        assert_eq!(tenant.put_file("a", &b""[..]).await.unwrap_err().code, Code::InTheWay);
        assert_eq!(tenant.delete_file("a").unwrap_err().code, Code::InTheWay);
    }
}
