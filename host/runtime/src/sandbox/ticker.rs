//! The thread that advances wasmtime's epoch, which is what interrupts running code.
//!
//! It sleeps while no guest is being polled, so an idle process uses no processor time.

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
    /// How many guests are being polled.
    running: AtomicUsize,
    asleep: AtomicBool,
    dropped: AtomicBool,
}

/// Keeps the ticker going until it is dropped.
pub(super) struct TickGuard<'a> {
    shared: &'a Shared,
}

impl Ticker {
    pub(super) fn start(engine: Engine) -> std::io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let for_thread = shared.clone();
        let thread = thread::Builder::new()
            .name("sluicegate-epoch".to_owned())
            .spawn(move || for_thread.tick_until_dropped(&engine))?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    pub(super) fn keep_ticking(&self) -> TickGuard<'_> {
        self.shared.running.fetch_add(1, SeqCst);
        if self.shared.asleep.load(SeqCst) {
            self.thread.unpark();
        }
        TickGuard { shared: &self.shared }
    }
}

impl Shared {
    fn tick_until_dropped(&self, engine: &Engine) {
        let mut idle_ticks = 0;
        while !self.dropped.load(SeqCst) {
            thread::sleep(TICK);
            engine.increment_epoch();
            idle_ticks = if self.running.load(SeqCst) == 0 { idle_ticks + 1 } else { 0 };
            if idle_ticks >= IDLE_TICKS {
                // This writes `asleep` and then reads `running`, and `keep_ticking` does the reverse.
                // At least one sees the other's write, so no guest runs while this sleeps.
                self.asleep.store(true, SeqCst);
                if self.running.load(SeqCst) == 0 {
                    thread::park();
                }
                self.asleep.store(false, SeqCst);
                idle_ticks = 0;
            }
        }
    }
}

impl Drop for TickGuard<'_> {
    fn drop(&mut self) {
        self.shared.running.fetch_sub(1, SeqCst);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.shared.dropped.store(true, SeqCst);
        self.thread.unpark();
    }
}
