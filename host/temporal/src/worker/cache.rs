//! A cache that loads each value once, however many ask for it at the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;
use sluicegate_runtime::Failure;
use tokio::sync::OnceCell;

type Entry<V> = Arc<OnceCell<Arc<V>>>;

pub(super) struct Cache<K, V> {
    /// When a new key finds this many entries, those that are not being loaded are dropped.
    capacity: usize,
    entries: Mutex<HashMap<K, Entry<V>>>,
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, entries: Mutex::default() }
    }

    /// The value for a key, from `load` if there is none. A failure is not kept.
    pub(super) async fn get_or_load(
        &self,
        key: K,
        load: impl Future<Output = Result<V, Failure>>,
    ) -> Result<Arc<V>, Failure> {
        let entry = self.entry(key);
        let value = entry.get_or_try_init(|| async { load.await.map(Arc::new) }).await?;
        Ok(value.clone())
    }

    fn entry(&self, key: K) -> Entry<V> {
        let mut entries = self.entries.lock();
        if entries.len() >= self.capacity && !entries.contains_key(&key) {
            entries.retain(|_, entry| is_in_use(entry));
        }
        entries.entry(key).or_default().clone()
    }
}

/// Whether a caller is asking for the entry right now, and its value is not yet loaded or is held elsewhere.
fn is_in_use<V>(entry: &Entry<V>) -> bool {
    let is_asked_for = Arc::strong_count(entry) > 1;
    is_asked_for && entry.get().is_none_or(|value| Arc::strong_count(value) > 1)
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Code;

    use super::*;

    async fn get(cache: &Cache<u32, &'static str>, key: u32, value: &'static str) -> &'static str {
        *cache.get_or_load(key, async { Ok(value) }).await.unwrap()
    }

    #[tokio::test]
    async fn a_value_is_kept_and_a_failure_is_not() {
        let cache = Cache::new(2);
        let failing = async { Err(Failure::of(Code::StoreUnavailable, "the store is away")) };
        assert!(cache.get_or_load(1, failing).await.is_err());
        assert_eq!(get(&cache, 1, "first").await, "first");
        assert_eq!(get(&cache, 1, "second").await, "first");
    }

    #[tokio::test]
    async fn a_full_cache_drops_idle_values_and_keeps_one_that_is_being_loaded() {
        let cache = Cache::new(2);
        get(&cache, 1, "idle").await;
        let (finish, finished) = tokio::sync::oneshot::channel();
        let mut loading = Box::pin(cache.get_or_load(2, async { Ok(finished.await.unwrap()) }));
        assert!(futures::poll!(&mut loading).is_pending());

        get(&cache, 3, "one too many").await;
        finish.send("slow").unwrap();
        let (first, second) = tokio::join!(get(&cache, 2, "loaded twice"), loading);
        assert_eq!([first, *second.unwrap()], ["slow", "slow"]);
        assert_eq!(get(&cache, 1, "loaded again").await, "loaded again");
    }
}
