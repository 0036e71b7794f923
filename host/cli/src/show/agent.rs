//! An agent's status, laid out for a person.

use std::time::Duration;

use jiff::Timestamp;
use sluicegate_engine::{AgentStatus, FailedEntry};
use sluicegate_runtime::{Span, printable};

use super::format;
use super::table::{cell, table};

const CELL_WIDTH: usize = 400;

pub fn entry_counts(status: &AgentStatus) -> String {
    format!(
        "{} delivered so far, {} parked, {} failed",
        status.delivered, status.parked_count, status.failed_count
    )
}

/// Gives a table of facts, and then each entry that could not be delivered.
pub fn render(status: &AgentStatus) -> String {
    let mut text = overview(status);
    if let Some(entry) = &status.blocked {
        text += &failed_entry("Stopped the daemon", entry);
    }
    for entry in &status.parked {
        text += &failed_entry("Parked", entry);
    }
    for entry in &status.failed {
        text += &failed_entry("Failed", entry);
    }
    text
}

fn overview(status: &AgentStatus) -> String {
    let row = |name: &str, value: &str| [name.to_owned(), cell(value, CELL_WIDTH)];
    let mut rows = vec![
        row("agent", &status.name),
        row("feed", &status.feed),
        row("daemon", if status.running { "running" } else { "not running" }),
        row("position", &position(status)),
        row("lag", &lag(status)),
    ];
    if let Some(polled) = status.polled {
        rows.push(row("last poll", &format::local_time(polled)));
    }
    if let Some(error) = &status.feed_error {
        rows.push(row("feed error", &error.to_string()));
    }
    rows.push(row("entries", &entry_counts(status)));
    table("", &rows)
}

fn position(status: &AgentStatus) -> String {
    match (&status.position, status.position_time) {
        (Some(id), Some(time)) => format!("{id}, of {}", format::local_time(time)),
        _ => "at the start".to_owned(),
    }
}

fn lag(status: &AgentStatus) -> String {
    if status.waiting == 0 {
        return "none, as of the last poll".to_owned();
    }
    let age = Span(Duration::from_secs(status.lag_seconds));
    format!("{} waiting, the oldest from {age} ago", status.waiting)
}

fn failed_entry(title: &str, entry: &FailedEntry) -> String {
    let id = cell(&entry.id, CELL_WIDTH);
    let next_attempt = match entry.due {
        // An entry that is overdue is tried as soon as it can be, so a time in the past would mislead.
        Some(due) => format!(", next at {}", format::local_time(due.max(Timestamp::now()))),
        None => String::new(),
    };
    let error = cell(&format!("[{}] {}", entry.error.code, entry.error), CELL_WIDTH);
    let xml = printable(&entry.xml).replace('\n', "\n  ");
    format!("\n{title}: {id} (attempts: {}{next_attempt})\n  {error}\n  {xml}\n", entry.attempts)
}
