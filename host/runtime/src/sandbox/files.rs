//! Granted folders. wasmtime keeps a guest inside them; this adds the limits that it lacks, and
//! notices the refusals that a grant would have prevented.

use std::collections::HashMap;
use std::fs::File;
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

use super::disk::{self, Metered, Quota};
use super::{ActivityState, Guest};
use crate::budget::{Reservation, ResourcePool};
use crate::limits;

type Fd = Resource<Descriptor>;
type Answer<T> = wasmtime::Result<(Result<T, ErrorCode>,)>;
type Store<'a> = StoreContextMut<'a, Guest>;

pub(super) struct Files {
    /// Streams keep a file open after its handle is dropped, so the files themselves are watched.
    open: Vec<Weak<File>>,
    descriptors: Reservation,
    pub(super) quota: Option<Quota>,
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
        let mut descriptors = descriptors.reservation();
        let writable = Grants { write: settings.grants.write.clone(), ..Grants::default() };
        // Guests resolve a path in the deepest folder that holds it, which must not be read-only.
        let read_only = writable.lacking(&settings.grants).read;
        let folders = read_only.iter().map(|folder| (folder, FsPerms::ReadOnly));
        for (folder, perms) in folders.chain(writable.write.iter().map(|folder| (folder, FsPerms::ReadWrite)))
        {
            let path = settings.folder.join(folder);
            let unusable =
                |why: &str| Failure::of(Code::InvalidGrant, format!("the granted folder `{folder}` {why}"));
            if path.is_file() {
                return Err(unusable("is a file").hint("grant the folder that it is in"));
            } else if perms == FsPerms::ReadWrite {
                std::fs::create_dir_all(&path)
                    .map_err(|error| unusable("cannot be created").because(&error))?;
            }
            descriptors.grow(1)?;
            // With a slash at its end, C libraries match no path against the name.
            let name = Path::new(folder).components().as_path().to_string_lossy();
            wasi.preopened_dir(&path, name, perms)
                .map_err(|error| unusable("cannot be opened").because(error.root_cause()))?;
        }
        Ok(Self { open: Vec::new(), descriptors, quota: Quota::of(activity), folders: HashMap::new() })
    }
}

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    // The version is the one that wasmtime-wasi defines. The tests of each limit fail if it moves.
    linker.instance("wasi:filesystem/preopens@0.2.12")?.func_wrap(
        "get-directories",
        |mut store: Store<'_>, (): ()| {
            let folders = store.data_mut().filesystem().get_directories()?;
            store
                .data_mut()
                .files
                .folders
                .extend(folders.iter().map(|(fd, name)| (fd.rep(), name.as_str().into())));
            Ok((folders,))
        },
    )?;
    let mut types = linker.instance("wasi:filesystem/types@0.2.12")?;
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

fn answer<T>(result: FsResult<T>) -> Answer<T> {
    Ok((match result {
        Ok(value) => Ok(value),
        Err(error) => Err(error.downcast()?),
    },))
}

fn too_many(what: &str, limit: usize) -> wasmtime::Error {
    Failure::of(Code::HandleLimit, format!("it has more than {limit} {what} open")).into()
}

impl Guest {
    async fn open_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> Answer<Fd> {
        let before = self.files.open.len();
        self.files.open.retain(|file| file.strong_count() > 0);
        self.files.descriptors.shrink(before - self.files.open.len());
        if self.files.open.len() >= limits::OPEN_FILES {
            return Err(too_many("files", limits::OPEN_FILES));
        }
        if open.contains(OpenFlags::CREATE)
            || open.contains(OpenFlags::TRUNCATE)
            || flags.contains(DescriptorFlags::WRITE)
        {
            self.will_change(&fd, &path, if open.contains(OpenFlags::CREATE) { disk::ENTRY } else { 0 })?;
        }
        let folder = self.files.folders.get(&fd.rep()).cloned();
        let (opened,) = answer(self.filesystem().open_at(fd, how, path.clone(), open, flags).await)?;
        match (&opened, folder) {
            (Ok(fd), folder) => {
                self.files.descriptors.grow(1)?;
                self.files.open.push(Arc::downgrade(self.file(fd)?));
                self.files.folders.extend(folder.map(|folder| (fd.rep(), folder)));
            }
            (Err(ErrorCode::NotPermitted), Some(folder)) if !flags.contains(DescriptorFlags::WRITE) => {
                let what = format!("`{}` leads out of the granted folder `{folder}`", self.shown(&path));
                self.activity.deny(
                    &Failure::of(Code::NotGranted, what)
                        .hint("grant the folder that it leads to, and use a path in that"),
                );
            }
            _ => {}
        }
        Ok((opened,))
    }

    async fn read_directory(&mut self, fd: Fd) -> Answer<Resource<ReaddirIterator>> {
        // A listing holds all of its folder's entries in the host's memory.
        if self.table.iter_mut().filter(|entry| entry.is::<ReaddirIterator>()).count()
            >= limits::OPEN_LISTINGS
        {
            return Err(too_many("folder listings", limits::OPEN_LISTINGS));
        }
        answer(self.filesystem().read_directory(fd).await)
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> Answer<u64> {
        self.charge_up_to(&fd, offset, bytes.len() as u64)?;
        answer(self.filesystem().write(fd, bytes, offset).await)
    }

    async fn write_via_stream(&mut self, fd: Fd, offset: u64) -> Answer<Resource<DynOutputStream>> {
        self.charge_up_to(&fd, offset, 0)?;
        let stream = self.filesystem().write_via_stream(fd, offset);
        self.meter(stream)
    }

    async fn append_via_stream(&mut self, fd: Fd) -> Answer<Resource<DynOutputStream>> {
        let stream = self.filesystem().append_via_stream(fd);
        self.meter(stream)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> Answer<()> {
        self.charge_up_to(&fd, size, 0)?;
        answer(self.filesystem().set_size(fd, size).await)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> Answer<()> {
        self.will_change(&fd, &path, disk::ENTRY)?;
        answer(self.filesystem().create_directory_at(fd, path).await)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> Answer<()> {
        self.will_change(&fd, &path, 0)?;
        answer(self.filesystem().unlink_file_at(fd, path).await)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> Answer<()> {
        self.will_change(&fd, &path, 0)?;
        answer(self.filesystem().remove_directory_at(fd, path).await)
    }

    async fn link_at(&mut self, fd: Fd, how: PathFlags, from: String, to_fd: Fd, to: String) -> Answer<()> {
        self.will_change(&to_fd, &to, disk::ENTRY)?;
        answer(self.filesystem().link_at(fd, how, from, to_fd, to).await)
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> Answer<()> {
        self.will_change(&to_fd, &to, 0)?;
        // WASI cannot set permissions, so replacing a private file would otherwise publish it.
        if let (Some(replaced), Some(draft)) = (self.peek(&to_fd, &to).await, self.peek(&fd, &from).await)
            && self.is_writable(&fd)
            && self.is_writable(&to_fd)
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = replaced.metadata().map(|metadata| metadata.permissions().mode() & 0o666);
            if let Err(error) = mode.and_then(|mode| draft.set_permissions(PermissionsExt::from_mode(mode))) {
                tracing::debug!("cannot carry permissions over to a renamed file: {error}");
            }
        }
        answer(self.filesystem().rename_at(fd, from, to_fd, to).await)
    }

    /// A link could not lead the guest anywhere, but it would lead other programs out of the folder.
    async fn symlink_at(&mut self, _: Fd, _: String, _: String) -> Answer<()> {
        self.activity.deny(&Failure::of(Code::NotPermitted, "guests cannot create symbolic links"));
        Ok((Err(ErrorCode::NotPermitted),))
    }

    /// The regular file at `path`, opened within the sandbox's rules.
    async fn peek(&mut self, fd: &Fd, path: &str) -> Option<Arc<File>> {
        let (folder, path) = (Resource::new_borrow(fd.rep()), path.to_owned());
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

    fn shown(&self, path: &str) -> String {
        self.activity.run.vault.hide(path, 512)
    }

    /// Charges for a change at `path` or, if the folder is read-only, notes the grant it lacks.
    fn will_change(&mut self, fd: &Fd, path: &str, bytes: u64) -> wasmtime::Result<()> {
        if self.is_writable(fd) {
            return self.files.quota.as_ref().map_or(Ok(()), |quota| quota.charge(bytes));
        }
        if let Some(folder) = self.files.folders.get(&fd.rep()) {
            let what = format!(
                "`{}` is in a folder that is read-only",
                Path::new(&**folder).join(self.shown(path)).display()
            );
            self.activity
                .deny_for_want_of(what, &Grants { write: vec![folder.to_string()], ..Grants::default() });
        }
        Ok(())
    }

    /// Charges for `bytes` at `offset`, and for the hole between the file's end and there.
    fn charge_up_to(&self, fd: &Fd, offset: u64, bytes: u64) -> wasmtime::Result<()> {
        let Some(quota) = &self.files.quota else { return Ok(()) };
        let length = self.file(fd)?.metadata().map_or(0, |metadata| metadata.len());
        quota.charge(offset.saturating_sub(length).saturating_add(bytes))
    }

    fn meter(&mut self, stream: FsResult<Resource<DynOutputStream>>) -> Answer<Resource<DynOutputStream>> {
        match (stream, &self.files.quota) {
            (Ok(stream), Some(quota)) => {
                let metered: DynOutputStream = Box::new(Metered(self.table.delete(stream)?, quota.clone()));
                Ok((Ok(self.table.push(metered)?),))
            }
            (stream, _) => answer(stream),
        }
    }
}
