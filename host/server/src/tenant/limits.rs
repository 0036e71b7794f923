//! The quotas that the server itself enforces. The runtime enforces memory, run time and storage.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use governor::clock::Clock;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use sluicegate_runtime::{Code, Failure};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Settings;

/// How many requests other than calls may be under way, such as uploads and streams of events.
const OPEN_REQUESTS: u32 = 512;
/// How many of those may be parsing a document, or holding an answer in memory. The rest wait.
const BUSY_REQUESTS: u32 = 4;

/// How many refusals a second are immediate, and how long the rest take. Without that wait, a client
/// that retries at once would have the server spend its processors on saying no.
const QUICK_REFUSALS: NonZeroU32 = NonZeroU32::new(4000).unwrap();
const SLOW_REFUSAL: Duration = Duration::from_millis(100);

pub(crate) struct Limits {
    refusals: DefaultDirectRateLimiter,
    pub(crate) settings: Settings,
    requests: DefaultDirectRateLimiter,
    compiles: DefaultDirectRateLimiter,
    open: Places,
    busy: Places,
    pub(super) running: Places,
    /// Recorded runs, whether they are running or waiting.
    pub(super) accepted: Places,
}

#[derive(Clone)]
pub(super) struct Places {
    pub(super) free: Arc<Semaphore>,
    pub(super) total: u32,
}

impl Places {
    /// Those that were there before, if there are as many, so that what holds one still counts.
    fn new(total: u32, before: Option<&Self>) -> Self {
        let fresh = || Self { free: Arc::new(Semaphore::new(total as usize)), total };
        before.filter(|before| before.total == total).map_or_else(fresh, Self::clone)
    }

    pub(super) fn taken(&self) -> u32 {
        self.total - self.free.available_permits() as u32
    }

    fn take(&self, count: u32, code: Code, what: &str) -> Result<OwnedSemaphorePermit, Failure> {
        let taken = self.free.clone().try_acquire_many_owned(count.min(self.total));
        taken
            .map_err(|_| over(code, format!("the tenant has as many {what} as it may: {}", self.total), 1000))
    }
}

fn over(code: Code, message: String, retry_after_ms: u64) -> Failure {
    let mut failure = Failure::of(code, message);
    failure.retry_after_ms = Some(retry_after_ms);
    failure
}

fn pass(limiter: &DefaultDirectRateLimiter, code: Code, most: NonZeroU32, what: &str) -> Result<(), Failure> {
    limiter.check().map_err(|until| {
        let wait = until.wait_time_from(limiter.clock().now());
        over(code, format!("the tenant may make {most} {what}"), wait.as_millis() as u64 + 1)
    })
}

impl Limits {
    pub(super) fn new(settings: Settings, before: Option<&Self>) -> Self {
        let quotas = &settings.quotas;
        let running = quotas.concurrent_runs.get();
        Self {
            refusals: RateLimiter::direct(Quota::per_second(QUICK_REFUSALS)),
            requests: RateLimiter::direct(Quota::per_second(quotas.requests_per_second)),
            compiles: RateLimiter::direct(Quota::per_hour(quotas.compiles_per_hour)),
            busy: Places::new(BUSY_REQUESTS, before.map(|before| &before.busy)),
            open: Places::new(OPEN_REQUESTS, before.map(|before| &before.open)),
            running: Places::new(running, before.map(|before| &before.running)),
            accepted: Places::new(
                running.saturating_add(quotas.queued_runs),
                before.map(|before| &before.accepted),
            ),
            settings,
        }
    }

    pub(crate) fn request(&self) -> Result<(), Failure> {
        pass(
            &self.requests,
            Code::RequestQuota,
            self.settings.quotas.requests_per_second,
            "requests a second",
        )
    }

    /// How long to hold back a 429, if at all.
    pub(crate) fn refusal_delay(&self) -> Option<Duration> {
        self.refusals.check().err().map(|_| SLOW_REFUSAL)
    }

    pub(super) fn compile(&self) -> Result<(), Failure> {
        pass(
            &self.compiles,
            Code::CompileQuota,
            self.settings.quotas.compiles_per_hour,
            "new components an hour",
        )
    }

    pub(crate) fn open(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.open.take(1, Code::RequestQuota, "requests under way")
    }

    pub(crate) async fn busy(&self) -> Option<OwnedSemaphorePermit> {
        self.busy.free.clone().acquire_owned().await.ok()
    }

    /// A call does not queue: its client is waiting, and can do that better elsewhere.
    pub(crate) fn call(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.running.take(1, Code::ConcurrencyQuota, "runs under way")
    }

    pub(super) fn accept(&self, weight: u32) -> Result<OwnedSemaphorePermit, Failure> {
        self.accepted.take(weight, Code::QueueQuota, "runs under way or waiting")
    }
}
