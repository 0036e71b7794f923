//! The threads that guests run on, one for each core.
//!
//! Guests do not run on tokio's workers. A worker keeps a task that it wakes for itself, which
//! would put a whole pipeline on one core, and busy guests would delay the embedder's own tasks.

mod queue;

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use async_task::{Runnable, ScheduleInfo, Task, WithInfo};
use parking_lot::{Condvar, Mutex};

use self::queue::Queue;
pub(crate) use self::queue::TenantQueue;

/// About how long one turn is.
const TURN: Duration = Duration::from_millis(1);

thread_local! {
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// The threads, as one tenant has them.
#[derive(Clone)]
pub(crate) struct Executor {
    pool: Arc<Pool>,
    pub(crate) lane: Arc<TenantQueue>,
    /// Whether callers' threads serve other tenants too.
    is_shared: bool,
}

struct Pool {
    shared: Arc<Shared>,
    started: Once,
    /// Serves guests' timers, files and sockets. It is not the caller's, which may be busy or gone
    /// while a guest is still cleaning up.
    reactor: Option<tokio::runtime::Runtime>,
    handle: tokio::runtime::Handle,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    work: Condvar,
}

/// Work that is under way on the guests' threads. Await it for its result. Dropping it lets the work go on alone.
pub struct Started<T>(Option<Task<T>>, Option<T>);

impl Executor {
    pub(crate) fn new() -> std::io::Result<Self> {
        let reactor = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("sluicegate-io")
            .enable_all()
            .build()?;
        let (shared, started, handle) = (Arc::default(), Once::new(), reactor.handle().clone());
        let pool = Pool { shared, started, handle, reactor: Some(reactor) };
        Ok(Self { pool: Arc::new(pool), lane: Arc::default(), is_shared: false })
    }

    /// The same threads, with a fair share of its own.
    pub(crate) fn share(&self) -> Self {
        Self { pool: self.pool.clone(), lane: Arc::default(), is_shared: true }
    }

    /// Runs `work` here for one slice, and moves it to the threads only if that is not enough.
    /// A tiny run so never changes thread, which would take longer than the run.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Started<T> {
        let mut work = self.with_reactor(work);
        let mut poll = || Pin::new(&mut work).poll(&mut Context::from_waker(Waker::noop()));
        let polled = match TURN_BEGAN.get() {
            _ if !self.is_shared => poll(),
            Some(began) if began.elapsed() < TURN / 2 => poll(),
            None if self.lane.is_light() => take_turn(&self.lane, false, poll),
            _ => Poll::Pending,
        };
        match polled {
            Poll::Ready(result) => Started(None, Some(result)),
            Poll::Pending => self.hand_over(work),
        }
    }

    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Started<T> {
        self.hand_over(self.with_reactor(work))
    }

    /// Paces native code that has a thread of its own and calls this often. Where it has had a
    /// turn, this blocks until the next, for which one of the guests' threads stands still.
    pub(crate) fn pacer(&self) -> impl FnMut() + Send + use<> {
        let (executor, mut began) = (self.clone(), Instant::now());
        move || {
            if executor.is_shared && began.elapsed() >= TURN {
                let (go, wait) = std::sync::mpsc::channel();
                drop(executor.spawn(async move { go.send(()).map(|()| std::thread::sleep(TURN)) }));
                let _ = wait.recv();
                began = Instant::now();
            }
        }
    }

    fn with_reactor<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + Unpin + use<F> {
        let (mut work, reactor) = (Box::pin(tokio::task::unconstrained(work)), self.pool.handle.clone());
        poll_fn(move |cx| {
            let _entered = reactor.enter();
            work.as_mut().poll(cx)
        })
    }

    fn hand_over<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.pool.started.call_once(|| self.pool.start_threads());
        let (shared, lane) = (self.pool.shared.clone(), self.lane.clone());
        let schedule = move |task, info: ScheduleInfo| {
            shared.queue.lock().push(&lane, task, info.woken_while_running);
            // A thread that has just run it is about to look for work, so no other need be woken.
            if !info.woken_while_running {
                shared.work.notify_one();
            }
        };
        let (runnable, task) =
            async_task::Builder::new().propagate_panic(true).spawn(|()| work, WithInfo(schedule));
        runnable.schedule();
        Started(Some(task), None)
    }
}

fn take_turn<T>(lane: &TenantQueue, was_queued: bool, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    TURN_BEGAN.set(Some(began));
    let result = work();
    TURN_BEGAN.set(None);
    lane.charge(began.elapsed(), was_queued);
    result
}

impl Pool {
    fn start_threads(&self) {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let shared = self.shared.clone();
            let work = move || {
                while let Some((task, lane)) = shared.next() {
                    take_turn(&lane, true, || task.run());
                }
            };
            let thread = std::thread::Builder::new().name("sluicegate-guest".to_owned());
            thread.spawn(work).expect("a process can start one thread for each core");
        }
    }
}

impl Shared {
    fn next(&self) -> Option<(Runnable, Arc<TenantQueue>)> {
        let mut queue = self.queue.lock();
        loop {
            match queue.pop() {
                None if !queue.dropped => self.work.wait(&mut queue),
                task => return task,
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.queue.lock().dropped = true;
        self.shared.work.notify_all();
        self.reactor.take().into_iter().for_each(tokio::runtime::Runtime::shutdown_background);
    }
}

impl<T: Unpin> Future for Started<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        match &mut self.0 {
            Some(task) => pin!(task).poll(cx),
            None => self.1.take().map_or(Poll::Pending, Poll::Ready),
        }
    }
}

impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        if let Some(task) = self.0.take() {
            task.detach();
        }
    }
}
