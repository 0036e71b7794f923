//! Keeping apart the requests that carry the same idempotency key.
//!
//! The store knows a key only once its run is recorded, and receiving the run's input may take long. A
//! repeat that arrives meanwhile waits here, and then finds the first request's run.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// A lock for each key whose request is under way.
#[derive(Default)]
pub(super) struct KeyLocks {
    locks: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl KeyLocks {
    pub(super) async fn lock(&self, key: &str) -> OwnedMutexGuard<()> {
        self.lock_for(key).lock_owned().await
    }

    pub(super) fn is_in_use(&self, key: &str) -> bool {
        self.locks.lock().get(key).is_some_and(|lock| lock.strong_count() > 0)
    }

    fn lock_for(&self, key: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(key).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(key.to_owned(), Arc::downgrade(&lock));
        lock
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn only_a_request_with_the_same_key_has_to_wait() {
        let locks = KeyLocks::default();
        let first = locks.lock("a").now_or_never().unwrap();
        assert!(locks.is_in_use("a"));
        assert!(locks.lock("a").now_or_never().is_none());
        assert!(locks.lock("b").now_or_never().is_some());
        drop(first);
        assert!(!locks.is_in_use("a"));
    }
}
