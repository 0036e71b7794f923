//! Compiled code and downloads on disk. The first is native code, so only files of our own that are whole are loaded.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use sluicegate_workflow::Size;
use wasmtime::Engine;
use wasmtime::component::Component;

use super::Digest;

/// How stale a file's time of last use may get, and how long an unfinished file is left alone.
const HOUR: Duration = Duration::from_secs(3600);

pub(crate) struct Cache {
    folder: PathBuf,
    limit: Size,
    /// Stands for the version of wasmtime, its settings and the processor.
    engine_hash: u64,
}

impl Cache {
    pub(crate) fn new(root: &Path, limit: Size, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder: root.join("compiled"), limit, engine_hash: hasher.finish() }
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(format!("{}-{:016x}.cwasm", digest.hex(), self.engine_hash))
    }

    /// The cached code, unless it is missing, cut, changed, stale or someone else's.
    pub(crate) fn get(&self, engine: &Engine, digest: Digest) -> Option<Component> {
        let file = File::open(self.path(digest)).ok()?;
        let metadata = file.metadata().ok()?;
        if !is_private(&metadata) || !is_whole(&file, metadata.len(), digest).ok()? {
            return None;
        }
        if age(&metadata) > HOUR {
            let _ = file.set_modified(SystemTime::now());
        }
        // By its descriptor, so that it is the very file that was checked.
        let checked = format!("/dev/fd/{}", file.as_raw_fd());
        #[expect(unsafe_code, reason = "wasmtime cannot check native code")]
        // SAFETY: only this user can have written the file, its checksum shows that it is what
        // `put` wrote for this digest, and files here are replaced by rename, never changed.
        unsafe { Component::deserialize_file(engine, checked) }.ok()
    }

    /// Stores code that our compiler made, and evicts what has gone unused the longest.
    pub(crate) fn put(&self, digest: Digest, code: &[u8]) -> io::Result<()> {
        let mut checksum = checksum_for(digest);
        checksum.update(code);
        self.write(&self.path(digest), &[code, &checksum.finalize().to_le_bytes()])
    }

    /// What was downloaded under this digest, if it is still here and whole.
    pub(crate) fn blob(&self, digest: Digest) -> Option<Vec<u8>> {
        let path = self.blob_path(digest);
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        fs::read(path).ok().filter(|bytes| Digest::of(bytes) == digest)
    }

    pub(crate) fn keep_blob(&self, bytes: &[u8]) {
        if let Err(error) = self.write(&self.blob_path(Digest::of(bytes)), &[bytes]) {
            tracing::warn!("cannot cache a download, so it will be made again: {error}");
        }
    }

    fn blob_path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.hex() + ".blob")
    }

    fn write(&self, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        if !is_private(&fs::metadata(&self.folder)?) {
            return Err(io::Error::other(format!("others can write to {}", self.folder.display())));
        }
        let mut draft = tempfile::NamedTempFile::new_in(&self.folder)?;
        parts.iter().try_for_each(|part| draft.write_all(part))?;
        draft.persist(path)?;
        self.evict()
    }

    fn evict(&self) -> io::Result<()> {
        let entries = fs::read_dir(&self.folder)?
            .flatten()
            .filter_map(|entry| Some((entry.metadata().ok()?, entry.path())));
        let mut entries: Vec<_> =
            entries.map(|(metadata, path)| (age(&metadata), metadata.len(), path)).collect();
        entries.sort();
        let mut kept = 0;
        for (age, length, path) in entries {
            let is_draft = path.extension().is_none();
            kept += if is_draft { 0 } else { length };
            if if is_draft { age > HOUR } else { kept > self.limit.0 } {
                // Another process may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn checksum_for(digest: Digest) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(digest.hex().as_bytes());
    checksum
}

fn is_whole(file: &File, length: u64, digest: Digest) -> io::Result<bool> {
    let (mut stored, mut checksum) = ([0; 4], checksum_for(digest));
    let code_length = length.saturating_sub(stored.len() as u64);
    file.read_exact_at(&mut stored, code_length)?;
    let mut code = BufReader::with_capacity(64 << 10, file.take(code_length));
    while let chunk @ [_, ..] = code.fill_buf()? {
        checksum.update(chunk);
        let count = chunk.len();
        code.consume(count);
    }
    Ok(checksum.finalize().to_le_bytes() == stored)
}

fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn age(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
