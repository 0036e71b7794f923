//! The one connection that writes. All changes that are waiting go into one commit.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rusqlite::Connection;
use sluicegate_runtime::{Code, Failure};
use tokio::sync::oneshot;

use super::{Queries, error};

type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;
type Answer = oneshot::Sender<Result<(), Failure>>;

pub(super) struct Writer {
    shared: Arc<Shared>,
    /// Wakes the thread that commits for those who must not block.
    bell: mpsc::SyncSender<()>,
    pub(super) callers_block: AtomicBool,
}

struct Shared {
    folder: PathBuf,
    connection: Mutex<Connection>,
    waiting: Mutex<Vec<(Change, Answer)>>,
}

impl Writer {
    pub(super) fn start(connection: Connection, folder: PathBuf) -> std::io::Result<Self> {
        let shared =
            Arc::new(Shared { folder, connection: Mutex::new(connection), waiting: Mutex::default() });
        let ((bell, rings), own) = (mpsc::sync_channel(1), shared.clone());
        std::thread::Builder::new()
            .name("sluicegate-store".to_owned())
            .spawn(move || rings.iter().for_each(|()| own.commit()))?;
        Ok(Self { shared, bell, callers_block: AtomicBool::new(false) })
    }

    /// Makes a change, and answers when it is on disk. An error from `change` fails its whole
    /// group, so it must be the store's and not the caller's.
    pub(super) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (give, value) = oneshot::channel();
        let committed =
            self.queue(Box::new(move |connection| change(connection).map(|value| drop(give.send(value)))));
        if self.callers_block.load(Relaxed) {
            self.shared.commit()
        } else {
            self.ring()
        }
        let gone = |_| Failure::of(Code::StoreFailed, "the store's writer has stopped");
        committed.await.map_err(gone)??;
        value.await.map_err(gone)
    }

    /// Makes a change that nobody waits for, no later than the next one that somebody does.
    pub(super) fn write_behind(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) {
        drop(self.queue(Box::new(change)));
        self.ring();
    }

    fn queue(&self, change: Change) -> oneshot::Receiver<Result<(), Failure>> {
        let (answer, committed) = oneshot::channel();
        self.shared.waiting.lock().push((change, answer));
        committed
    }

    fn ring(&self) {
        // If it is ringing already, that will do.
        let _ = self.bell.try_send(());
    }
}

impl Shared {
    fn commit(&self) {
        let connection = self.connection.lock();
        let (changes, answers): (Vec<_>, Vec<_>) =
            std::mem::take(&mut *self.waiting.lock()).into_iter().unzip();
        if changes.is_empty() {
            return;
        }
        let outcome = connection
            .run("BEGIN IMMEDIATE", [])
            .and_then(|_| changes.into_iter().try_for_each(|change| change(&connection)))
            .and_then(|()| connection.run("COMMIT", []).map(drop))
            .map_err(|error| error::sqlite(&self.folder, &error));
        if !connection.is_autocommit() {
            // If even this fails, so will the next commit, and that is reported.
            let _ = connection.run("ROLLBACK", []);
        }
        answers.into_iter().for_each(|answer| drop(answer.send(outcome.clone())));
    }
}
