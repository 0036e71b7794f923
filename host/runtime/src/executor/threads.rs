//! The threads themselves, each of which takes the next task from the queue and gives it a turn.

use std::cell::Cell;
use std::sync::{Arc, Once};
use std::thread;
use std::time::{Duration, Instant};

use async_task::{ScheduleInfo, Task, WithInfo};
use parking_lot::{Condvar, Mutex};
use tokio::runtime::Handle;

use super::queue::{Readiness, RunQueue, TenantQueue, Turn};

thread_local! {
    static TURN_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// When the turn that this thread is in began, if it is in one.
#[inline]
pub(super) fn current_turn_began() -> Option<Instant> {
    TURN_BEGAN.get()
}

/// Does `work` as one turn, and says how long that took.
pub(super) fn timed_turn<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let began = Instant::now();
    TURN_BEGAN.set(Some(began));
    let result = work();
    TURN_BEGAN.set(None);
    (result, began.elapsed())
}

pub(super) struct ThreadPool {
    shared: Arc<Shared>,
    /// The threads start with the first task that is queued. A process with only tiny runs has none.
    started: Once,
    /// Serves guests' timers, files and sockets. It is not the caller's, which may be busy or gone
    /// while a guest is still cleaning up. It is `None` only while the pool is being dropped.
    reactor: Option<tokio::runtime::Runtime>,
    reactor_handle: Handle,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<RunQueue>,
    has_work: Condvar,
}

impl ThreadPool {
    pub(super) fn new() -> std::io::Result<Self> {
        let reactor = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("sluicegate-io")
            .enable_all()
            .build()?;
        Ok(Self {
            shared: Arc::default(),
            started: Once::new(),
            reactor_handle: reactor.handle().clone(),
            reactor: Some(reactor),
        })
    }

    pub(super) fn reactor(&self) -> &Handle {
        &self.reactor_handle
    }

    /// Makes a task that joins the tenant's queue now, and again each time that it is woken.
    pub(super) fn spawn<T: Send + 'static>(
        &self,
        tenant: &Arc<TenantQueue>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Task<T> {
        self.started.call_once(|| self.start_threads());
        let shared = self.shared.clone();
        let tenant = tenant.clone();
        let schedule = move |task, info: ScheduleInfo| {
            if info.woken_while_running {
                // The thread that has just run it is about to look for work, so no other need be woken.
                shared.queue.lock().push(&tenant, task, Readiness::Preempted);
            } else {
                shared.queue.lock().push(&tenant, task, Readiness::Woken);
                shared.has_work.notify_one();
            }
        };
        let (runnable, task) =
            async_task::Builder::new().propagate_panic(true).spawn(|()| work, WithInfo(schedule));
        runnable.schedule();
        task
    }

    fn start_threads(&self) {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            let shared = self.shared.clone();
            thread::Builder::new()
                .name("sluicegate-guest".to_owned())
                .spawn(move || shared.serve())
                .expect("a process can start one thread for each core");
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        self.shared.queue.lock().is_shut_down = true;
        self.shared.has_work.notify_all();
        if let Some(reactor) = self.reactor.take() {
            reactor.shutdown_background();
        }
    }
}

impl Shared {
    fn serve(&self) {
        while let Some(Turn { task, tenant }) = self.wait_for_turn() {
            let (_, time) = timed_turn(|| task.run());
            tenant.charge_queued(time);
        }
    }

    /// It gives `None` once the pool has been dropped and the queue is empty.
    fn wait_for_turn(&self) -> Option<Turn> {
        let mut queue = self.queue.lock();
        loop {
            if let Some(turn) = queue.pop() {
                return Some(turn);
            }
            if queue.is_shut_down {
                return None;
            }
            self.has_work.wait(&mut queue);
        }
    }
}
