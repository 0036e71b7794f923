//! A recorded run's input, kept in parts so that any size takes little memory.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use rusqlite::params;
use sluicegate_runtime::Failure;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;

use super::{Queries, Store};

const PART: u64 = 1 << 20;

impl Store {
    /// Stores all of `input`, or nothing of it.
    pub(crate) async fn save_input(&self, id: &str, input: impl AsyncRead) -> Result<(), Failure> {
        let mut input = std::pin::pin!(input);
        let save = async {
            for part in 0_u32.. {
                let (id, mut bytes) = (id.to_owned(), Vec::new());
                (&mut input)
                    .take(PART)
                    .read_to_end(&mut bytes)
                    .await
                    .map_err(|error| sluicegate_runtime::input_failure(&error))?;
                if bytes.is_empty() {
                    break;
                }
                let is_last = (bytes.len() as u64) < PART;
                self.write(move |db| db.run("INSERT INTO inputs VALUES (?, ?, ?)", params![id, part, bytes]))
                    .await?;
                if is_last {
                    break;
                }
            }
            Ok(())
        };
        let saved = save.await;
        if saved.is_err() {
            let id = id.to_owned();
            // If this fails too, pruning finds what is left.
            let _ = self.write(move |db| db.run("DELETE FROM inputs WHERE run_id = ?", [id])).await;
        }
        saved
    }

    pub(crate) fn input(&self, id: &str) -> impl AsyncBufRead + Send + use<> {
        let (store, id) = (self.clone(), id.to_owned());
        let parts = (0_u32..).map_while(move |part| {
            let read = store.read(|db| {
                db.first("SELECT bytes FROM inputs WHERE run_id = ? AND part = ?", params![id, part])
            });
            read.map_err(std::io::Error::other).transpose()
        });
        StreamReader::new(stream::iter(parts).map(|part| part.map(|(bytes,): (Vec<u8>,)| Bytes::from(bytes))))
    }
}
