//! Compiled code and downloads on disk.
//!
//! Compiled code is kept under the digest of its component and a hash of the engine's settings, so an
//! upgrade or another processor simply misses. It is machine code that runs unchecked. A file is
//! therefore loaded only if this user owns it, nobody else can write to it, and the checksum at its end
//! matches. The checksum covers the digest too, so a file under the wrong name fails it. Anything else
//! is a miss, and the component is compiled again.
//!
//! Processes share the folder without a lock. A file is written under a temporary name and renamed into
//! place, and is never changed. Its time of modification says when it was last used, and each write
//! evicts the files that have gone unused the longest.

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

/// How stale a file's time of last use may get before it is written again.
const TOUCH_AFTER: Duration = Duration::from_secs(3600);
/// How long a temporary file is left alone, in case its writer is still alive.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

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
        if !is_private(&metadata) || !has_valid_checksum(&file, metadata.len(), digest).ok()? {
            return None;
        }
        if age(&metadata) > TOUCH_AFTER {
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
        for part in parts {
            draft.write_all(part)?;
        }
        draft.persist(path)?;
        self.evict()
    }

    fn evict(&self) -> io::Result<()> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.folder)?.flatten() {
            if let Ok(metadata) = entry.metadata() {
                entries.push(Entry { age: age(&metadata), length: metadata.len(), path: entry.path() });
            }
        }
        entries.sort();
        let mut total = 0;
        for entry in entries {
            let is_temporary = entry.path.extension().is_none();
            let should_go = if is_temporary {
                entry.age > ABANDONED_AFTER
            } else {
                total += entry.length;
                total > u64::from(self.limit)
            };
            if should_go {
                // Another process may have been quicker.
                let _ = fs::remove_file(entry.path);
            }
        }
        Ok(())
    }
}

/// A file in the folder. The most recently used sorts first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    age: Duration,
    length: u64,
    path: PathBuf,
}

fn checksum_for(digest: Digest) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(digest.hex().as_bytes());
    checksum
}

fn has_valid_checksum(file: &File, length: u64, digest: Digest) -> io::Result<bool> {
    let mut stored = [0; 4];
    let code_length = length.saturating_sub(stored.len() as u64);
    file.read_exact_at(&mut stored, code_length)?;
    let mut code = BufReader::with_capacity(64 << 10, file.take(code_length));
    let mut checksum = checksum_for(digest);
    loop {
        let chunk = code.fill_buf()?;
        if chunk.is_empty() {
            return Ok(checksum.finalize().to_le_bytes() == stored);
        }
        checksum.update(chunk);
        let count = chunk.len();
        code.consume(count);
    }
}

/// Whether this user owns it, and neither its group nor others may write to it.
fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn age(metadata: &Metadata) -> Duration {
    metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn cache_in(root: &Path, limit: u64) -> Cache {
        Cache { folder: root.join("compiled"), limit: Size(limit), engine_hash: 0 }
    }

    #[test]
    fn the_checksum_fails_for_code_that_is_cut_or_under_another_name() {
        let root = tempfile::tempdir().unwrap();
        let cache = cache_in(root.path(), 100);
        let digest = Digest::of(b"component");
        cache.put(digest, b"code").unwrap();
        let passes = |length, claimed| {
            has_valid_checksum(&File::open(cache.path(digest)).unwrap(), length, claimed).unwrap()
        };
        assert!(passes(8, digest));
        assert!(!passes(7, digest));
        assert!(!passes(8, Digest::of(b"another")));
    }

    #[test]
    fn the_file_that_has_gone_unused_the_longest_is_evicted() {
        let root = tempfile::tempdir().unwrap();
        let cache = cache_in(root.path(), 6);
        for (bytes, seconds_ago) in [(b"one", 200), (b"two", 100)] {
            cache.keep_blob(bytes);
            let file = File::open(cache.blob_path(Digest::of(bytes))).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(seconds_ago)).unwrap();
        }
        assert!(cache.blob(Digest::of(b"one")).is_some());
        cache.keep_blob(b"new");
        assert!(cache.blob(Digest::of(b"one")).is_some());
        assert!(cache.blob(Digest::of(b"two")).is_none());
    }

    #[test]
    fn nothing_is_kept_in_a_folder_that_others_can_write_to() {
        let root = tempfile::tempdir().unwrap();
        let cache = cache_in(root.path(), 100);
        fs::create_dir(&cache.folder).unwrap();
        fs::set_permissions(&cache.folder, PermissionsExt::from_mode(0o777)).unwrap();
        assert!(cache.put(Digest::of(b""), b"code").unwrap_err().to_string().contains("others can write"));
    }
}
