//! Whose turn it is: the tenant that has had the least time, and then its tasks in order.
//!
//! Each tenant has a clock, which advances by the length of each turn that it queued for. The tenants
//! that have tasks waiting are kept in a heap, with the earliest clock on top. A tenant that has been
//! idle has its clock moved up to just behind the others', so it cannot save time up and then have
//! the processors to itself.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_task::Runnable;
use parking_lot::Mutex;

/// How far behind the others a tenant may be when it has work again. Being idle earns no more.
const MOST_CREDIT_NS: u64 = 2_000_000;
/// Turns that are usually shorter than this cost less than a change of thread is worth.
const BRIEF_TURN_NS: u64 = 300_000;
/// A turn counts as at most this towards the average, since the system may have run another thread
/// during it.
const LONGEST_TURN_NS: u64 = 1_000_000;

/// Why a task is ready for a turn.
#[derive(Clone, Copy)]
pub(super) enum Readiness {
    /// It is new, or what it waited for has happened.
    Woken,
    /// It used up its last turn.
    Preempted,
}

/// One tenant's tasks, and the time that they have had.
#[derive(Default)]
pub(crate) struct TenantQueue {
    tasks: Mutex<Tasks>,
    /// The time of all turns since the meter last took it.
    unmetered_ns: AtomicU64,
    /// The time of the turns that it queued for, and the time that it did not ask for.
    clock_ns: AtomicU64,
    /// A moving average.
    usual_turn_ns: AtomicU64,
}

impl TenantQueue {
    pub(super) fn charge_queued(&self, turn: Duration) {
        self.clock_ns.fetch_add(turn.as_nanos() as u64, Relaxed);
        self.charge_unqueued(turn);
    }

    /// A turn on the caller's thread does not advance the clock, or a tenant with a busy past would
    /// wait for every newcomer to catch up.
    pub(super) fn charge_unqueued(&self, turn: Duration) {
        let turn_ns = turn.as_nanos() as u64;
        self.unmetered_ns.fetch_add(turn_ns, Relaxed);
        let average = (self.usual_turn_ns.load(Relaxed) * 7 + turn_ns.min(LONGEST_TURN_NS)) / 8;
        self.usual_turn_ns.store(average, Relaxed);
    }

    /// The time that it has had since the last call.
    pub(crate) fn take_used(&self) -> Duration {
        Duration::from_nanos(self.unmetered_ns.swap(0, Relaxed))
    }

    /// Whether its turns are brief, and it has nothing waiting for one.
    pub(super) fn is_light(&self) -> bool {
        self.usual_turn_ns.load(Relaxed) < BRIEF_TURN_NS && self.tasks.lock().is_empty()
    }
}

/// Woken tasks alternate with preempted ones, so that a guest which has a little to do is not stuck
/// behind every guest that spins.
#[derive(Default)]
struct Tasks {
    woken: VecDeque<Runnable>,
    preempted: VecDeque<Runnable>,
    is_preempted_next: bool,
}

impl Tasks {
    fn pop(&mut self) -> Option<Runnable> {
        let task = if self.is_preempted_next {
            self.preempted.pop_front().or_else(|| self.woken.pop_front())
        } else {
            self.woken.pop_front().or_else(|| self.preempted.pop_front())
        };
        self.is_preempted_next = !self.is_preempted_next;
        task
    }

    fn is_empty(&self) -> bool {
        self.woken.is_empty() && self.preempted.is_empty()
    }
}

/// The task to run next, and whom to charge for it.
pub(super) struct Turn {
    pub(super) task: Runnable,
    pub(super) tenant: Arc<TenantQueue>,
}

/// The tenants that have tasks waiting. Each is in it exactly once.
#[derive(Default)]
pub(super) struct RunQueue {
    waiting: BinaryHeap<WaitingTenant>,
    /// The latest clock at which any tenant has been given a turn.
    clock_ns: u64,
    pub(super) is_shut_down: bool,
}

impl RunQueue {
    pub(super) fn push(&mut self, tenant: &Arc<TenantQueue>, task: Runnable, readiness: Readiness) {
        let mut tasks = tenant.tasks.lock();
        if tasks.is_empty() {
            tenant.clock_ns.fetch_max(self.clock_ns.saturating_sub(MOST_CREDIT_NS), Relaxed);
            self.waiting
                .push(WaitingTenant { clock_ns: tenant.clock_ns.load(Relaxed), tenant: tenant.clone() });
        }
        match readiness {
            Readiness::Woken => tasks.woken.push_back(task),
            Readiness::Preempted => tasks.preempted.push_back(task),
        }
    }

    pub(super) fn pop(&mut self) -> Option<Turn> {
        loop {
            let WaitingTenant { clock_ns: listed_at, tenant } = self.waiting.pop()?;
            // Turns that have ended since it was listed may have put it behind another tenant.
            let clock_ns = tenant.clock_ns.load(Relaxed);
            if clock_ns > listed_at && self.waiting.peek().is_some_and(|next| next.clock_ns < clock_ns) {
                self.waiting.push(WaitingTenant { clock_ns, tenant });
                continue;
            }
            self.clock_ns = self.clock_ns.max(clock_ns);
            let mut tasks = tenant.tasks.lock();
            let task = tasks.pop()?;
            if !tasks.is_empty() {
                self.waiting.push(WaitingTenant { clock_ns, tenant: tenant.clone() });
            }
            drop(tasks);
            return Some(Turn { task, tenant });
        }
    }
}

/// A tenant, with what its clock said when it was listed. The earliest is the greatest, since that is
/// what a [`BinaryHeap`] gives first.
struct WaitingTenant {
    clock_ns: u64,
    tenant: Arc<TenantQueue>,
}

impl Ord for WaitingTenant {
    fn cmp(&self, other: &Self) -> Ordering {
        other.clock_ns.cmp(&self.clock_ns)
    }
}

impl PartialOrd for WaitingTenant {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for WaitingTenant {
    fn eq(&self, other: &Self) -> bool {
        self.clock_ns == other.clock_ns
    }
}

impl Eq for WaitingTenant {}

#[cfg(test)]
mod tests {
    use super::*;

    fn task() -> Runnable {
        async_task::spawn(async {}, drop).0
    }

    fn push_spinning(queue: &mut RunQueue, tenant: &Arc<TenantQueue>, count: usize) {
        for _ in 0..count {
            queue.push(tenant, task(), Readiness::Preempted);
        }
    }

    /// Gives out a turn of a millisecond, and says whether `tenant` got it.
    fn next_turn_goes_to(queue: &mut RunQueue, tenant: &Arc<TenantQueue>) -> bool {
        let turn = queue.pop().unwrap();
        turn.tenant.charge_queued(Duration::from_millis(1));
        Arc::ptr_eq(&turn.tenant, tenant)
    }

    #[test]
    fn tenants_get_equal_shares_however_many_tasks_they_have() {
        let mut queue = RunQueue::default();
        let modest = Arc::default();
        push_spinning(&mut queue, &Arc::default(), 200);
        push_spinning(&mut queue, &modest, 20);
        assert_eq!((0..20).filter(|_| next_turn_goes_to(&mut queue, &modest)).count(), 10);
    }

    #[test]
    fn a_tenant_with_a_busy_past_does_not_wait_for_a_newcomer_to_catch_up() {
        let mut queue = RunQueue::default();
        let old = Arc::<TenantQueue>::default();
        old.charge_queued(Duration::from_secs(60));
        queue.push(&old, task(), Readiness::Woken);
        queue.pop();
        old.charge_unqueued(Duration::from_secs(60));

        push_spinning(&mut queue, &Arc::default(), 100);
        queue.push(&old, task(), Readiness::Woken);
        assert!((0..4).any(|_| next_turn_goes_to(&mut queue, &old)));
    }

    #[test]
    fn a_woken_task_does_not_wait_behind_all_that_spin() {
        let mut queue = RunQueue::default();
        let tenant = Arc::default();
        push_spinning(&mut queue, &tenant, 50);
        queue.pop();
        queue.push(&tenant, task(), Readiness::Woken);
        queue.pop();
        queue.pop();
        assert!(tenant.tasks.lock().woken.is_empty());
    }
}
