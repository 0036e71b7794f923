//! Ctrl-C and SIGTERM.
//!
//! A command that runs something must end in good order: it terminates the run, shows the summary and
//! writes the report. So it calls [`Signals::listen`] first, and from then on neither signal kills the
//! process. Both mean the same, a request to stop. Other commands do not listen, and die as usual.
//!
//! A signal has an effect only where the command waits through [`Signals`], so every wait that may be
//! long should do that. A signal that comes between two waits is kept for the next, though several
//! may then count as one.

use std::io;
use std::pin::pin;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        Ok(Self { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? })
    }

    /// Waits for the next signal.
    pub async fn next(&mut self) {
        tokio::select! {
            biased;
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
        }
    }

    /// Waits for `work`. If a signal comes first, this drops `work` and gives `None`.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.next() => None,
            result = work => Some(result),
        }
    }

    /// Waits for `work` to its end, and calls `stop` at each signal meanwhile.
    pub async fn forward_during<T>(&mut self, work: impl Future<Output = T>, stop: impl Fn()) -> T {
        let mut work = pin!(work);
        loop {
            match self.unless_stopped(&mut work).await {
                Some(result) => return result,
                None => stop(),
            }
        }
    }
}
