//! Whether and when a failed pipeline is tried again.

use std::time::Duration;

use sluicegate_workflow::{Code, ErrorKind, Failure, Retry};

const FIRST: Duration = Duration::from_secs(1);
const LONGEST: Duration = Duration::from_secs(300);
/// A guest may ask for a longer wait than the backoff, but not for an endless one.
const LONGEST_ASKED: Duration = Duration::from_secs(24 * 3600);

/// The wait before the next attempt, if there is to be one after so many `failures`.
pub(crate) fn retry_delay(retry: &Retry, failure: &Failure, failures: u32, seed: &str) -> Option<Duration> {
    let may_pass = match failure.kind {
        ErrorKind::Temporary => true,
        ErrorKind::Processing => retry.timeouts && failure.code == Code::Timeout,
        ErrorKind::User => false,
    };
    let (first, longest) = (retry.backoff.map_or(FIRST, |span| span.0), retry.max_backoff.map(|span| span.0));
    let delay =
        || backoff(first, longest.unwrap_or(LONGEST.max(first)), failures, failure.retry_after_ms, seed);
    (may_pass && failures < retry.attempts.get()).then(delay)
}

/// The wait after so many `failures`: it doubles from `first` up to `longest`, with up to a quarter
/// more as jitter, and is never less than was asked for. The same `seed` gives the same jitter.
pub fn backoff(
    first: Duration,
    longest: Duration,
    failures: u32,
    asked_ms: Option<u64>,
    seed: &str,
) -> Duration {
    let doubled = first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(longest);
    let jitter = f64::from(crc32fast::hash(format!("{seed}/{failures}").as_bytes())) / f64::from(u32::MAX);
    doubled.mul_f64(1.0 + jitter / 4.0).max(Duration::from_millis(asked_ms.unwrap_or(0)).min(LONGEST_ASKED))
}
