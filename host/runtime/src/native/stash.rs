//! The activities `store-put` and `store-get`, which pass data between the steps of a recorded run.

use std::io;
use std::pin::Pin;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use sluicegate_workflow::{Code, Failure, Grants, check_name};
use tokio::io::{AsyncBufRead, AsyncBufReadExt};
use tokio_util::io::StreamReader;

use super::{Context, Error, NativeActivity, parse_config};
use crate::run::input_failure;
use crate::{Content, Description, Port};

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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// What the data is called in this run: letters, digits, `-`, `_` and spaces.
    key: String,
}

/// The most that `store-get` writes as one block.
const LARGEST_BLOCK: usize = 128 << 10;

pub(super) struct StorePut;

#[async_trait]
impl NativeActivity for StorePut {
    fn name(&self) -> &str {
        "store-put"
    }

    fn describe(&self) -> Description {
        let summary =
            "Keeps its input with the recorded run, once it is complete, for later steps on any machine.";
        describe(self.name(), summary).with_input(Port::new("input", Content::Bytes, "The data."))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        key(config).map(|_| Grants::default())
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let input = context.input("input")?;
        // The stash sees only an I/O error, so the pipe's own error is kept here.
        let pipe_error = Mutex::new(None);
        let pieces = stream::try_unfold((), |()| async {
            match input.read().await {
                Ok(Some(batch)) => Ok(Some((Bytes::copy_from_slice(batch.bytes()), ()))),
                Ok(None) => Ok(None),
                Err(error) => {
                    *pipe_error.lock() = Some(error);
                    Err(io::Error::other("the input was cut off"))
                }
            }
        });
        let stored = stash(context)?.put(&key(config)?, Box::pin(StreamReader::new(pieces))).await;
        match pipe_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(stored?),
        }
    }
}

pub(super) struct StoreGet;

#[async_trait]
impl NativeActivity for StoreGet {
    fn name(&self) -> &str {
        "store-get"
    }

    fn describe(&self) -> Description {
        describe(self.name(), "Streams what `store-put` kept in an earlier step of the run.")
            .with_output(Port::new("output", Content::Bytes, "The data."))
    }

    fn check(&self, config: &str) -> Result<Grants, Failure> {
        key(config).map(|_| Grants::default())
    }

    async fn run(&self, config: &str, context: &Context) -> Result<(), Error> {
        let key = key(config)?;
        let Some(mut data) = stash(context)?.get(&key).await? else {
            return Err(Failure::of(Code::NotStored, format!("no earlier step has stored `{key}`")).into());
        };
        let mut output = context.output("output")?;
        loop {
            let bytes = data.fill_buf().await.map_err(|error| input_failure(&error))?;
            if bytes.is_empty() {
                return output.finish().await;
            }
            let count = bytes.len().min(LARGEST_BLOCK);
            output.write_block(&bytes[..count]).await?;
            data.consume(count);
        }
    }
}

fn describe(name: &str, summary: &str) -> Description {
    Description::new(name, env!("CARGO_PKG_VERSION"), summary)
        .with_config_schema(schemars::schema_for!(Config))
}

fn key(config: &str) -> Result<String, Failure> {
    let Config { key } = parse_config(config)?;
    check_name("data", &key)?;
    Ok(key)
}

fn stash(context: &Context) -> Result<&dyn Stash, Failure> {
    context.stash().ok_or_else(|| {
        Failure::of(Code::NotRecorded, "only a recorded run has a store").hint("use it in a step of a plan")
    })
}
