//! A recorded run's input, and what its steps pass on with `store-put`.
//!
//! Both are streams, which are kept in parts of one MiB so that any size takes little memory. A stream's
//! name is its run's id, or begins with it, which is how it is found when the run is deleted.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream;
use rusqlite::params;
use sluicegate_runtime::advanced::{Data, Stash, input_failure, new_run_id};
use sluicegate_runtime::{Failure, Meter};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::{RunRecord, Runs};
use crate::Store;
use crate::sql::Queries;

const PART_BYTES: u64 = 1 << 20;

impl Runs<'_> {
    /// Stores all of the input of the run that will have this id, or nothing of it. Each part is charged
    /// to `meter` first.
    pub async fn save_input(&self, id: &str, input: impl AsyncRead, meter: &Meter) -> Result<(), Failure> {
        save_stream(self.store, id, input, meter).await
    }
}

impl RunRecord {
    /// The run's input, which is empty if none was stored.
    pub fn input(&self) -> Data<'static> {
        read_stream(&self.store, self.id())
    }
}

async fn save_stream(store: &Store, name: &str, input: impl AsyncRead, meter: &Meter) -> Result<(), Failure> {
    let mut input = std::pin::pin!(input);
    let mut draft = Draft { store, name, is_complete: false };
    for part in 0_u32.. {
        let mut bytes = Vec::new();
        (&mut input).take(PART_BYTES).read_to_end(&mut bytes).await.map_err(|error| input_failure(&error))?;
        let length = bytes.len() as u64;
        if length > 0 {
            meter.store(length)?;
            let name = name.to_owned();
            store
                .write(move |db| db.run("INSERT INTO inputs VALUES (?, ?, ?)", params![name, part, bytes]))
                .await?;
        }
        if length < PART_BYTES {
            break;
        }
    }
    draft.is_complete = true;
    Ok(())
}

/// A stream that is being stored. If that fails or is cancelled, dropping this deletes its parts.
struct Draft<'a> {
    store: &'a Store,
    name: &'a str,
    is_complete: bool,
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        if !self.is_complete {
            let name = self.name.to_owned();
            // If this fails too, pruning finds what is left.
            self.store
                .write_behind(move |db| db.run("DELETE FROM inputs WHERE run_id = ?", [name]).map(drop));
        }
    }
}

pub(super) fn read_stream(store: &Store, name: &str) -> Data<'static> {
    let store = store.clone();
    let name = name.to_owned();
    let read_part = move |part: u32| {
        let sql = "SELECT bytes FROM inputs WHERE run_id = ? AND part = ?";
        let bytes = store.read(|db| db.optional_value::<Vec<u8>>(sql, params![name, part]));
        bytes.map(|bytes| bytes.map(Bytes::from)).map_err(std::io::Error::other).transpose()
    };
    Box::pin(StreamReader::new(stream::iter((0..).map_while(read_part))))
}

/// Where the steps of one run keep data for later steps.
pub struct RunStash {
    /// The run, with which the data is deleted.
    pub run: RunRecord,
    /// What the data is charged to.
    pub meter: Arc<Meter>,
}

#[async_trait]
impl Stash for RunStash {
    async fn put(&self, key: &str, data: Data<'_>) -> Result<(), Failure> {
        // It gets a new name, because what it replaces may be being read. That stays until the run is deleted.
        let name = format!("{}/{}", self.run.id(), new_run_id());
        save_stream(&self.run.store, &name, data, &self.meter).await?;
        let row = (self.run.seq, key.to_owned(), name);
        self.run.store.write(|db| db.run("INSERT OR REPLACE INTO stashed VALUES (?, ?, ?)", row)).await?;
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Option<Data<'static>>, Failure> {
        let store = &self.run.store;
        let sql = "SELECT parts FROM stashed WHERE run = ? AND key = ?";
        let name: Option<String> = store.read(|db| db.optional_value(sql, params![self.run.seq, key]))?;
        Ok(name.map(|name| read_stream(store, &name)))
    }
}
