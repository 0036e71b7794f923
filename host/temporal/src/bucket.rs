//! The shared store: a folder, or a bucket that speaks S3.
//!
//! This module reads and writes objects by their paths, and `layout` says what is at each path. An
//! object appears whole or not at all, so a reader on another machine never sees half of one.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{
    Error, GetResult, GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::advanced::{Data, input_failure};
use sluicegate_runtime::{Code, Digest, Failure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::io::StreamReader;
use url::Url;

use crate::layout::FORMAT_PATH;

/// The version of the layout and of the JSON in it.
const FORMAT: u32 = 1;
const FILE_BUFFER_BYTES: usize = 1 << 20;

/// Where components, plans, inputs and records are shared. Cloning it is cheap.
#[derive(Clone)]
pub struct Bucket {
    objects: Arc<dyn ObjectStore>,
}

impl Bucket {
    /// Opens `s3://BUCKET/PREFIX`, with the usual `AWS_…` variables, or a folder by its path or `file:` URL.
    pub async fn open(place: &str) -> Result<Self, Failure> {
        let bucket = Self { objects: connect(place)? };
        match bucket.find::<u32>(FORMAT_PATH).await? {
            None => bucket.write(FORMAT_PATH, &FORMAT).await?,
            Some(..=FORMAT) => {}
            Some(format) => {
                let message =
                    format!("`{place}` has format {format}, which is newer than this version reads");
                return Err(Failure::of(Code::StoreTooNew, message).hint("upgrade Sluicegate"));
            }
        }
        Ok(bucket)
    }

    async fn get(&self, path: &str) -> Result<Option<GetResult>, Failure> {
        match self.objects.get(&path.into()).await {
            Ok(found) => Ok(Some(found)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(store_unavailable(error)),
        }
    }

    async fn find_bytes(&self, path: &str) -> Result<Option<Bytes>, Failure> {
        let Some(found) = self.get(path).await? else { return Ok(None) };
        Ok(Some(found.bytes().await.map_err(store_unavailable)?))
    }

    /// The JSON at a path, if anything is there.
    pub(crate) async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        let Some(bytes) = self.find_bytes(path).await? else { return Ok(None) };
        let value = serde_json::from_slice(&bytes).map_err(|error| damaged(path).because(&error))?;
        Ok(Some(value))
    }

    /// The JSON at a path where there has to be some.
    pub(crate) async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.find(path).await?.ok_or_else(|| damaged(path))
    }

    /// Writes JSON, in place of whatever is there.
    pub(crate) async fn write(&self, path: &str, value: &impl Serialize) -> Result<(), Failure> {
        self.objects.put(&path.into(), to_json(value)?).await.map_err(store_unavailable)?;
        Ok(())
    }

    /// Writes JSON unless something is there, and says whether it did. Of several machines that try this
    /// at once, only one succeeds.
    pub(crate) async fn create(&self, path: &str, value: &impl Serialize) -> Result<bool, Failure> {
        match self.objects.put_opts(&path.into(), to_json(value)?, PutMode::Create.into()).await {
            Ok(_) => Ok(true),
            Err(Error::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(store_unavailable(error)),
        }
    }

    /// The bytes at a path as a stream, if anything is there.
    pub(crate) async fn find_stream(&self, path: &str) -> Result<Option<Data<'static>>, Failure> {
        let Some(found) = self.get(path).await? else { return Ok(None) };
        // The library would stream a file in pieces of 8 KiB, each through another thread.
        if let GetResultPayload::File(file, _) = found.payload {
            let file = tokio::fs::File::from_std(file);
            return Ok(Some(Box::pin(BufReader::with_capacity(FILE_BUFFER_BYTES, file))));
        }
        let pieces = found.into_stream().map_err(|error| std::io::Error::other(store_unavailable(error)));
        Ok(Some(Box::pin(StreamReader::new(pieces))))
    }

    /// The bytes at a path where there have to be some, as a stream.
    pub(crate) async fn read_stream(&self, path: &str) -> Result<Data<'static>, Failure> {
        self.find_stream(path).await?.ok_or_else(|| damaged(path))
    }

    /// What is written to this appears once it is [committed](Self::commit), and otherwise not at all.
    pub(crate) fn writer(&self, path: &str) -> BufWriter {
        BufWriter::new(self.objects.clone(), path.into()).with_max_concurrency(2)
    }

    pub(crate) async fn commit(mut writer: BufWriter) -> Result<(), Failure> {
        writer.shutdown().await.map_err(store_unavailable)
    }

    /// Stores all of `data` or nothing.
    pub(crate) async fn upload(&self, path: &str, data: Data<'_>) -> Result<(), Failure> {
        self.upload_checked(path, data, |_| Ok(())).await
    }

    /// As [`upload`](Self::upload), but `check_size` can refuse the size as it grows.
    pub(crate) async fn upload_checked(
        &self,
        path: &str,
        data: Data<'_>,
        check_size: impl Fn(u64) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut writer = self.writer(path);
        if let Err(failure) = copy(data, &mut writer, check_size).await {
            // If aborting fails too, the parts that are left are for the bucket's own rules to expire.
            let _ = writer.abort().await;
            return Err(failure);
        }
        Self::commit(writer).await
    }

    /// The bytes in `folder` that have this digest, checked against it.
    pub(crate) async fn blob(&self, folder: &str, digest: Digest) -> Result<Bytes, Failure> {
        let path = blob_path(folder, digest);
        match self.find_bytes(&path).await? {
            Some(bytes) if Digest::of(&bytes) == digest => Ok(bytes),
            _ => Err(damaged(&path)),
        }
    }

    /// Stores bytes under their digest. `read` is called for them only if they are not there already.
    pub(crate) async fn put_blob(
        &self,
        folder: &str,
        digest: Digest,
        read: impl FnOnce() -> Result<Bytes, Failure>,
    ) -> Result<(), Failure> {
        let path = Path::from(blob_path(folder, digest));
        match self.objects.head(&path).await {
            Ok(_) => Ok(()),
            Err(Error::NotFound { .. }) => {
                self.objects.put(&path, read()?.into()).await.map_err(store_unavailable)?;
                Ok(())
            }
            Err(error) => Err(store_unavailable(error)),
        }
    }

    async fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>, Failure> {
        self.objects.list(Some(&folder.into())).try_collect().await.map_err(store_unavailable)
    }

    /// The names of the objects in a folder, sorted.
    pub(crate) async fn names(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let objects = self.list(folder).await?;
        let mut names: Vec<String> =
            objects.iter().filter_map(|object| object.location.filename()).map(str::to_owned).collect();
        names.sort_unstable();
        Ok(names)
    }

    /// How many bytes are in a folder and below it.
    pub(crate) async fn size(&self, folder: &str) -> Result<u64, Failure> {
        Ok(self.list(folder).await?.iter().map(|object| object.size).sum())
    }

    /// Deletes an object, if it is there.
    pub(crate) async fn delete(&self, path: &str) -> Result<(), Failure> {
        match self.objects.delete(&path.into()).await {
            Ok(()) | Err(Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(store_unavailable(error)),
        }
    }

    pub(crate) async fn delete_folder(&self, folder: &str) -> Result<(), Failure> {
        let paths = self.objects.list(Some(&folder.into())).map_ok(|object| object.location).boxed();
        let mut deletions = self.objects.delete_stream(paths);
        while let Some(deletion) = deletions.next().await {
            deletion.map_err(store_unavailable)?;
        }
        Ok(())
    }
}

fn connect(place: &str) -> Result<Arc<dyn ObjectStore>, Failure> {
    let cannot_open = |error: &dyn std::error::Error| {
        Failure::of(Code::InvalidStore, format!("cannot open the store `{place}`")).because(error)
    };
    let url = Url::parse(place).ok();
    if let Some(url) = &url
        && url.scheme() == "s3"
    {
        // Plain HTTP is used only for an endpoint that is written `http://`.
        let builder = AmazonS3Builder::from_env().with_url(place).with_allow_http(true);
        let store = builder.build().map_err(|error| cannot_open(&error))?;
        return Ok(Arc::new(PrefixStore::new(store, url.path())));
    }

    let folder = if let Some(url) = &url
        && url.scheme() == "file"
        && let Ok(path) = url.to_file_path()
    {
        path
    } else if place.contains("://") {
        return Err(Failure::of(Code::InvalidStore, "a store is a folder or `s3://BUCKET/PREFIX`"));
    } else {
        place.into()
    };
    std::fs::create_dir_all(&folder).map_err(|error| cannot_open(&error))?;
    let store = LocalFileSystem::new_with_prefix(folder).map_err(|error| cannot_open(&error))?;
    Ok(Arc::new(store.with_fsync(true)))
}

async fn copy(
    mut data: Data<'_>,
    writer: &mut BufWriter,
    check_size: impl Fn(u64) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let mut size = 0;
    loop {
        let bytes = data.fill_buf().await.map_err(|error| input_failure(&error))?;
        let count = bytes.len();
        if count == 0 {
            return Ok(());
        }
        size += count as u64;
        check_size(size)?;
        writer.write_all(bytes).await.map_err(store_unavailable)?;
        data.consume(count);
    }
}

fn to_json(value: &impl Serialize) -> Result<PutPayload, Failure> {
    Ok(serde_json::to_vec(value).map_err(store_unavailable)?.into())
}

fn blob_path(folder: &str, digest: Digest) -> String {
    format!("{folder}/{}", digest.hex())
}

fn store_unavailable(error: impl std::error::Error) -> Failure {
    Failure::of(Code::StoreUnavailable, "cannot use the shared store").because(&error)
}

fn damaged(path: &str) -> Failure {
    Failure::of(Code::StoreDamaged, format!("`{path}` in the shared store is missing or damaged"))
        .hint("give every command and worker the same `--store`")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::empty_bucket;

    #[tokio::test]
    async fn a_folder_opens_by_its_url_unless_its_format_is_newer() {
        let (bucket, folder) = empty_bucket().await;
        let url = Url::from_file_path(folder.path()).unwrap();
        bucket.write("note", &"hello").await.unwrap();
        let again = Bucket::open(url.as_str()).await.unwrap();
        assert_eq!(again.read::<String>("note").await.unwrap(), "hello");

        bucket.write(FORMAT_PATH, &(FORMAT + 1)).await.unwrap();
        assert_eq!(Bucket::open(url.as_str()).await.err().unwrap().code, Code::StoreTooNew);
    }

    #[test]
    fn a_url_of_another_kind_is_refused() {
        assert_eq!(connect("gs://bucket/prefix").unwrap_err().code, Code::InvalidStore);
    }

    #[tokio::test]
    async fn a_folder_is_listed_in_order_and_deleted_without_its_neighbours() {
        let (bucket, _folder) = empty_bucket().await;
        for path in ["runs/1/b", "runs/1/a", "runs/10/c"] {
            bucket.write(path, &123).await.unwrap();
        }
        assert_eq!(bucket.names("runs/1").await.unwrap(), ["a", "b"]);
        assert_eq!(bucket.size("runs").await.unwrap(), 9);

        bucket.delete_folder("runs/1").await.unwrap();
        assert_eq!(bucket.names("runs").await.unwrap(), ["c"]);
        assert_eq!(bucket.find::<u32>("runs/1/a").await.unwrap(), None);
        assert_eq!(bucket.read::<u32>("runs/1/a").await.unwrap_err().code, Code::StoreDamaged);
        bucket.delete("runs/1/a").await.unwrap();
    }

    #[tokio::test]
    async fn create_leaves_what_is_there() {
        let (bucket, _folder) = empty_bucket().await;
        assert!(bucket.create("claim", &1).await.unwrap());
        assert!(!bucket.create("claim", &2).await.unwrap());
        assert_eq!(bucket.read::<u32>("claim").await.unwrap(), 1);
    }

    #[tokio::test]
    async fn a_blob_is_stored_once_and_checked_when_it_is_read() {
        let (bucket, _folder) = empty_bucket().await;
        let digest = Digest::of(b"code");
        bucket.put_blob("blobs", digest, || Ok("code".into())).await.unwrap();
        bucket.put_blob("blobs", digest, || panic!("it is there already")).await.unwrap();
        assert_eq!(bucket.blob("blobs", digest).await.unwrap(), "code");

        bucket.write(&blob_path("blobs", digest), &"other").await.unwrap();
        assert_eq!(bucket.blob("blobs", digest).await.unwrap_err().code, Code::StoreDamaged);
    }
}
