//! Waiting for conditions, so that no test depends on the speed of the machine.

use std::time::{Duration, Instant};

use crate::PATIENCE;

/// How long a wait pauses before it looks at its condition again.
pub const POLL: Duration = Duration::from_millis(5);

/// Calls `look` until it gives something. `what` completes the sentence "gave up waiting until".
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(POLL);
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Finds a time limit that is long enough on this machine, for a test of the product's own timers.
///
/// Such a test needs the work to reach some point before the time is up, and to stay there for ever.
/// `attempt` is given a limit in milliseconds. It returns `None` if the time was up before that point,
/// and is then called again with twice as much.
#[track_caller]
pub fn with_enough_time<T>(what: &str, mut attempt: impl FnMut(u64) -> Option<T>) -> T {
    for limit_ms in [500, 1000, 2000, 4000, 8000, 16_000, 32_000] {
        if let Some(found) = attempt(limit_ms) {
            return found;
        }
    }
    panic!("no time limit was long enough to see that {what}");
}

/// Repeats a case that a busy machine can spoil, for which `attempt` returns `None`. The tries are few, so
/// that a fault which shows only now and then still fails the test.
#[track_caller]
pub fn within_a_few_tries<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    const TRIES: usize = 5;
    (0..TRIES).find_map(|_| attempt()).unwrap_or_else(|| panic!("{TRIES} tries did not show that {what}"))
}

/// Pauses for a random time, so that a kill lands at another point of the work in each round.
/// This is no wait: the test must hold however long the pause is.
pub fn jitter(random: &mut fastrand::Rng, longest: Duration) {
    std::thread::sleep(longest.mul_f64(random.f64()));
}
