//! An agent's status, laid out for a person.

use std::time::Duration;

use sluicegate_engine::{AgentStatus, FailedEntry};
use sluicegate_runtime::{Span, printable};

use super::history::time;
use super::table::{cell, table};

const WIDTH: usize = 400;

pub fn tally(status: &AgentStatus) -> String {
    format!(
        "{} delivered so far, {} parked, {} failed",
        status.delivered, status.parked_count, status.failed_count
    )
}

pub fn render(status: &AgentStatus) -> String {
    let position =
        status.position.as_ref().zip(status.position_time).map(|(id, at)| format!("{id}, of {}", time(at)));
    let lag = format!(
        "{} waiting, the oldest from {} ago",
        status.waiting,
        Span(Duration::from_secs(status.lag_seconds))
    );
    let facts = [
        ("agent", Some(status.name.clone())),
        ("feed", Some(status.feed.clone())),
        ("daemon", Some(if status.running { "running" } else { "not running" }.to_owned())),
        ("position", position.or_else(|| Some("at the start".to_owned()))),
        ("lag", Some(if status.waiting == 0 { "none, as of the last poll".to_owned() } else { lag })),
        ("last poll", status.polled.map(time)),
        ("feed error", status.feed_error.as_ref().map(ToString::to_string)),
        ("entries", Some(tally(status))),
    ];
    let rows: Vec<_> = facts
        .into_iter()
        .filter_map(|(name, fact)| Some(vec![name.to_owned(), cell(&fact?, WIDTH)]))
        .collect();
    let lists = [
        ("Stopped the daemon", status.blocked.as_slice()),
        ("Parked", &status.parked),
        ("Failed", &status.failed),
    ];
    let entries = lists
        .into_iter()
        .flat_map(|(title, entries)| entries.iter().map(move |entry| self::entry(title, entry)));
    table("", &rows) + &entries.collect::<String>()
}

fn entry(title: &str, entry: &FailedEntry) -> String {
    let due = entry
        .due
        .map(|due| format!(", next at {}", time(due.max(jiff::Timestamp::now()))))
        .unwrap_or_default();
    let error = cell(&format!("[{}] {}", entry.error.code, entry.error), WIDTH);
    let xml = printable(&entry.xml).replace('\n', "\n  ");
    format!("\n{title}: {} (attempts: {}{due})\n  {error}\n  {xml}\n", cell(&entry.id, WIDTH), entry.attempts)
}
