//! Whose turn it is: the tenant that has had the least time, and then its tasks in order.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use async_task::Runnable;
use parking_lot::Mutex;

/// How far behind the others a lane may be when it has work again. Being idle earns no more.
const CREDIT: u64 = 2_000_000;
/// Turns that are usually shorter than this cost less than a change of thread is worth.
const BRIEF: u64 = 300_000;
/// A turn counts as at most this towards the usual, since the system may have run another thread during it.
const LONG: u64 = 1_000_000;

/// One tenant's tasks, and the time that they have had. Times are in nanoseconds.
#[derive(Default)]
pub(crate) struct TenantQueue {
    tasks: Mutex<Tasks>,
    used: AtomicU64,
    /// The time of the turns that it queued for, and the time that it did not ask for.
    clock: AtomicU64,
    /// A moving average.
    usual_turn: AtomicU64,
}

/// Tasks whose wait is over take turns with tasks that used up their slice, so that a guest which
/// has a little to do is not stuck behind every guest that spins.
#[derive(Default)]
struct Tasks {
    woken: VecDeque<Runnable>,
    preempted: VecDeque<Runnable>,
    preempted_next: bool,
}

impl Tasks {
    fn pop(&mut self) -> Option<Runnable> {
        self.preempted_next = !self.preempted_next;
        let (first, second) = if self.preempted_next {
            (&mut self.woken, &mut self.preempted)
        } else {
            (&mut self.preempted, &mut self.woken)
        };
        first.pop_front().or_else(|| second.pop_front())
    }

    fn is_empty(&self) -> bool {
        self.woken.is_empty() && self.preempted.is_empty()
    }
}

impl TenantQueue {
    /// A turn on the caller's thread earns no debt, or a tenant with a busy past would wait for
    /// every newcomer to catch up.
    pub(super) fn charge(&self, turn: Duration, was_queued: bool) {
        let turn = turn.as_nanos() as u64;
        self.used.fetch_add(turn, Relaxed);
        self.clock.fetch_add(if was_queued { turn } else { 0 }, Relaxed);
        self.usual_turn.store((self.usual_turn.load(Relaxed) * 7 + turn.min(LONG)) / 8, Relaxed);
    }

    /// The time that it has had since the last call.
    pub(crate) fn take_used(&self) -> Duration {
        Duration::from_nanos(self.used.swap(0, Relaxed))
    }

    /// Whether its turns are brief, and it has nothing waiting for one.
    pub(super) fn is_light(&self) -> bool {
        self.usual_turn.load(Relaxed) < BRIEF && self.tasks.lock().is_empty()
    }
}

/// The lanes that have tasks waiting.
#[derive(Default)]
pub(super) struct Queue {
    lanes: BinaryHeap<Place>,
    /// The clock of the lane that last had a turn.
    clock: u64,
    pub(super) dropped: bool,
}

impl Queue {
    pub(super) fn push(&mut self, lane: &Arc<TenantQueue>, task: Runnable, was_preempted: bool) {
        let mut tasks = lane.tasks.lock();
        if tasks.is_empty() {
            lane.clock.fetch_max(self.clock.saturating_sub(CREDIT), Relaxed);
            self.lanes.push(Place(lane.clock.load(Relaxed), lane.clone()));
        }
        if was_preempted { tasks.preempted.push_back(task) } else { tasks.woken.push_back(task) }
    }

    pub(super) fn pop(&mut self) -> Option<(Runnable, Arc<TenantQueue>)> {
        loop {
            let Place(listed, lane) = self.lanes.pop()?;
            let clock = lane.clock.load(Relaxed);
            if clock > listed && self.lanes.peek().is_some_and(|next| next.0 < clock) {
                self.lanes.push(Place(clock, lane));
                continue;
            }
            self.clock = self.clock.max(clock);
            let mut tasks = lane.tasks.lock();
            let task = tasks.pop()?;
            if !tasks.is_empty() {
                self.lanes.push(Place(clock, lane.clone()));
            }
            drop(tasks);
            return Some((task, lane));
        }
    }
}

/// A lane, by what its clock said when it was listed. The earliest is the greatest.
struct Place(u64, Arc<TenantQueue>);

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Place {}

#[test]
fn a_lane_with_a_busy_past_does_not_wait_for_a_newcomer_to_catch_up() {
    let (mut queue, old, new) =
        (Queue::default(), Arc::<TenantQueue>::default(), Arc::<TenantQueue>::default());
    let task = || async_task::spawn(async {}, drop).0;
    old.charge(Duration::from_secs(60), true);
    queue.push(&old, task(), false);
    queue.pop();
    old.charge(Duration::from_secs(60), false);
    (0..100).for_each(|_| queue.push(&new, task(), true));
    queue.push(&old, task(), false);
    let turns =
        std::iter::from_fn(|| queue.pop()).map(|(_, lane)| lane).take_while(|lane| Arc::ptr_eq(lane, &new));
    assert!(turns.map(|lane| lane.charge(Duration::from_millis(1), true)).count() <= 3);
}
