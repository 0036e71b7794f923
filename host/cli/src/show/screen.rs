//! Standard error: log lines, a live picture on a terminal, and closing words.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use sluicegate_runtime::{Code, Failure, Level, LogLine, Report, RunStatus, printable};

use super::{failure, summary};
use crate::exit::Exit;

const REDRAW: Duration = Duration::from_millis(125);

#[derive(Clone)]
pub struct Screen(Arc<Shared>);

struct Shared {
    quiet: bool,
    verbose: bool,
    /// Whether a live picture may be drawn.
    live: AtomicBool,
    picture: Mutex<Option<ProgressBar>>,
}

impl Screen {
    pub fn new(quiet: bool, verbose: bool) -> Self {
        let live = AtomicBool::new(!quiet && std::io::stderr().is_terminal());
        Self(Arc::new(Shared { quiet, verbose, live, picture: Mutex::default() }))
    }

    pub fn is_verbose(&self) -> bool {
        self.0.verbose
    }

    /// Prints text above the live picture.
    pub fn say(&self, text: &str) {
        // There is nowhere to report that standard error is closed.
        let print = || drop(writeln!(std::io::stderr(), "{}", text.trim_end()));
        self.picture(|picture| picture.as_ref().map_or_else(print, |picture| picture.suspend(print)));
    }

    /// As `say`, unless asked to be quiet.
    pub fn note(&self, text: &str) {
        if !self.0.quiet {
            self.say(text);
        }
    }

    pub fn log(&self, line: &LogLine) {
        let least = if self.0.verbose {
            Level::Debug
        } else if self.0.quiet {
            Level::Warn
        } else {
            Level::Info
        };
        if line.level >= least {
            self.say(&log_line(line));
        }
    }

    pub fn failure(&self, failure: &Failure) -> Exit {
        self.say(&failure::render("error", failure, self.0.verbose));
        failure.kind.into()
    }

    /// Closes a run. One that did not succeed is shown even when asked to be quiet.
    pub fn summary(&self, report: &Report) {
        self.clear();
        let text = summary::render(report, self.0.verbose);
        if report.status == RunStatus::Done { self.note(&text) } else { self.say(&text) }
    }

    pub fn warning(&self, failure: &Failure) {
        self.say(&failure::render("warning", failure, false));
    }

    pub fn error(&self, error: &anyhow::Error) -> Exit {
        self.clear();
        self.failure(
            &error.downcast_ref().cloned().unwrap_or_else(|| Failure::of(Code::Error, format!("{error:#}"))),
        )
    }

    /// Shows that something slow is under way, until `clear`.
    pub fn busy(&self, what: &str) {
        self.draw("{spinner} {msg} ({elapsed})", &printable(what));
        self.picture(|picture| picture.iter().for_each(|picture| picture.enable_steady_tick(REDRAW)));
    }

    /// Redraws what `picture` gives, for as long as this is polled.
    pub async fn animate<T>(&self, mut picture: impl FnMut(usize) -> Option<String>) -> T {
        while self.0.live.load(Relaxed) {
            tokio::time::sleep(REDRAW).await;
            let (rows, columns) = Term::stderr().size();
            let rows = usize::from(rows).saturating_sub(2);
            let Some(text) = picture(rows) else { continue };
            let lines = text.lines().take(rows).map(|line| truncate_str(line, usize::from(columns) - 1, "…"));
            self.draw("{msg}", &lines.collect::<Vec<_>>().join("\n"));
        }
        std::future::pending().await
    }

    pub fn clear(&self) {
        self.picture(|picture| picture.take().iter().for_each(ProgressBar::finish_and_clear));
    }

    /// Stops drawing, because the run's own input or output is using the terminal.
    pub fn give_way(&self) {
        self.0.live.store(false, Relaxed);
        self.clear();
    }

    fn draw(&self, template: &str, message: &str) {
        if self.0.live.load(Relaxed) {
            let style =
                ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
            self.picture(|picture| {
                let picture = picture.get_or_insert_with(ProgressBar::new_spinner);
                picture.set_style(style);
                picture.set_message(message.to_owned());
            });
        }
    }

    fn picture(&self, action: impl FnOnce(&mut Option<ProgressBar>)) {
        action(&mut self.0.picture.lock().unwrap_or_else(|poisoned| poisoned.into_inner()));
    }
}

/// Every line of the message is marked with its activity, so that none can pass for ours.
pub fn log_line(line: &LogLine) -> String {
    let level = match line.level {
        Level::Debug => style("debug: ").dim(),
        Level::Info => style(""),
        Level::Warn => style("warning: ").yellow(),
        Level::Error => style("error: ").red(),
    };
    let prefix =
        format!("{} {}", style(format!("[{}]", line.activity)).dim().for_stderr(), level.for_stderr());
    line.message.split('\n').map(|text| format!("{prefix}{text}\n")).collect()
}
