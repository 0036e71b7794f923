//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From its creation on, these signals ask for a stop and no longer kill the process.
pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// Waits for a signal.
    pub async fn next(&mut self) {
        self.unless_stopped(std::future::pending::<()>()).await;
    }

    /// Waits for `work`, or gives it up at a signal.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            biased;
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            result = work => Some(result),
        }
    }

    /// Waits for `work`, and calls `stop` at each signal.
    pub async fn stopping<T>(&mut self, work: impl Future<Output = T>, stop: impl Fn()) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            match self.unless_stopped(&mut work).await {
                Some(result) => return result,
                None => stop(),
            }
        }
    }
}
