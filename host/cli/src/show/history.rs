//! Lists of recorded runs, and one run's earlier tries and logs.

use jiff::Timestamp;
use sluicegate_engine::{History, RunAttempt, RunSummary, StoredLine};
use sluicegate_runtime::{Failure, LogLine, Report, RunStatus};

use super::log_line;
use super::table::{cell, duration, status, table};

pub fn time(time: Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn cause(error: Option<&Failure>) -> String {
    let step = |error: &Failure| error.step.as_ref().map(|step| format!("{step}: ")).unwrap_or_default();
    error
        .map(|error| cell(&format!("{}[{}] {}", step(error), error.code, error.message), 100))
        .unwrap_or_default()
}

fn row(run: &RunAttempt) -> [String; 4] {
    [
        status(run.status),
        time(run.started),
        run.elapsed_ms().map(duration).unwrap_or_default(),
        cause(run.error.as_ref()),
    ]
}

pub fn list(runs: &[RunSummary]) -> String {
    let heading = ["id", "workflow", "status", "started", "took", "error"].map(str::to_owned).to_vec();
    let rows = runs
        .iter()
        .map(|run| [run.id.clone(), cell(&run.workflow, 40)].into_iter().chain(row(&run.latest)).collect());
    table("", &[heading].into_iter().chain(rows).collect::<Vec<_>>())
}

pub fn title(report: &Report, workflow: &str) -> String {
    format!("Run {} of {}\n", report.id, cell(workflow, 200))
}

pub fn detail(history: &History, logs: &[StoredLine]) -> String {
    let tries: Vec<_> = history
        .tries
        .iter()
        .zip(1..)
        .map(|(run, number)| [number.to_string()].into_iter().chain(row(run)).collect())
        .collect();
    let unsuccessful =
        history.attempts.iter().filter(|attempt| attempt.report.status != RunStatus::Done).map(|attempt| {
            let (step, report) = (format!("{} #{}", attempt.step, attempt.number), &attempt.report);
            vec![step, status(report.status), time(attempt.ended), cause(report.error.as_ref())]
        });
    let logs = logs.iter().flat_map(|stored| {
        let activity = format!("{}/{} #{}", stored.step, stored.line.activity, stored.attempt);
        let text = log_line(&LogLine { activity, ..stored.line.clone() });
        text.lines().map(|line| format!("  {} {line}\n", time(stored.time))).collect::<Vec<_>>()
    });
    let sections = [
        ("Tries", table("  ", &tries)),
        ("Attempts that did not succeed", table("  ", &unsuccessful.collect::<Vec<_>>())),
        ("Logs", logs.collect()),
    ];
    sections
        .iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| format!("\n{title}\n{text}"))
        .collect()
}
