//! The quotas that the server itself enforces.
//!
//! A tenant's quotas are enforced in three places. The runtime has memory, activities, run time and
//! storage, through the tenant's `Policy`. The numbers of definitions are checked when one is stored.
//! The rest are here, and are of two kinds:
//!
//! - A *rate*, such as requests a second, is a token bucket.
//! - A number of things at once, such as runs under way, is a set of [`Slots`]. Whatever takes a slot
//!   gets a permit, and dropping the permit frees the slot, so no path can forget to.
//!
//! Every refusal says when to try again. When the operator changes the settings, the tenant gets new
//! [`Limits`]: the rates start afresh, and so does each set of slots whose size has changed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sluicegate_runtime::{Code, Failure};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Settings;

/// How many requests other than calls may be under way, such as uploads and streams of events.
const REQUESTS_UNDER_WAY: u32 = 512;
/// How many of those may be parsing a document, or holding an answer in memory. The rest wait.
const REQUESTS_IN_MEMORY: u32 = 4;

/// How many refusals a second are immediate. Without a delay for the rest, a client that retries at
/// once would have the server spend its processors on saying no.
const IMMEDIATE_REFUSALS: NonZeroU32 = NonZeroU32::new(4000).unwrap();
const REFUSAL_DELAY: Duration = Duration::from_millis(100);

/// Nothing says when a slot will be free, so this is only a guess.
const RETRY_SLOT_AFTER_MS: u64 = 1000;

pub(crate) struct Limits {
    pub(crate) settings: Settings,
    request_rate: DefaultDirectRateLimiter,
    compile_rate: DefaultDirectRateLimiter,
    refusal_rate: DefaultDirectRateLimiter,
    requests: Slots,
    requests_in_memory: Slots,
    /// Calls, and the recorded runs that have had their turn.
    running: Slots,
    /// Recorded runs, whether they are running or waiting.
    queue: Slots,
}

impl Limits {
    pub(super) fn new(settings: Settings) -> Self {
        let quotas = &settings.quotas;
        let concurrent_runs = quotas.concurrent_runs.get();
        Self {
            request_rate: RateLimiter::direct(Quota::per_second(quotas.requests_per_second)),
            compile_rate: RateLimiter::direct(Quota::per_hour(quotas.compiles_per_hour)),
            refusal_rate: RateLimiter::direct(Quota::per_second(IMMEDIATE_REFUSALS)),
            requests: Slots::new(REQUESTS_UNDER_WAY),
            requests_in_memory: Slots::new(REQUESTS_IN_MEMORY),
            running: Slots::new(concurrent_runs),
            queue: Slots::new(concurrent_runs.saturating_add(quotas.queued_runs)),
            settings,
        }
    }

    /// The limits for new settings. What is under way still counts against a quota that is unchanged.
    pub(super) fn changed_to(&self, settings: Settings) -> Self {
        let mut new = Self::new(settings);
        new.requests.carry_over(&self.requests);
        new.requests_in_memory.carry_over(&self.requests_in_memory);
        new.running.carry_over(&self.running);
        new.queue.carry_over(&self.queue);
        new
    }

    pub(crate) fn count_request(&self) -> Result<(), Failure> {
        let quota = self.settings.quotas.requests_per_second;
        count(&self.request_rate, Code::RequestQuota, quota, "requests a second")
    }

    pub(super) fn count_compile(&self) -> Result<(), Failure> {
        let quota = self.settings.quotas.compiles_per_hour;
        count(&self.compile_rate, Code::CompileQuota, quota, "new components an hour")
    }

    /// Counts a 429, and says how long to hold it back, if at all.
    pub(crate) fn count_refusal(&self) -> Option<Duration> {
        if self.refusal_rate.check().is_ok() { None } else { Some(REFUSAL_DELAY) }
    }

    pub(crate) fn take_request_slot(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.requests.take(1, Code::RequestQuota, "requests under way")
    }

    /// Waits for a turn to parse a document, or to hold an answer in memory.
    pub(crate) async fn wait_for_memory_slot(&self) -> OwnedSemaphorePermit {
        self.requests_in_memory.wait().await
    }

    /// A call does not queue, since its client is waiting and may have somewhere else to go.
    pub(crate) fn take_call_slot(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.running.take(1, Code::ConcurrencyQuota, "runs under way")
    }

    pub(super) fn take_queue_slots(&self, count: u32) -> Result<OwnedSemaphorePermit, Failure> {
        self.queue.take(count, Code::QueueQuota, "runs under way or waiting")
    }

    pub(super) async fn wait_for_run_slot(&self) -> OwnedSemaphorePermit {
        self.running.wait().await
    }

    pub(super) fn runs_under_way(&self) -> u32 {
        self.running.taken()
    }
}

struct Slots {
    free: Arc<Semaphore>,
    total: u32,
}

impl Slots {
    fn new(total: u32) -> Self {
        Self { free: Arc::new(Semaphore::new(total as usize)), total }
    }

    fn carry_over(&mut self, old: &Self) {
        if old.total == self.total {
            self.free = old.free.clone();
        }
    }

    fn taken(&self) -> u32 {
        self.total - self.free.available_permits() as u32
    }

    /// Takes slots or refuses at once. Whatever asks for more than there are gets all of them.
    fn take(&self, count: u32, code: Code, what: &str) -> Result<OwnedSemaphorePermit, Failure> {
        self.free.clone().try_acquire_many_owned(count.min(self.total)).map_err(|_| {
            let message = format!("the tenant has as many {what} as it may: {}", self.total);
            refusal(code, message, RETRY_SLOT_AFTER_MS)
        })
    }

    async fn wait(&self) -> OwnedSemaphorePermit {
        self.free.clone().acquire_owned().await.expect("the semaphore is never closed")
    }
}

fn count(rate: &DefaultDirectRateLimiter, code: Code, quota: NonZeroU32, what: &str) -> Result<(), Failure> {
    rate.check().map_err(|not_until| {
        let wait = not_until.wait_time_from(rate.clock().now());
        refusal(code, format!("the tenant may make {quota} {what}"), wait.as_millis() as u64 + 1)
    })
}

fn refusal(code: Code, message: String, retry_after_ms: u64) -> Failure {
    let mut failure = Failure::of(code, message);
    failure.retry_after_ms = Some(retry_after_ms);
    failure
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn settings(quotas: Value) -> Settings {
        serde_json::from_value(json!({ "quotas": quotas })).unwrap()
    }

    #[test]
    fn a_call_is_refused_until_another_gives_its_slot_back() {
        let limits = Limits::new(settings(json!({ "concurrent_runs": 1 })));
        let slot = limits.take_call_slot().unwrap();
        let refusal = limits.take_call_slot().unwrap_err();
        assert_eq!(refusal.code, Code::ConcurrencyQuota);
        assert_eq!(refusal.retry_after_ms, Some(1000));
        drop(slot);
        assert!(limits.take_call_slot().is_ok());
    }

    #[test]
    fn a_run_under_way_still_counts_after_another_quota_changes() {
        let old = Limits::new(settings(json!({ "concurrent_runs": 1 })));
        let _slot = old.take_call_slot().unwrap();
        let new = old.changed_to(settings(json!({ "concurrent_runs": 1, "agents": 2 })));
        assert_eq!(new.runs_under_way(), 1);
        assert!(new.take_call_slot().is_err());
    }

    #[test]
    fn a_plan_that_is_larger_than_the_queue_gets_in_alone() {
        let limits = Limits::new(settings(json!({ "concurrent_runs": 1, "queued_runs": 2 })));
        let _slots = limits.take_queue_slots(50).unwrap();
        assert_eq!(limits.take_queue_slots(1).unwrap_err().code, Code::QueueQuota);
    }

    #[test]
    fn a_rate_says_when_it_has_room_again() {
        let limits = Limits::new(settings(json!({ "compiles_per_hour": 1 })));
        limits.count_compile().unwrap();
        let refusal = limits.count_compile().unwrap_err();
        assert_eq!(refusal.code, Code::CompileQuota);
        assert!((3_000_000..=3_600_001).contains(&refusal.retry_after_ms.unwrap()));
    }
}
