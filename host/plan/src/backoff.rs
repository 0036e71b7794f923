//! Whether and when a failed pipeline is tried again.
//!
//! The jitter is a hash and not a random number, so that a replay computes the same delay.

use std::time::Duration;

use sluicegate_workflow::{Code, ErrorKind, Failure, Retry, Span};

const DEFAULT_BACKOFF: Duration = Duration::from_secs(1);
const DEFAULT_MAX_BACKOFF: Duration = Duration::from_secs(300);
/// A guest may ask for a longer wait than the backoff, but not for an endless one.
const LONGEST_ASKED: Duration = Duration::from_secs(24 * 3600);

/// The wait before the next attempt, if there is to be one after so many `failures`.
pub(crate) fn retry_delay(retry: &Retry, failure: &Failure, failures: u32, seed: &str) -> Option<Duration> {
    let is_retryable = match failure.kind {
        ErrorKind::Temporary => true,
        ErrorKind::Processing => retry.timeouts && failure.code == Code::Timeout,
        ErrorKind::User => false,
    };
    if !is_retryable || failures >= retry.attempts.get() {
        return None;
    }
    let Span(first) = retry.backoff.unwrap_or(Span(DEFAULT_BACKOFF));
    let Span(longest) = retry.max_backoff.unwrap_or(Span(DEFAULT_MAX_BACKOFF.max(first)));
    Some(backoff(first, longest, failures, failure.retry_after_ms, seed))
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
    let factor = 2_u32.saturating_pow(failures.saturating_sub(1));
    let doubled = first.saturating_mul(factor).min(longest);

    let hash = crc32fast::hash(format!("{seed}/{failures}").as_bytes());
    let jitter = f64::from(hash) / f64::from(u32::MAX);
    let with_jitter = doubled.mul_f64(1.0 + jitter / 4.0);

    let asked = Duration::from_millis(asked_ms.unwrap_or(0)).min(LONGEST_ASKED);
    with_jitter.max(asked)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_delay_doubles_up_to_its_limit_and_yields_to_a_longer_one_that_is_asked_for() {
        let seconds = |failures, asked_ms| {
            backoff(Duration::from_secs(1), Duration::from_secs(10), failures, asked_ms, "seed").as_secs_f64()
        };
        for (failures, least) in [(1, 1.0), (2, 2.0), (4, 8.0), (5, 10.0), (u32::MAX, 10.0)] {
            assert!((least..=least * 1.25).contains(&seconds(failures, None)), "{failures}");
        }
        assert_eq!(seconds(1, Some(60_000)), 60.0);
        assert_eq!(seconds(1, Some(u64::MAX)), LONGEST_ASKED.as_secs_f64());
    }

    #[test]
    fn only_temporary_errors_are_retried_and_timeouts_if_that_is_asked() {
        let is_retried = |failure: Failure, timeouts: bool| {
            let retry = serde_json::from_value(json!({ "attempts": 2, "timeouts": timeouts })).unwrap();
            retry_delay(&retry, &failure, 1, "seed").is_some()
        };
        assert!(is_retried(Failure::temporary("busy", ""), false));
        assert!(is_retried(Failure::of(Code::Timeout, ""), true));
        assert!(!is_retried(Failure::of(Code::Timeout, ""), false));
        assert!(!is_retried(Failure::processing("broken", ""), true));
        assert!(!is_retried(Failure::user("timeout", ""), true));
    }
}
