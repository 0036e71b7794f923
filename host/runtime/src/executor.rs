//! The threads that guests run on, one for each core.
//!
//! Guests do not run on tokio's workers. A worker keeps a task that it wakes for itself, which
//! would put a whole pipeline on one core, and busy guests would delay the embedder's own tasks.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Waker};

use async_task::{Runnable, ScheduleInfo, Task, WithInfo};
use parking_lot::{Condvar, Mutex};

pub(crate) struct Executor {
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

/// Tasks whose wait is over take turns with tasks that used up their slice, so that a guest which
/// has a little to do is not stuck behind every guest that spins.
#[derive(Default)]
struct Queue {
    woken: VecDeque<Runnable>,
    preempted: VecDeque<Runnable>,
    preempted_next: bool,
    dropped: bool,
}

impl Queue {
    fn pop(&mut self) -> Option<Runnable> {
        self.preempted_next = !self.preempted_next;
        let (first, second) = if self.preempted_next {
            (&mut self.woken, &mut self.preempted)
        } else {
            (&mut self.preempted, &mut self.woken)
        };
        first.pop_front().or_else(|| second.pop_front())
    }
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
        Ok(Self {
            shared: Arc::default(),
            started: Once::new(),
            handle: reactor.handle().clone(),
            reactor: Some(reactor),
        })
    }

    /// Runs `work` here for one slice, and moves it to the threads only if that is not enough.
    /// A tiny run so never changes thread, which would take longer than the run.
    pub(crate) fn start<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Started<T> {
        let mut work = self.with_reactor(work);
        match Pin::new(&mut work).poll(&mut Context::from_waker(Waker::noop())) {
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

    fn with_reactor<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + Unpin + use<F> {
        let (mut work, reactor) = (Box::pin(tokio::task::unconstrained(work)), self.handle.clone());
        poll_fn(move |cx| {
            let _entered = reactor.enter();
            work.as_mut().poll(cx)
        })
    }

    fn hand_over<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Started<T> {
        self.started.call_once(|| self.start_threads());
        let shared = self.shared.clone();
        let schedule = move |task, info: ScheduleInfo| {
            if info.woken_while_running {
                // The thread that ran it is about to look for work, so no other need be woken.
                shared.queue.lock().preempted.push_back(task);
            } else {
                shared.queue.lock().woken.push_back(task);
                shared.work.notify_one();
            }
        };
        let (runnable, task) =
            async_task::Builder::new().propagate_panic(true).spawn(|()| work, WithInfo(schedule));
        runnable.schedule();
        Started(Some(task), None)
    }

    fn start_threads(&self) {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            let shared = self.shared.clone();
            let work = move || {
                while let Some(task) = shared.next() {
                    task.run();
                }
            };
            let thread = std::thread::Builder::new().name("sluicegate-guest".to_owned());
            thread.spawn(work).expect("a process can start one thread for each core");
        }
    }
}

impl Shared {
    fn next(&self) -> Option<Runnable> {
        let mut queue = self.queue.lock();
        loop {
            match queue.pop() {
                None if !queue.dropped => self.work.wait(&mut queue),
                task => return task,
            }
        }
    }
}

impl Drop for Executor {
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
