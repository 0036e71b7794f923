//! The thread that advances wasmtime's epoch, which is what interrupts running code.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

pub(super) const TICK: Duration = Duration::from_millis(1);
/// It goes on ticking for a while, since waking it costs more than a tiny run does.
const IDLE_TICKS: u32 = 50;

pub(super) struct Ticker {
    shared: Arc<Shared>,
    thread: Thread,
}

#[derive(Default)]
struct Shared {
    running: AtomicUsize,
    asleep: AtomicBool,
    dropped: AtomicBool,
}

/// Keeps the ticker going.
pub(super) struct Running<'a>(&'a Shared);

impl Ticker {
    pub(super) fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let thread = thread::Builder::new().name("sluicegate-epoch".to_owned()).spawn(move || {
            let mut idle = 0;
            while !state.dropped.load(SeqCst) {
                thread::sleep(TICK);
                engine.increment_epoch();
                idle = if state.running.load(SeqCst) == 0 { idle + 1 } else { 0 };
                if idle >= IDLE_TICKS {
                    state.asleep.store(true, SeqCst);
                    if state.running.load(SeqCst) == 0 {
                        thread::park();
                    }
                    state.asleep.store(false, SeqCst);
                    idle = 0;
                }
            }
        })?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub(super) fn running(&self) -> Running<'_> {
        self.shared.running.fetch_add(1, SeqCst);
        if self.shared.asleep.load(SeqCst) {
            self.thread.unpark();
        }
        Running(&self.shared)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.dropped.store(true, SeqCst);
        self.thread.unpark();
    }
}
