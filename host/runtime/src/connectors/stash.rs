//! The connectors `store-put` and `store-get`, which pass data between the steps of a recorded run.

use std::io;
use std::pin::Pin;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_workflow::{Code, Failure, Grants, check_name};
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio_util::io::StreamReader;

use super::{Connector, Job, Stop, parse};
use crate::{Arity, Content, input_failure};

/// A stream of bytes. An error that wraps a [`Failure`] stands for that.
pub type Data<'a> = Pin<Box<dyn AsyncBufRead + Send + 'a>>;

/// Where one recorded run keeps data for its later steps.
#[async_trait]
pub trait Stash: Send + Sync {
    /// Replaces what is under `key` with all of `data`, or leaves it as it was.
    async fn put(&self, key: &str, data: Data<'_>) -> Result<(), Failure>;

    /// What is under `key`.
    async fn get(&self, key: &str) -> Result<Option<Data<'static>>, Failure>;
}

pub(super) const PUT: Connector = Connector {
    name: "store-put",
    summary: "Keeps its input with the recorded run, once it is complete, for later steps on any machine.",
    inputs: &[("input", "The data.", Content::Bytes, Arity::One)],
    outputs: &[],
    schema: || schemars::schema_for!(Config),
    needs: |config| key(config).map(|_| Grants::default()),
    run: |config, job| Box::pin(put(config, job)),
};

pub(super) const GET: Connector = Connector {
    name: "store-get",
    summary: "Streams what `store-put` kept in an earlier step of the run.",
    inputs: &[],
    outputs: &[("output", "The data.", Content::Bytes, Arity::One)],
    run: |config, job| Box::pin(get(config, job)),
    ..PUT
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// What the data is called in this run: letters, digits, `-`, `_` and spaces.
    key: String,
}

fn key(config: &str) -> Result<String, Failure> {
    let Config { key } = parse(config)?;
    check_name("data", &key).map(|()| key)
}

fn stash(job: &Job) -> Result<&Arc<dyn Stash>, Failure> {
    job.scope.setting.stash.as_ref().ok_or_else(|| {
        Failure::of(Code::NotRecorded, "only a recorded run has a store").hint("use it in a step of a plan")
    })
}

async fn put(config: &str, job: &Job) -> Result<(), Stop> {
    let (reader, cut) = (job.reader(), Mutex::new(None));
    let batches = stream::try_unfold((), |()| async {
        match reader.read().await {
            Ok(batch) => Ok(batch.map(|batch| (Bytes::copy_from_slice(&batch.data), ()))),
            Err(error) => {
                *cut.lock() = Some(error);
                Err(io::Error::other("the input was cut off"))
            }
        }
    });
    let stored = stash(job)?.put(&key(config)?, Box::pin(StreamReader::new(batches))).await;
    cut.into_inner().map_or(Ok(()), Err)?;
    Ok(stored?)
}

async fn get(config: &str, job: &Job) -> Result<(), Stop> {
    let (key, mut output) = (key(config)?, job.output());
    let missing = || Failure::of(Code::NotStored, format!("no earlier step has stored `{key}`"));
    let mut data = stash(job)?.get(&key).await?.ok_or_else(missing)?;
    while let bytes @ [_, ..] = data.fill_buf().await.map_err(|error| input_failure(&error))? {
        let count = bytes.len().min(128 << 10);
        output.write_block(&bytes[..count]).await?;
        data.consume(count);
    }
    Ok(output.finish()?)
}
