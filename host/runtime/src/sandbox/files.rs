//! Granted folders.
//!
//! Each granted folder is opened before the guest starts, and wasmtime resolves every path inside one
//! of them, so neither `..` nor a symbolic link leads out. This module does not decide what a guest may
//! reach. It wraps those of WASI's functions that open or change something, in order to add:
//!
//! - the limits on open files, on listings and on bytes written, each of which traps;
//! - a note of each refusal that a grant would have prevented, for the log and the error;
//! - the rules that guests make no symbolic links, and that a replaced file keeps its permissions.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Weak};

use sluicegate_workflow::{Code, Failure, Grants};
use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens::Host as _;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, ErrorCode, HostDescriptor, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynOutputStream, FsResult, ReaddirIterator};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::disk::{self, DiskQuota, MeteredStream};
use super::{ActivityState, Guest};
use crate::budget::{Reservation, ResourcePool};
use crate::limits;

/// How much of a path from a guest is quoted in a message.
const QUOTED_PATH: usize = 512;

type Fd = Resource<Descriptor>;
/// What a call gives back. The outer error traps the guest, and the inner one is shown to it.
type Reply<T> = wasmtime::Result<(Result<T, ErrorCode>,)>;
type Store<'a> = StoreContextMut<'a, Guest>;

pub(super) struct Files {
    /// Streams keep a file open after its handle is dropped, so the files themselves are watched.
    open: Vec<Weak<File>>,
    descriptors: Reservation,
    pub(super) quota: Option<DiskQuota>,
    /// For each handle, the granted folder that it came from.
    folders: HashMap<u32, Arc<str>>,
}

impl Files {
    /// Opens the granted folders. One that may be written is created if it is missing.
    pub(super) fn open(
        activity: &ActivityState,
        descriptors: &Arc<ResourcePool>,
        wasi: &mut WasiCtxBuilder,
    ) -> Result<Self, Failure> {
        let settings = &activity.settings;
        let writable = Grants { write: settings.grants.write.clone(), ..Grants::default() };
        // Guests resolve a path in the deepest folder that holds it, so a folder for reading that is
        // inside one for writing is left out.
        let read_only = writable.lacking(&settings.grants).read;
        let mut files = Self {
            open: Vec::new(),
            descriptors: descriptors.reservation(),
            quota: DiskQuota::of(activity),
            folders: HashMap::new(),
        };
        for folder in &read_only {
            files.preopen(wasi, &settings.folder, folder, FsPerms::ReadOnly)?;
        }
        for folder in &writable.write {
            files.preopen(wasi, &settings.folder, folder, FsPerms::ReadWrite)?;
        }
        Ok(files)
    }

    fn preopen(
        &mut self,
        wasi: &mut WasiCtxBuilder,
        base: &Path,
        folder: &str,
        perms: FsPerms,
    ) -> Result<(), Failure> {
        let path = base.join(folder);
        let unusable =
            |why: &str| Failure::of(Code::InvalidGrant, format!("the granted folder `{folder}` {why}"));
        if path.is_file() {
            return Err(unusable("is a file").hint("grant the folder that it is in"));
        }
        if perms == FsPerms::ReadWrite {
            std::fs::create_dir_all(&path).map_err(|error| unusable("cannot be created").because(&error))?;
        }
        self.descriptors.grow(1)?;
        // With a slash at its end, C libraries match no path against the name.
        let name = Path::new(folder).components().as_path().to_string_lossy();
        wasi.preopened_dir(&path, name, perms)
            .map_err(|error| unusable("cannot be opened").because(error.root_cause()))?;
        Ok(())
    }

    /// Gives back the descriptors of files that have been closed since the last call.
    fn release_closed(&mut self) {
        let before = self.open.len();
        self.open.retain(|file| file.strong_count() > 0);
        self.descriptors.shrink(before - self.open.len());
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    // The version is the one that wasmtime-wasi defines. The tests of each limit fail if it moves.
    let mut preopens = linker.instance("wasi:filesystem/preopens@0.2.12")?;
    preopens.func_wrap("get-directories", |mut store: Store<'_>, (): ()| {
        let guest = store.data_mut();
        let folders = guest.filesystem().get_directories()?;
        for (fd, name) in &folders {
            guest.files.folders.insert(fd.rep(), name.as_str().into());
        }
        Ok((folders,))
    })?;

    let mut types = linker.instance("wasi:filesystem/types@0.2.12")?;
    // Each line has a method of `Guest`, below, take the place of one of WASI's functions.
    macro_rules! replace {
        ($($name:literal => $method:ident($($argument:ident),*);)*) => {$(
            types.func_wrap_async(concat!("[method]descriptor.", $name), |mut store: Store<'_>, ($($argument,)*)| {
                Box::new(async move { store.data_mut().$method($($argument),*).await })
            })?;
        )*};
    }
    replace! {
        "open-at" => open_at(fd, path_flags, path, open_flags, flags);
        "read-directory" => read_directory(fd);
        "write" => write(fd, bytes, offset);
        "write-via-stream" => write_via_stream(fd, offset);
        "append-via-stream" => append_via_stream(fd);
        "set-size" => set_size(fd, size);
        "create-directory-at" => create_directory_at(fd, path);
        "unlink-file-at" => unlink_file_at(fd, path);
        "remove-directory-at" => remove_directory_at(fd, path);
        "link-at" => link_at(fd, path_flags, from, to_fd, to);
        "rename-at" => rename_at(fd, from, to_fd, to);
        "symlink-at" => symlink_at(fd, target, path);
    }
    Ok(())
}

fn reply<T>(result: FsResult<T>) -> Reply<T> {
    match result {
        Ok(value) => Ok((Ok(value),)),
        Err(error) => Ok((Err(error.downcast()?),)),
    }
}

fn too_many(what: &str, limit: usize) -> wasmtime::Error {
    Failure::of(Code::HandleLimit, format!("it has more than {limit} {what} open")).into()
}

/// Copies the rights to read and to write. The right to execute is never passed on.
fn copy_permissions(from: &File, to: &File) -> std::io::Result<()> {
    let mode = from.metadata()?.permissions().mode() & 0o666;
    to.set_permissions(Permissions::from_mode(mode))
}

impl Guest {
    async fn open_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> Reply<Fd> {
        self.files.release_closed();
        if self.files.open.len() >= limits::OPEN_FILES {
            return Err(too_many("files", limits::OPEN_FILES));
        }
        let is_for_writing = flags.contains(DescriptorFlags::WRITE);
        if open.contains(OpenFlags::CREATE) {
            self.before_change(&fd, &path, disk::ENTRY_BYTES)?;
        } else if open.contains(OpenFlags::TRUNCATE) || is_for_writing {
            self.before_change(&fd, &path, 0)?;
        }

        let folder = self.files.folders.get(&fd.rep()).cloned();
        let (opened,) = reply(self.filesystem().open_at(fd, path_flags, path.clone(), open, flags).await)?;
        match (&opened, folder) {
            (Ok(fd), folder) => {
                self.files.descriptors.grow(1)?;
                self.files.open.push(Arc::downgrade(self.file(fd)?));
                if let Some(folder) = folder {
                    self.files.folders.insert(fd.rep(), folder);
                }
            }
            (Err(ErrorCode::NotPermitted), Some(folder)) if !is_for_writing => {
                let message = format!("`{}` leads out of the granted folder `{folder}`", self.quoted(&path));
                let hint = "grant the folder that it leads to, and use a path in that";
                self.activity.deny(&Failure::of(Code::NotGranted, message).hint(hint));
            }
            _ => {}
        }
        Ok((opened,))
    }

    async fn read_directory(&mut self, fd: Fd) -> Reply<Resource<ReaddirIterator>> {
        // A listing holds all of its folder's entries in the host's memory.
        let listings = self.table.iter_mut().filter(|entry| entry.is::<ReaddirIterator>()).count();
        if listings >= limits::OPEN_LISTINGS {
            return Err(too_many("folder listings", limits::OPEN_LISTINGS));
        }
        reply(self.filesystem().read_directory(fd).await)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> Reply<u64> {
        self.charge_write(&fd, offset, bytes.len() as u64)?;
        reply(self.filesystem().write(fd, bytes, offset).await)
    }

    async fn write_via_stream(&mut self, fd: Fd, offset: u64) -> Reply<Resource<DynOutputStream>> {
        self.charge_write(&fd, offset, 0)?;
        let stream = self.filesystem().write_via_stream(fd, offset);
        self.meter(stream)
    }

    async fn append_via_stream(&mut self, fd: Fd) -> Reply<Resource<DynOutputStream>> {
        let stream = self.filesystem().append_via_stream(fd);
        self.meter(stream)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> Reply<()> {
        self.charge_write(&fd, size, 0)?;
        reply(self.filesystem().set_size(fd, size).await)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> Reply<()> {
        self.before_change(&fd, &path, disk::ENTRY_BYTES)?;
        reply(self.filesystem().create_directory_at(fd, path).await)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> Reply<()> {
        self.before_change(&fd, &path, 0)?;
        reply(self.filesystem().unlink_file_at(fd, path).await)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> Reply<()> {
        self.before_change(&fd, &path, 0)?;
        reply(self.filesystem().remove_directory_at(fd, path).await)
    }

    async fn link_at(
        &mut self,
        fd: Fd,
        path_flags: PathFlags,
        from: String,
        to_fd: Fd,
        to: String,
    ) -> Reply<()> {
        self.before_change(&to_fd, &to, disk::ENTRY_BYTES)?;
        reply(self.filesystem().link_at(fd, path_flags, from, to_fd, to).await)
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> Reply<()> {
        self.before_change(&to_fd, &to, 0)?;
        // WASI cannot set permissions, so replacing a private file would otherwise publish it.
        let replaced = self.open_regular_file(&to_fd, &to).await;
        let renamed = self.open_regular_file(&fd, &from).await;
        if let (Some(replaced), Some(renamed)) = (replaced, renamed)
            && self.is_writable(&fd)
            && self.is_writable(&to_fd)
            && let Err(error) = copy_permissions(&replaced, &renamed)
        {
            tracing::debug!("cannot carry permissions over to a renamed file: {error}");
        }
        reply(self.filesystem().rename_at(fd, from, to_fd, to).await)
    }

    /// A link could not lead the guest anywhere, but it would lead other programs out of the folder.
    async fn symlink_at(&mut self, _: Fd, _: String, _: String) -> Reply<()> {
        self.activity.deny(&Failure::of(Code::NotPermitted, "guests cannot create symbolic links"));
        Ok((Err(ErrorCode::NotPermitted),))
    }

    /// The regular file at `path`, opened within the sandbox's rules.
    async fn open_regular_file(&mut self, fd: &Fd, path: &str) -> Option<Arc<File>> {
        let folder = Resource::new_borrow(fd.rep());
        let path = path.to_owned();
        let mut files = self.filesystem();
        let opened =
            files.open_at(folder, PathFlags::empty(), path, OpenFlags::empty(), DescriptorFlags::READ).await;
        match self.table.delete(opened.ok()?).ok()? {
            Descriptor::File(file) => Some(file.file),
            Descriptor::Dir(_) => None,
        }
    }

    fn file(&self, fd: &Fd) -> wasmtime::Result<&Arc<File>> {
        Ok(match self.table.get(fd)? {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(folder) => &folder.dir,
        })
    }

    fn is_writable(&self, fd: &Fd) -> bool {
        matches!(self.table.get(fd), Ok(Descriptor::Dir(folder)) if folder.perms == FsPerms::ReadWrite)
    }

    fn quoted(&self, path: &str) -> String {
        self.activity.run.vault.hide(path, QUOTED_PATH)
    }

    /// Charges for a change at `path` or, if the folder is read-only, notes the grant it lacks.
    fn before_change(&mut self, fd: &Fd, path: &str, bytes: u64) -> wasmtime::Result<()> {
        if self.is_writable(fd) {
            if let Some(quota) = &self.files.quota {
                quota.charge(bytes)?;
            }
        } else if let Some(folder) = self.files.folders.get(&fd.rep()) {
            let quoted = Path::new(&**folder).join(self.quoted(path));
            let message = format!("`{}` is in a folder that is read-only", quoted.display());
            let grant = Grants { write: vec![folder.to_string()], ..Grants::default() };
            self.activity.deny_without_grant(message, &grant);
        }
        Ok(())
    }

    /// Charges for `bytes` at `offset`, and for the hole between the file's end and there.
    fn charge_write(&self, fd: &Fd, offset: u64, bytes: u64) -> wasmtime::Result<()> {
        let Some(quota) = &self.files.quota else { return Ok(()) };
        let length = self.file(fd)?.metadata().map_or(0, |metadata| metadata.len());
        quota.charge(offset.saturating_sub(length).saturating_add(bytes))
    }

    /// Has each write to a new stream charged, if there is a quota.
    fn meter(&mut self, stream: FsResult<Resource<DynOutputStream>>) -> Reply<Resource<DynOutputStream>> {
        match (stream, &self.files.quota) {
            (Ok(stream), Some(quota)) => {
                let file = self.table.delete(stream)?;
                let metered: DynOutputStream = Box::new(MeteredStream { file, quota: quota.clone() });
                Ok((Ok(self.table.push(metered)?),))
            }
            (stream, _) => reply(stream),
        }
    }
}
