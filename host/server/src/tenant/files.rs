//! A tenant's folder. Neither guests nor the API can make a symbolic link in it, so a path that is
//! spelled as inside it is inside it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use schemars::JsonSchema;
use serde::Serialize;
use sluicegate_runtime::advanced::input_failure;
use sluicegate_runtime::{Code, Failure};
use tempfile::TempPath;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt};
use walkdir::WalkDir;

use super::Tenant;
use crate::names;
use crate::roster::disk_failure;

/// What a file or a folder counts as at least.
const ENTRY: u64 = 4 << 10;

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

fn failed(path: &str, error: std::io::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => names::not_found("file", path),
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

impl Tenant {
    /// What its workflows' paths are relative to.
    pub(super) fn files(&self) -> PathBuf {
        self.home.join("files")
    }

    pub(super) fn prepare_home(&self) -> Result<(), Failure> {
        // Uploads that a crash cut short. There may be none.
        let _ = std::fs::remove_dir_all(self.home.join("incoming"));
        ["files", "incoming"]
            .iter()
            .try_for_each(|folder| std::fs::create_dir_all(self.home.join(folder)))
            .map_err(disk_failure)
    }

    pub(crate) fn file(&self, path: &str) -> Result<PathBuf, Failure> {
        let is_plain =
            |part: &str| !matches!(part, "" | "." | "..") && part.len() <= 255 && !part.contains('\0');
        if path.len() <= 1024 && path.split('/').all(is_plain) {
            return Ok(self.files().join(path));
        }
        Err(Failure::of(
            Code::InvalidPath,
            "a path is names of up to 255 bytes between slashes, without `.` and `..`",
        ))
    }

    /// Takes an upload onto disk, where it counts as stored. It is deleted when the path is dropped.
    pub(crate) async fn receive(
        &self,
        mut body: impl AsyncBufRead + Unpin,
    ) -> Result<(TempPath, u64), Failure> {
        let (file, path) =
            tempfile::NamedTempFile::new_in(self.home.join("incoming")).map_err(disk_failure)?.into_parts();
        let (mut file, meter, mut length) = (tokio::fs::File::from_std(file), self.runtime().meter(), 0);
        let copy = async {
            while let bytes @ [_, ..] = body.fill_buf().await.map_err(|error| input_failure(&error))? {
                let count = bytes.len();
                meter.store(count as u64)?;
                length += count as u64;
                file.write_all(bytes).await.map_err(disk_failure)?;
                body.consume(count);
            }
            file.flush().await.and(file.sync_all().await).map_err(disk_failure)
        };
        let copied = copy.await;
        copied.inspect_err(|_| meter.release(length)).map(|()| (path, length))
    }

    /// Replaces a file with all of `body`, or leaves it as it was. It says whether the file is new.
    pub(crate) async fn put_file(
        &self,
        path: &str,
        body: impl AsyncBufRead + Unpin,
    ) -> Result<bool, Failure> {
        let (target, meter) = (self.file(path)?, self.runtime().meter());
        meter.store(ENTRY * path.split('/').count() as u64)?;
        let (draft, _) = self.receive(body).await?;
        let (folder, replaced) = (target.parent().unwrap_or(&target), target.metadata().ok());
        let place = || {
            std::fs::create_dir_all(folder)?;
            draft.persist(&target)?;
            std::fs::File::open(folder)?.sync_all()
        };
        tokio::task::block_in_place(place).map_err(|error| failed(path, error))?;
        replaced.iter().for_each(|replaced| meter.release(replaced.len()));
        Ok(replaced.is_none())
    }

    pub(crate) async fn open_file(&self, path: &str) -> Result<(tokio::fs::File, u64), Failure> {
        let file = tokio::fs::File::open(self.file(path)?).await.ok();
        let file = file.ok_or_else(|| names::not_found("file", path))?;
        let metadata = file.metadata().await.ok().filter(std::fs::Metadata::is_file);
        Ok((file, metadata.ok_or_else(|| names::not_found("file", path))?.len()))
    }

    /// Deletes a file, or a folder that is empty.
    pub(crate) fn delete_file(&self, path: &str) -> Result<(), Failure> {
        let target = self.file(path)?;
        let metadata = target.metadata().map_err(|_| names::not_found("file", path))?;
        let removed =
            if metadata.is_dir() { std::fs::remove_dir(target) } else { std::fs::remove_file(target) };
        removed.map_err(|error| failed(path, error))?;
        self.runtime().meter().release(metadata.len().max(ENTRY));
        Ok(())
    }

    /// Up to `limit` of the files in `folder` and below, folder by folder in the order of their names.
    pub(crate) fn list_files(
        &self,
        folder: Option<&str>,
        after: &str,
        limit: u32,
    ) -> Result<Vec<FileInfo>, Failure> {
        let (root, after) = (self.files(), self.files().join(after));
        let is_later = |path: &Path| path > after.as_path();
        let entries =
            WalkDir::new(folder.map_or(Ok(root.clone()), |folder| self.file(folder.trim_end_matches('/')))?)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(|entry| is_later(entry.path()) || after.starts_with(entry.path()));
        let info = |entry: walkdir::DirEntry| {
            let metadata =
                entry.metadata().ok().filter(|metadata| metadata.is_file() && is_later(entry.path()))?;
            Some(FileInfo {
                path: entry.path().strip_prefix(&root).ok()?.to_string_lossy().into_owned(),
                bytes: metadata.len(),
                modified: metadata.modified().ok().and_then(|time| time.try_into().ok()),
            })
        };
        Ok(entries.flatten().filter_map(info).take(limit as usize).collect())
    }

    /// The size of its files, and whether any is a draft of `write-file`. It deletes the drafts that
    /// nothing can be writing, which a guest leaves when a limit ends it.
    pub(super) fn survey_files(&self) -> (u64, bool) {
        let (limits, now) = (self.limits(), SystemTime::now());
        let is_idle = limits.running.taken() == 0 && self.runtime().memory_in_use() == 0;
        let age = if is_idle { Duration::from_secs(1) } else { limits.settings.quotas.run_time.0 };
        let (mut bytes, mut has_drafts) = (0, false);
        for entry in WalkDir::new(&self.home).min_depth(2) {
            let found = entry.and_then(|entry| Ok((entry.metadata()?, entry.into_path()))).ok();
            if let Some((metadata, path)) = found.as_ref().filter(|(_, path)| is_draft(path)) {
                if metadata.modified().is_ok_and(|time| time + age < now)
                    && std::fs::remove_file(path).is_ok()
                {
                    continue;
                }
                has_drafts |= metadata.is_file();
            }
            // What cannot be looked at, such as a path that is too long, counts as well.
            bytes += found.map_or(0, |(metadata, _)| metadata.len()).max(ENTRY);
        }
        (bytes, has_drafts)
    }
}

fn is_draft(path: &Path) -> bool {
    let name =
        path.file_name().and_then(|name| name.to_str()?.strip_prefix(".sluicegate-")?.strip_suffix(".tmp"));
    name.is_some_and(|digits| u64::from_str_radix(digits, 16).is_ok())
}
