//! Standard error: messages, log lines, and the live view.
//!
//! Commands write to standard error through one [`Screen`], which guests' threads share for their logs.
//! It decides what `--quiet` and `--verbose` let through.
//!
//! On a terminal, the last lines of the screen can be a live view that is redrawn in place: a spinner
//! while something slow is under way, or the state of a run. A message never mixes with it, because the
//! view is taken away, the message is printed, and the view is drawn again below, all under one lock.
//! The view is erased before the summary or a final error, so it leaves nothing behind.
//!
//! There is no live view with `--quiet`, or if standard error is not a terminal. It is also turned off
//! for good once the run's own input or output uses the terminal, since redrawing would erase that.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use console::{Term, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use sluicegate_runtime::{Failure, Level, LogLine, Report, RunStatus, printable};

use super::{failure, format, summary};

const REDRAW_INTERVAL: Duration = Duration::from_millis(125);

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Verbosity {
    /// Show only warnings and failures.
    #[arg(short, long, global = true, help_heading = "Output")]
    pub quiet: bool,
    /// Show debug logs and backtraces too.
    #[arg(short, long, global = true, help_heading = "Output", conflicts_with = "quiet")]
    pub verbose: bool,
}

/// A handle on standard error. Its clones share one live view.
#[derive(Clone)]
pub struct Screen {
    verbosity: Verbosity,
    live_view: Arc<LiveView>,
}

struct LiveView {
    is_enabled: AtomicBool,
    /// What is drawn at the moment, if anything is.
    bar: Mutex<Option<ProgressBar>>,
}

impl Screen {
    pub fn new(verbosity: Verbosity) -> Self {
        let is_enabled = AtomicBool::new(!verbosity.quiet && std::io::stderr().is_terminal());
        Self { verbosity, live_view: Arc::new(LiveView { is_enabled, bar: Mutex::default() }) }
    }

    pub fn verbosity(&self) -> Verbosity {
        self.verbosity
    }

    /// Prints a message, even with `--quiet`.
    pub fn say(&self, text: &str) {
        let print = || {
            // There is nowhere to report that standard error is closed.
            let _ = writeln!(std::io::stderr(), "{}", text.trim_end());
        };
        match &*self.lock_bar() {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Prints a message, except with `--quiet`.
    pub fn note(&self, text: &str) {
        if !self.verbosity.quiet {
            self.say(text);
        }
    }

    pub fn log(&self, line: &LogLine) {
        let lowest_level = match self.verbosity {
            Verbosity { verbose: true, .. } => Level::Debug,
            Verbosity { quiet: true, .. } => Level::Warn,
            _ => Level::Info,
        };
        if line.level >= lowest_level {
            self.say(&format::log_line(line));
        }
    }

    pub fn error(&self, failure: &Failure) {
        self.say(&failure::error(failure, self.verbosity));
    }

    pub fn warning(&self, failure: &Failure) {
        self.say(&failure::warning(failure));
    }

    /// Replaces the live view with a run's summary. With `--quiet`, a run that succeeded has none.
    pub fn summary(&self, report: &Report) {
        self.clear();
        let text = summary::render(report, self.verbosity);
        if report.status == RunStatus::Done {
            self.note(&text);
        } else {
            self.say(&text);
        }
    }

    /// Shows that something slow is under way, until [`clear`](Self::clear).
    pub fn spinner(&self, message: &str) {
        self.draw("{spinner} {msg} ({elapsed})", &printable(message));
        if let Some(bar) = &*self.lock_bar() {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        }
    }

    /// Keeps the live view up to date for as long as this is polled. It never ends, so it is meant to be
    /// raced with the work that it shows.
    ///
    /// `render` is told how many lines there is room for, and gives `None` while it has nothing to show.
    pub async fn animate<T>(&self, mut render: impl FnMut(usize) -> Option<String>) -> T {
        while self.has_live_view() {
            tokio::time::sleep(REDRAW_INTERVAL).await;
            // A view that scrolled or wrapped could not be erased, so it stays clear of the edges.
            let (rows, columns) = Term::stderr().size();
            let height = usize::from(rows).saturating_sub(2);
            let Some(text) = render(height) else { continue };
            let width = usize::from(columns) - 1;
            let lines: Vec<_> =
                text.lines().take(height).map(|line| truncate_str(line, width, "…")).collect();
            self.draw("{msg}", &lines.join("\n"));
        }
        std::future::pending().await
    }

    /// Erases the live view. It may be drawn again.
    pub fn clear(&self) {
        if let Some(bar) = self.lock_bar().take() {
            bar.finish_and_clear();
        }
    }

    /// Erases the live view for good, because the run's own input or output is using the terminal.
    pub fn disable_live_view(&self) {
        self.live_view.is_enabled.store(false, Ordering::Relaxed);
        self.clear();
    }

    fn has_live_view(&self) -> bool {
        self.live_view.is_enabled.load(Ordering::Relaxed)
    }

    fn draw(&self, template: &str, message: &str) {
        if !self.has_live_view() {
            return;
        }
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
        let mut bar = self.lock_bar();
        let bar = bar.get_or_insert_with(ProgressBar::new_spinner);
        bar.set_style(style);
        bar.set_message(message.to_owned());
    }

    fn lock_bar(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.live_view.bar.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
