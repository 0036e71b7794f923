//! The threads that guests run on, one for each core, shared fairly among tenants.
//!
//! Guests do not run on tokio's workers. A worker keeps a task that it wakes for itself, which
//! would put a whole pipeline on one core, and busy guests would delay the embedder's own tasks.
//!
//! # Turns
//!
//! Work is done in *turns*. A turn is one poll of a task, and lasts about a millisecond at most,
//! because running code yields at each tick of the epoch. Every turn is timed and charged to the
//! task's tenant, and the tenant that has had the least time goes next. Tenants that compete therefore
//! get equal shares, however many tasks each has. The [`queue`] module has the details.
//!
//! # The first turn
//!
//! Changing thread takes longer than a tiny run does, so [`Executor::start`] gives a task its first
//! turn on the caller's thread, and queues it only if that is not enough. A tenant could use this to
//! jump the queue, so it gets that turn only while its turns are brief and it has nothing queued.

mod queue;
mod threads;

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use async_task::Task;

pub(crate) use self::queue::TenantQueue;
use self::threads::{ThreadPool, current_turn_began, timed_turn};

/// About how long one turn is.
const TURN: Duration = Duration::from_millis(1);

/// The threads, as one tenant has them.
#[derive(Clone)]
pub(crate) struct Executor {
    threads: Arc<ThreadPool>,
    pub(crate) tenant: Arc<TenantQueue>,
    /// Whether callers' threads serve other tenants too.
    is_shared: bool,
}

impl Executor {
    pub(crate) fn new() -> std::io::Result<Self> {
        Ok(Self { threads: Arc::new(ThreadPool::new()?), tenant: Arc::default(), is_shared: false })
    }

    /// The same threads, with a fair share of its own.
    pub(crate) fn for_new_tenant(&self) -> Self {
        Self { threads: self.threads.clone(), tenant: Arc::default(), is_shared: true }
    }

    /// Runs `work` here for one turn if that is fair, and moves it to the threads if it has not ended.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Started<T> {
        let mut work = self.with_reactor(work);
        // No waker is needed, since work that is left pending is queued and polled again.
        let mut poll = || Pin::new(&mut work).poll(&mut Context::from_waker(Waker::noop()));
        let polled = match current_turn_began() {
            _ if !self.is_shared => poll(),
            // This thread is in a turn that has time left, and that will be charged for this too.
            Some(began) if began.elapsed() < TURN / 2 => poll(),
            None if self.tenant.is_light() => {
                let (polled, time) = timed_turn(poll);
                self.tenant.charge_unqueued(time);
                polled
            }
            _ => Poll::Pending,
        };
        match polled {
            Poll::Ready(result) => Started { task: None, result: Some(result) },
            Poll::Pending => self.enqueue(work),
        }
    }

    /// Runs all of `work` on the threads.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Started<T> {
        self.enqueue(self.with_reactor(work))
    }

    /// Paces native code that has a thread of its own and calls this often. Where it has had a
    /// turn, this blocks until the next, for which one of the guests' threads stands still.
    pub(crate) fn pacer(&self) -> impl FnMut() + Send + use<> {
        let executor = self.clone();
        let mut turn_began = Instant::now();
        move || {
            if !executor.is_shared || turn_began.elapsed() < TURN {
                return;
            }
            let (grant_turn, next_turn) = mpsc::channel();
            drop(executor.spawn(async move {
                if grant_turn.send(()).is_ok() {
                    std::thread::sleep(TURN);
                }
            }));
            // This fails only if the task was dropped, and then there is nothing to wait for.
            let _ = next_turn.recv();
            turn_began = Instant::now();
        }
    }

    /// Has `work` use the pool's own timers and sockets, on whichever thread it is polled.
    fn with_reactor<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + Unpin + use<F> {
        let mut work = Box::pin(tokio::task::unconstrained(work));
        let reactor = self.threads.reactor().clone();
        poll_fn(move |cx| {
            let _entered = reactor.enter();
            work.as_mut().poll(cx)
        })
    }

    fn enqueue<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        Started { task: Some(self.threads.spawn(&self.tenant, work)), result: None }
    }
}

/// Work that is under way on the guests' threads. Await it for its result. Dropping it lets the work
/// go on alone.
pub struct Started<T> {
    task: Option<Task<T>>,
    /// Work that ended in its first turn has a result and no task.
    result: Option<T>,
}

impl<T: Unpin> Future for Started<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        match &mut self.task {
            Some(task) => Pin::new(task).poll(cx),
            None => self.result.take().map_or(Poll::Pending, Poll::Ready),
        }
    }
}

impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.detach();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[tokio::test]
    async fn work_that_ends_in_its_first_turn_never_changes_thread() {
        let executor = Executor::new().unwrap().for_new_tenant();
        assert_eq!(executor.start(async { thread::current().id() }).await, thread::current().id());
    }

    #[tokio::test]
    async fn a_tenant_with_long_turns_gets_none_on_the_callers_thread() {
        let executor = Executor::new().unwrap().for_new_tenant();
        for _ in 0..8 {
            executor.tenant.charge_unqueued(TURN);
        }
        assert_ne!(executor.start(async { thread::current().id() }).await, thread::current().id());
    }

    #[tokio::test]
    async fn work_goes_on_after_its_handle_is_dropped() {
        let executor = Executor::new().unwrap();
        let (ask, asked) = tokio::sync::oneshot::channel();
        let (answer, answered) = tokio::sync::oneshot::channel();
        drop(executor.start(async move { answer.send(asked.await) }));
        ask.send(7).unwrap();
        assert_eq!(answered.await, Ok(Ok(7)));
    }
}
