//! The commit path: one connection writes, and all changes that are waiting share a commit.
//!
//! A commit costs a sync of the disk, however much is in it. So a change is put in a queue, and whoever
//! commits next takes the whole queue into one transaction. While that syncs, the next group gathers.
//! A lone change waits for nobody, and a thousand parallel steps need only a few commits.
//!
//! Changes are made in the order in which they were queued, and each is answered only once its commit
//! is on disk. A change that fails is undone whole, by a savepoint of its own, and its neighbours
//! are committed without it. Only a failure of the transaction itself, such as a full disk, fails
//! all that were in it.
//!
//! A thread of the writer's own does the committing, so that no async task blocks on the disk. A process
//! that drives only one thing can have its callers commit instead, which saves two switches of thread.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;
use rusqlite::Connection;
use sluicegate_runtime::{Code, Failure};
use tokio::sync::oneshot;

use crate::error;
use crate::sql::Queries;

type Change = Box<dyn FnOnce(&Connection) -> rusqlite::Result<()> + Send>;

pub(crate) struct Writer {
    queue: Arc<Queue>,
    /// Wakes the writer's thread, which ends when this is dropped.
    wake: mpsc::SyncSender<()>,
    callers_commit: AtomicBool,
}

struct Queue {
    folder: PathBuf,
    connection: Mutex<Connection>,
    waiting: Mutex<Vec<(Change, Reply)>>,
}

/// Who is told what came of a change.
enum Reply {
    Caller(oneshot::Sender<Result<(), Failure>>),
    /// The change is one statement, such as the insertion of a log line.
    Nobody,
}

impl Writer {
    pub(crate) fn start(connection: Connection, folder: PathBuf) -> Result<Self, Failure> {
        let queue = Arc::new(Queue { folder, connection: Mutex::new(connection), waiting: Mutex::default() });
        let (wake, wakes) = mpsc::sync_channel(1);
        let threads_queue = queue.clone();
        std::thread::Builder::new()
            .name("sluicegate-store".to_owned())
            .spawn(move || {
                while wakes.recv().is_ok() {
                    threads_queue.commit_waiting();
                }
            })
            .map_err(|error| error::io(&queue.folder, &error))?;
        Ok(Self { queue, wake, callers_commit: AtomicBool::new(false) })
    }

    pub(crate) fn commit_on_callers_thread(&self) {
        self.callers_commit.store(true, Relaxed);
    }

    pub(crate) async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let (send_value, value) = oneshot::channel();
        let (send_outcome, outcome) = oneshot::channel();
        let change = move |connection: &Connection| {
            // A caller who has gone away needs no value.
            let _ = send_value.send(change(connection)?);
            Ok(())
        };
        self.queue.waiting.lock().push((Box::new(change), Reply::Caller(send_outcome)));
        if self.callers_commit.load(Relaxed) {
            self.queue.commit_waiting();
        } else {
            self.wake_thread();
        }

        let stopped = |_| Failure::of(Code::StoreFailed, "the store's writer has stopped");
        outcome.await.map_err(stopped)??;
        value.await.map_err(stopped)
    }

    pub(crate) fn write_behind(
        &self,
        change: impl FnOnce(&Connection) -> rusqlite::Result<()> + Send + 'static,
    ) {
        self.queue.waiting.lock().push((Box::new(change), Reply::Nobody));
        self.wake_thread();
    }

    fn wake_thread(&self) {
        // If the channel is full, the thread is about to wake anyway.
        let _ = self.wake.try_send(());
    }
}

impl Queue {
    fn commit_waiting(&self) {
        // The connection is taken first, so that groups are committed in the order of the queue.
        let connection = self.connection.lock();
        let group = std::mem::take(&mut *self.waiting.lock());
        if group.is_empty() {
            return;
        }

        let mut transaction = connection.run("BEGIN IMMEDIATE", []).map_err(|error| self.failure(&error));
        let is_alone = group.len() == 1;
        let mut awaiting_commit = Vec::with_capacity(group.len());
        for (change, reply) in group {
            if transaction.is_ok()
                && let Err(error) = make(&connection, change, &reply, is_alone)
            {
                // After some errors, such as a full disk, SQLite has rolled the whole transaction back.
                if connection.is_autocommit() {
                    transaction = Err(self.failure(&error));
                }
                reply.send(Err(self.failure(&error)));
            } else {
                awaiting_commit.push(reply);
            }
        }

        let outcome =
            transaction.and_then(|_| connection.run("COMMIT", []).map_err(|error| self.failure(&error)));
        roll_back(&connection);
        let outcome = outcome.map(drop);
        for reply in awaiting_commit {
            reply.send(outcome.clone());
        }
    }

    fn failure(&self, error: &rusqlite::Error) -> Failure {
        error::sqlite(&self.folder, error)
    }
}

/// Makes a change whole, or leaves nothing of it.
///
/// A savepoint keeps a copy of each page that its change touches, so one is set only where it is needed.
fn make(connection: &Connection, change: Change, reply: &Reply, is_alone: bool) -> rusqlite::Result<()> {
    match reply {
        // SQLite undoes a statement that fails.
        Reply::Nobody => change(connection),
        Reply::Caller(_) if is_alone => change(connection).inspect_err(|_| roll_back(connection)),
        Reply::Caller(_) => make_in_savepoint(connection, change),
    }
}

fn make_in_savepoint(connection: &Connection, change: Change) -> rusqlite::Result<()> {
    connection.run("SAVEPOINT change", [])?;
    let made = change(connection).and_then(|()| connection.run("RELEASE change", []));
    if made.is_err() && connection.execute_batch("ROLLBACK TO change; RELEASE change").is_err() {
        // Half a change must not be committed with its neighbours.
        roll_back(connection);
    }
    made.map(drop)
}

/// Ends the transaction without a commit, unless it has ended already.
fn roll_back(connection: &Connection) {
    if !connection.is_autocommit() {
        // If even this fails, so will the next commit, and that is reported.
        let _ = connection.run("ROLLBACK", []);
    }
}

impl Reply {
    fn send(self, outcome: Result<(), Failure>) {
        match (self, outcome) {
            (Self::Caller(caller), outcome) => {
                // The caller may have gone away.
                let _ = caller.send(outcome);
            }
            (Self::Nobody, Err(failure)) => {
                tracing::debug!("a write that nobody waits for has failed: {failure}")
            }
            (Self::Nobody, Ok(())) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commits the scripts as one group. It gives the outcome of each, and the numbers that are stored then.
    fn commit_together(scripts: &[&'static str]) -> (Vec<Result<(), Code>>, Vec<i64>) {
        let connection = Connection::open_in_memory().unwrap();
        connection.execute_batch("CREATE TABLE numbers (n UNIQUE); PRAGMA max_page_count = 8").unwrap();
        let queue = Queue { folder: "data".into(), connection: connection.into(), waiting: Mutex::default() };
        let mut outcomes = Vec::new();
        for &script in scripts {
            let (caller, outcome) = oneshot::channel();
            let change: Change = Box::new(move |connection| connection.execute_batch(script));
            queue.waiting.lock().push((change, Reply::Caller(caller)));
            outcomes.push(outcome);
        }
        queue.commit_waiting();

        let connection = queue.connection.lock();
        assert!(connection.is_autocommit());
        let outcomes = outcomes.into_iter().map(|outcome| outcome.blocking_recv().unwrap());
        let codes = outcomes.map(|outcome| outcome.map_err(|failure| failure.code.clone())).collect();
        (codes, connection.column("SELECT n FROM numbers ORDER BY rowid", []).unwrap())
    }

    #[test]
    fn a_change_that_fails_is_undone_whole_and_its_neighbours_are_committed() {
        let (outcomes, stored) = commit_together(&[
            "INSERT INTO numbers VALUES (1)",
            "INSERT INTO numbers VALUES (2); INSERT INTO numbers VALUES (1)",
            "INSERT INTO numbers VALUES (3)",
        ]);
        assert_eq!(outcomes, [Ok(()), Err(Code::StoreFailed), Ok(())]);
        assert_eq!(stored, [1, 3]);
    }

    #[test]
    fn a_change_that_fails_alone_is_undone_whole() {
        let (outcomes, stored) =
            commit_together(&["INSERT INTO numbers VALUES (1); INSERT INTO numbers VALUES (1)"]);
        assert_eq!((outcomes, stored), (vec![Err(Code::StoreFailed)], vec![]));
    }

    #[test]
    fn nobody_is_told_of_success_when_the_transaction_is_lost() {
        let (outcomes, stored) = commit_together(&[
            "INSERT INTO numbers VALUES (1)",
            "INSERT OR ROLLBACK INTO numbers VALUES (1)",
            "INSERT INTO numbers VALUES (3)",
        ]);
        assert_eq!(outcomes, vec![Err(Code::StoreFailed); 3]);
        assert_eq!(stored, [0; 0]);
    }

    #[test]
    fn on_a_full_disk_each_answer_agrees_with_what_is_stored() {
        let (outcomes, stored) = commit_together(&[
            "INSERT INTO numbers VALUES (1)",
            "INSERT INTO numbers VALUES (zeroblob(1e6))",
        ]);
        assert_eq!(outcomes[1], Err(Code::StoreFull));
        assert_eq!(outcomes[0].is_ok(), stored == [1]);
    }
}
