//! The shared store: a folder, or a bucket that speaks S3.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Error, GetResult, GetResultPayload, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::advanced::{Data, input_failure};
use sluicegate_runtime::{Code, Digest, Failure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::io::StreamReader;

/// The version of the layout and of the JSON in it.
const FORMAT: u32 = 1;

/// Where components, plans, inputs and records are shared. Cloning it is cheap.
#[derive(Clone)]
pub struct Bucket(Arc<dyn ObjectStore>);

fn failed(error: impl std::error::Error) -> Failure {
    Failure::of(Code::StoreUnavailable, "cannot use the shared store").because(&error)
}

fn damaged(path: &str) -> Failure {
    Failure::of(Code::StoreDamaged, format!("`{path}` in the shared store is missing or damaged"))
        .hint("give every command and worker the same `--store`")
}

impl Bucket {
    /// Opens `s3://BUCKET/PREFIX`, with the usual `AWS_…` variables, or a folder by its path or `file:` URL.
    pub async fn open(place: &str) -> Result<Self, Failure> {
        let invalid = |error: &dyn std::error::Error| {
            Failure::of(Code::InvalidStore, format!("cannot open the store `{place}`")).because(error)
        };
        let folder = |path: std::path::PathBuf| {
            std::fs::create_dir_all(&path).map_err(|error| invalid(&error))?;
            let store = LocalFileSystem::new_with_prefix(path).map_err(|error| invalid(&error))?;
            Ok(Self(Arc::new(store.with_fsync(true))))
        };
        let bucket = match url::Url::parse(place).map(|url| (url.to_file_path(), url)) {
            Ok((_, url)) if url.scheme() == "s3" => {
                // An endpoint that is written `http://` is meant so.
                let store = AmazonS3Builder::from_env().with_url(place).with_allow_http(true).build();
                Ok(Self(Arc::new(PrefixStore::new(store.map_err(|error| invalid(&error))?, url.path()))))
            }
            Ok((Ok(path), url)) if url.scheme() == "file" => folder(path),
            _ if place.contains("://") => {
                Err(Failure::of(Code::InvalidStore, "a store is a folder or `s3://BUCKET/PREFIX`"))
            }
            _ => folder(place.into()),
        }?;
        match bucket.find::<u32>("format").await? {
            None => bucket.write("format", &FORMAT).await.map(|()| bucket),
            Some(..=FORMAT) => Ok(bucket),
            Some(format) => Err(Failure::of(
                Code::StoreTooNew,
                format!("`{place}` has format {format}, which is newer than this version reads"),
            )
            .hint("upgrade Sluicegate")),
        }
    }

    pub(crate) async fn stream(&self, path: &str) -> Result<Option<Data<'static>>, Failure> {
        match self.0.get(&path.into()).await {
            // A file's stream comes in pieces of 8 KiB, each through another thread.
            Ok(GetResult { payload: GetResultPayload::File(file, _), .. }) => {
                Ok(Some(Box::pin(BufReader::with_capacity(1 << 20, tokio::fs::File::from_std(file)))))
            }
            Ok(found) => Ok(Some(Box::pin(StreamReader::new(
                found.into_stream().map_err(|error| std::io::Error::other(failed(error))),
            )))),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(failed(error)),
        }
    }

    /// As [`stream`](Self::stream), for what has to be there.
    pub(crate) async fn require(&self, path: &str) -> Result<Data<'static>, Failure> {
        self.stream(path).await?.ok_or_else(|| damaged(path))
    }

    async fn bytes(&self, path: &str) -> Result<Option<Bytes>, Failure> {
        match self.0.get(&path.into()).await {
            Err(Error::NotFound { .. }) => Ok(None),
            found => found.map_err(failed)?.bytes().await.map(Some).map_err(failed),
        }
    }

    pub(crate) async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, Failure> {
        let parse =
            |bytes: Bytes| serde_json::from_slice(&bytes).map_err(|error| damaged(path).because(&error));
        self.bytes(path).await?.map(parse).transpose()
    }

    pub(crate) async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.find(path).await?.ok_or_else(|| damaged(path))
    }

    pub(crate) async fn write(&self, path: &str, value: &impl Serialize) -> Result<(), Failure> {
        self.0
            .put(&path.into(), serde_json::to_vec(value).map_err(failed)?.into())
            .await
            .map(drop)
            .map_err(failed)
    }

    /// Writes unless something is there, and says whether it did.
    pub(crate) async fn create(&self, path: &str, value: &impl Serialize) -> Result<bool, Failure> {
        match self
            .0
            .put_opts(&path.into(), serde_json::to_vec(value).map_err(failed)?.into(), PutMode::Create.into())
            .await
        {
            Err(Error::AlreadyExists { .. }) => Ok(false),
            created => created.map(|_| true).map_err(failed),
        }
    }

    /// What is written to it appears whole when it is shut down, and otherwise not at all.
    pub(crate) fn writer(&self, path: &str) -> BufWriter {
        BufWriter::new(self.0.clone(), path.into()).with_max_concurrency(2)
    }

    pub(crate) async fn finish(mut writer: BufWriter) -> Result<(), Failure> {
        writer.shutdown().await.map_err(failed)
    }

    /// Stores all of `data` or nothing. `admit` is asked about the size as it grows.
    pub(crate) async fn upload(
        &self,
        path: &str,
        mut data: Data<'_>,
        admit: impl Fn(u64) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let (mut writer, mut size) = (self.writer(path), 0);
        let copy = async {
            while let bytes @ [_, ..] = data.fill_buf().await.map_err(|error| input_failure(&error))? {
                let count = bytes.len();
                size += count as u64;
                admit(size)?;
                writer.write_all(bytes).await.map_err(failed)?;
                data.consume(count);
            }
            Ok::<_, Failure>(())
        };
        match copy.await {
            Ok(()) => Self::finish(writer).await,
            // Parts that even this leaves behind are for the bucket's own rules to expire.
            Err(failure) => {
                let _ = writer.abort().await;
                Err(failure)
            }
        }
    }

    /// The bytes in `folder` that have this digest, checked against it.
    pub(crate) async fn blob(&self, folder: &str, digest: Digest) -> Result<Bytes, Failure> {
        let path = format!("{folder}/{}", digest.hex());
        self.bytes(&path).await?.filter(|bytes| Digest::of(bytes) == digest).ok_or_else(|| damaged(&path))
    }

    /// Stores what `read` gives under its digest, unless that is there already.
    pub(crate) async fn keep_blob(
        &self,
        folder: &str,
        digest: Digest,
        read: impl FnOnce() -> Result<Bytes, Failure>,
    ) -> Result<(), Failure> {
        let path = Path::from(format!("{folder}/{}", digest.hex()));
        match self.0.head(&path).await {
            Err(Error::NotFound { .. }) => self.0.put(&path, read()?.into()).await.map(drop).map_err(failed),
            found => found.map(drop).map_err(failed),
        }
    }

    async fn entries(&self, folder: &str) -> Result<Vec<ObjectMeta>, Failure> {
        self.0.list(Some(&folder.into())).try_collect().await.map_err(failed)
    }

    /// The names of what is in a folder, in order.
    pub(crate) async fn names(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let mut names: Vec<_> = self
            .entries(folder)
            .await?
            .iter()
            .filter_map(|entry| Some(entry.location.filename()?.to_owned()))
            .collect();
        names.sort_unstable();
        Ok(names)
    }

    /// The bytes in a folder and below.
    pub(crate) async fn size(&self, folder: &str) -> Result<u64, Failure> {
        Ok(self.entries(folder).await?.iter().map(|entry| entry.size).sum())
    }

    pub(crate) async fn delete(&self, path: &str) -> Result<(), Failure> {
        match self.0.delete(&path.into()).await {
            Err(Error::NotFound { .. }) => Ok(()),
            deleted => deleted.map_err(failed),
        }
    }

    pub(crate) async fn delete_folder(&self, folder: &str) -> Result<(), Failure> {
        let paths = self.0.list(Some(&folder.into())).map_ok(|entry| entry.location).boxed();
        self.0.delete_stream(paths).try_for_each(|_| async { Ok(()) }).await.map_err(failed)
    }
}
