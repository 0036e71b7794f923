//! One race between a guest's work, its limits on time, and the end of its run.
//!
//! Compiled code looks at a counter, the *epoch*, in each loop and each call, and the
//! [ticker](super::ticker) advances that counter every millisecond. A guest that sees it move yields,
//! and every host call that waits is a future. So a guest is a future that no poll holds for long,
//! whatever its code does.
//!
//! [`Sandbox::supervise`] polls that future, and between polls looks at the `timeout`, the `cpu` limit
//! and the grace period of a run that is ending. A timer wakes it for a guest that is waiting. Losing
//! the race drops the work, which needs nothing from the guest.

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
    static POLL_BEGAN: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Whether the guest on this thread has run long enough to give way. The tick that it has just seen
/// may have passed while it was waiting.
///
/// It is never inlined, since a guest may resume on another thread and must not keep the address of
/// the last one's variable.
#[inline(never)]
pub(super) fn should_yield() -> bool {
    POLL_BEGAN.get().is_none_or(|began| began.elapsed() >= TICK / 2)
}

/// Why a guest did not return.
pub(crate) enum Abort {
    Failed(Failure),
    /// Its run was ending, and its grace period ran out.
    Interrupted,
}

impl Abort {
    pub(crate) fn into_failure(self) -> Failure {
        match self {
            Self::Failed(failure) => failure,
            Self::Interrupted => Failure::of(Code::Stopped, "it was told to stop"),
        }
    }

    fn timed_out(limit: Duration) -> Self {
        let message = format!("it did not finish within its timeout of {}", Span(limit));
        Self::Failed(Failure::of(Code::Timeout, message))
    }

    fn out_of_cpu(limit: Duration) -> Self {
        let message =
            format!("it used up its {} of processor time; raise `cpu` on the activity", Span(limit));
        Self::Failed(Failure::of(Code::CpuLimit, message))
    }

    fn host_panicked() -> Self {
        Self::Failed(Failure::of(Code::InternalError, "the host panicked while serving it"))
    }
}

impl Sandbox {
    /// Runs `work` under the limits of `activity`. `interrupt_at` says when to give up on it for a
    /// cause outside itself, and otherwise arranges for the waker to be woken when there is one.
    pub(crate) async fn supervise<T>(
        &self,
        activity: &ActivityState,
        interrupt_at: impl Fn(&Waker) -> Option<Instant>,
        work: impl Future<Output = wasmtime::Result<T>>,
    ) -> Result<T, Abort> {
        let settings = &activity.settings;
        let began = Instant::now();
        let timeout_at = settings.timeout.map(|timeout| began + timeout);
        // The earlier of its timeout and the end of its grace period.
        let mut deadline = timeout_at;
        let mut timer: Option<Pin<Box<Sleep>>> = None;
        let mut cpu_used = Duration::ZERO;
        let mut work = pin!(work);

        let result = poll_fn(|cx| {
            loop {
                let before = Instant::now();
                if deadline.is_some_and(|deadline| before >= deadline) {
                    activity.alive_ns.store((before - began).as_nanos() as u64, Relaxed);
                    return Poll::Ready(Err(match settings.timeout {
                        Some(limit) if deadline == timeout_at => Abort::timed_out(limit),
                        _ => Abort::Interrupted,
                    }));
                }

                // Reading the thread's clock is a system call, so it is done only for a limit.
                let cpu_before = settings.cpu.map(|_| thread_time());
                let ticking = self.ticker.keep_ticking();
                POLL_BEGAN.set(Some(before));
                let polled = catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(cx)));
                drop(ticking);
                let after = Instant::now();
                activity.running_ns.fetch_add((after - before).as_nanos() as u64, Relaxed);
                activity.alive_ns.store((after - began).as_nanos() as u64, Relaxed);
                match polled {
                    Ok(Poll::Pending) => {}
                    Ok(Poll::Ready(result)) => return Poll::Ready(Ok(result)),
                    Err(_) => return Poll::Ready(Err(Abort::host_panicked())),
                }

                if let (Some(limit), Some(cpu_before)) = (settings.cpu, cpu_before) {
                    cpu_used += thread_time().saturating_sub(cpu_before);
                    if cpu_used >= limit {
                        return Poll::Ready(Err(Abort::out_of_cpu(limit)));
                    }
                }

                deadline = timeout_at.into_iter().chain(interrupt_at(cx.waker())).min();
                let Some(deadline) = deadline else { return Poll::Pending };
                let timer = set_timer(&mut timer, deadline);
                if after < deadline && timer.poll(cx).is_pending() {
                    return Poll::Pending;
                }
            }
        })
        .await;

        let stderr_tail = activity.flush_logs();
        result?.map_err(|error| Abort::Failed(activity.failure_of_trap(&error, &stderr_tail)))
    }
}

/// The timer is made only once it is needed, which for a tiny run is never.
fn set_timer(timer: &mut Option<Pin<Box<Sleep>>>, deadline: Instant) -> Pin<&mut Sleep> {
    let deadline = tokio::time::Instant::from_std(deadline);
    let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep_until(deadline)));
    if timer.deadline() != deadline {
        timer.as_mut().reset(deadline);
    }
    timer.as_mut()
}

/// The processor time of this thread, which stands still while the system runs another.
fn thread_time() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
