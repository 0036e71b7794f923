//! A recorded run's input, and what its steps pass on, kept in parts so that any size takes little memory.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rusqlite::{Connection, params};
use sluicegate_runtime::advanced::{Data, Stash, new_run_id};
use sluicegate_runtime::{Failure, Meter};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::{Queries, RunKey, Store};

const PART: u64 = 1 << 20;

fn forget(db: &Connection, id: &str) -> rusqlite::Result<()> {
    db.run("DELETE FROM inputs WHERE run_id = ?", [id]).map(drop)
}

/// Deletes the parts that have been stored, unless it is disarmed.
struct Unfinished<'a>(&'a Store, Option<String>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        // If this fails too, pruning finds what is left.
        self.1.take().into_iter().for_each(|id| self.0.shared.writer.write_behind(move |db| forget(db, &id)));
    }
}

impl Store {
    /// Stores all of `input`, or nothing of it.
    pub(crate) async fn save_input(
        &self,
        id: &str,
        input: impl AsyncRead,
        meter: &Meter,
    ) -> Result<(), Failure> {
        let (mut input, mut unfinished) = (std::pin::pin!(input), Unfinished(self, Some(id.to_owned())));
        for part in 0_u32.. {
            let (id, mut bytes) = (id.to_owned(), Vec::new());
            let read = (&mut input).take(PART).read_to_end(&mut bytes).await;
            let length = read.map_err(|error| sluicegate_runtime::advanced::input_failure(&error))? as u64;
            if length > 0 {
                meter.store(length)?;
                self.write(move |db| db.run("INSERT INTO inputs VALUES (?, ?, ?)", params![id, part, bytes]))
                    .await?;
            }
            if length < PART {
                break;
            }
        }
        unfinished.1 = None;
        Ok(())
    }

    pub(crate) fn input(&self, id: &str) -> Data<'static> {
        let (store, id) = (self.clone(), id.to_owned());
        let parts = (0_u32..).map_while(move |part| {
            let read = store.read(|db| {
                db.first("SELECT bytes FROM inputs WHERE run_id = ? AND part = ?", params![id, part])
            });
            read.map_err(std::io::Error::other).transpose()
        });
        let parts = stream::iter(parts).map(|part| part.map(|(bytes,): (Vec<u8>,)| Bytes::from(bytes)));
        Box::pin(StreamReader::new(parts))
    }
}

pub(crate) struct RunStash {
    pub(crate) store: Store,
    pub(crate) run: RunKey,
    pub(crate) meter: Arc<Meter>,
}

#[async_trait]
impl Stash for RunStash {
    async fn put(&self, key: &str, data: Data<'_>) -> Result<(), Failure> {
        // What it replaces may be being read, and so stays until the run is deleted.
        let (run, key, parts) = (self.run.seq, key.to_owned(), format!("{}/{}", self.run.id, new_run_id()));
        self.store.save_input(&parts, data, &self.meter).await?;
        let sql = "INSERT OR REPLACE INTO stashed VALUES (?, ?, ?)";
        self.store.write(move |db| db.run(sql, params![run, key, parts]).map(drop)).await
    }

    async fn get(&self, key: &str) -> Result<Option<Data<'static>>, Failure> {
        let sql = "SELECT parts FROM stashed WHERE run = ? AND key = ?";
        let found = self.store.read(|db| db.first::<(String,)>(sql, params![self.run.seq, key]))?;
        Ok(found.map(|(parts,)| self.store.input(&parts)))
    }
}
