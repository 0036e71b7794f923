//! Long work that must not hold up other requests.

/// Runs `work` to its end on this thread, and has tokio move the thread's other tasks elsewhere.
///
/// This is for futures that keep a processor or the disk busy between their awaits. Since the caller
/// does not await it, `work` also cannot be cancelled halfway by a client that disconnects.
pub(crate) fn run_blocking<T>(work: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(work))
}
