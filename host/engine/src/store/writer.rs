//! The one thread that writes. All changes that are waiting go into one commit.

use std::path::PathBuf;
use std::sync::mpsc;

use rusqlite::Connection;
use sluicegate_runtime::Failure;
use tokio::sync::oneshot;

use super::{Queries, error};

const LARGEST_GROUP: usize = 4096;

type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;
type Answer = oneshot::Sender<Result<(), Failure>>;

pub(super) struct Writer(mpsc::Sender<(Change, Answer)>);

impl Writer {
    pub(super) fn start(connection: Connection, folder: PathBuf) -> std::io::Result<Self> {
        let (sender, receiver) = mpsc::channel::<(Change, Answer)>();
        std::thread::Builder::new().name("sluicegate-store".to_owned()).spawn(move || {
            while let Ok(first) = receiver.recv() {
                let (changes, answers): (Vec<_>, Vec<_>) =
                    [first].into_iter().chain(receiver.try_iter().take(LARGEST_GROUP)).unzip();
                let outcome = commit(&connection, changes).map_err(|error| error::sqlite(&folder, &error));
                if !connection.is_autocommit() {
                    // If even this fails, so will the next commit, and that is reported.
                    let _ = connection.run("ROLLBACK", []);
                }
                answers.into_iter().for_each(|answer| drop(answer.send(outcome.clone())));
            }
        })?;
        Ok(Self(sender))
    }

    /// An error from `change` fails its whole group, so it must be the store's and not the caller's.
    pub(super) fn submit<T: Send + 'static, F>(
        &self,
        change: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        F: FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    {
        let ((give, value), (answer, committed)) = (oneshot::channel(), oneshot::channel());
        // If the thread is gone, the channels are dropped with the message.
        let _ = self.0.send((
            Box::new(move |connection| change(connection).map(|value| drop(give.send(value)))),
            answer,
        ));
        async move {
            let gone = |_| Failure::processing("store-failed", "the store's writer has stopped");
            committed.await.map_err(gone)??;
            value.await.map_err(gone)
        }
    }
}

fn commit(connection: &Connection, changes: Vec<Change>) -> rusqlite::Result<()> {
    connection.run("BEGIN IMMEDIATE", [])?;
    changes.into_iter().try_for_each(|change| change(connection))?;
    connection.run("COMMIT", []).map(drop)
}
