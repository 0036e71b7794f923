//! One race between a guest's work, its limits on time, and the end of its run.
//!
//! Running code yields at each tick of the epoch, and every host call that waits is a future, so
//! the race is looked at often. Losing it drops the work, and that is the whole teardown.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use sluicegate_workflow::{Code, Failure, Span};
use tokio::time::Sleep;

use super::ticker::TICK;
use super::{ActivityState, Sandbox};

thread_local! {
    static SLICE_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether the guest on this thread has run long enough to give way. A tick may have passed while
/// it was waiting.
#[inline(never)]
pub(super) fn slice_is_over() -> bool {
    SLICE_BEGAN.get().is_none_or(|began| began.elapsed() >= TICK / 2)
}

/// Why a guest did not return.
pub(crate) enum Abort {
    Failed(Failure),
    /// Its run was ending, and its grace ran out.
    Interrupted,
}

impl Abort {
    pub(crate) fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Interrupted => Failure::of(Code::Stopped, "it was told to stop"),
        }
    }
}

impl Sandbox {
    /// Runs `work` under the limits of `scope`. `interrupt_at` says when to give up on it for a
    /// cause outside itself, and otherwise arranges for the waker to be woken when there is one.
    pub(crate) async fn supervise<T>(
        &self,
        activity: &ActivityState,
        interrupt_at: impl Fn(&Waker) -> Option<Instant>,
        work: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Abort> {
        let (began, settings) = (Instant::now(), &activity.settings);
        let deadline = settings.timeout.map(|timeout| began + timeout);
        let (mut work, mut timer, mut cpu) = (pin!(work), None::<Pin<Box<Sleep>>>, Duration::ZERO);
        let mut due = deadline;
        let result = poll_fn(|cx| {
            loop {
                let now = Instant::now();
                if due.is_some_and(|due| now >= due) {
                    activity.alive_ns.store((now - began).as_nanos() as u64, Relaxed);
                    let timeout = settings.timeout.filter(|_| due == deadline);
                    return Poll::Ready(Err(
                        timeout.map_or(Abort::Interrupted, |limit| Abort::Failed(timed_out(limit)))
                    ));
                }

                let cpu_before = settings.cpu.map(|_| thread_time());
                let running = self.ticker.running();
                SLICE_BEGAN.set(Some(now));
                let polled = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)));
                drop(running);
                let after = Instant::now();
                activity.running_ns.fetch_add((after - now).as_nanos() as u64, Relaxed);
                activity.alive_ns.store((after - began).as_nanos() as u64, Relaxed);
                match polled {
                    Ok(Poll::Pending) => {}
                    Ok(Poll::Ready(result)) => return Poll::Ready(Ok(result)),
                    Err(_) => {
                        let failure = Failure::of(Code::InternalError, "the host panicked while serving it");
                        return Poll::Ready(Err(Abort::Failed(failure)));
                    }
                }

                cpu += cpu_before.map_or(Duration::ZERO, |before| thread_time().saturating_sub(before));
                if let Some(limit) = settings.cpu.filter(|limit| cpu >= *limit) {
                    let message = format!(
                        "it used up its {} of processor time; raise `cpu` on the activity",
                        Span(limit)
                    );
                    return Poll::Ready(Err(Abort::Failed(Failure::of(Code::CpuLimit, message))));
                }
                due = deadline.into_iter().chain(interrupt_at(cx.waker())).min();
                let Some(due) = due.map(tokio::time::Instant::from_std) else { return Poll::Pending };
                let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(due)));
                if timer.deadline() != due {
                    timer.as_mut().reset(due);
                }
                if after < due.into_std() && timer.as_mut().poll(cx).is_pending() {
                    return Poll::Pending;
                }
            }
        })
        .await;
        let last_words = activity.flush_console();
        result?.map_err(|error| Abort::Failed(super::failure::of_error(&error, &last_words, activity)))
    }
}

fn timed_out(limit: Duration) -> Failure {
    Failure::of(Code::Timeout, format!("it did not finish within its timeout of {}", Span(limit)))
}

/// The processor time of this thread, which stands still while the system runs another.
fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
