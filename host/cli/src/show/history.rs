//! Lists of recorded runs, and one run's earlier tries and logs.

use sluicegate_engine::{Attempt, History, RunAttempt, RunSummary, StoredLine};
use sluicegate_runtime::{Failure, LogLine, Report, RunStatus};

use super::format;
use super::table::{cell, table, table_with_heading};

pub fn list(runs: &[RunSummary]) -> String {
    let rows = runs.iter().map(|run| {
        let [status, started, took, error] = try_cells(&run.latest);
        [run.id.clone(), cell(&run.workflow, 40), status, started, took, error]
    });
    table_with_heading("", ["id", "workflow", "status", "started", "took", "error"], rows)
}

pub fn title(report: &Report, workflow: &str) -> String {
    format!("Run {} of {}\n", report.id, cell(workflow, 200))
}

/// Gives the sections that follow a run's summary. One that would be empty is left out.
pub fn sections(history: &History, logs: &[StoredLine]) -> String {
    let sections = [
        ("Tries", tries(&history.tries)),
        ("Attempts that did not succeed", unsuccessful_attempts(&history.attempts)),
        ("Logs", log_lines(logs)),
    ];
    let mut text = String::new();
    for (title, body) in sections {
        if !body.is_empty() {
            text += &format!("\n{title}\n{body}");
        }
    }
    text
}

fn tries(tries: &[RunAttempt]) -> String {
    let mut rows = Vec::new();
    for (index, run) in tries.iter().enumerate() {
        let [status, started, took, error] = try_cells(run);
        rows.push([(index + 1).to_string(), status, started, took, error]);
    }
    table("  ", &rows)
}

/// A try is the start of a run, or one of its restarts.
fn try_cells(run: &RunAttempt) -> [String; 4] {
    [
        format::status(run.status),
        format::local_time(run.started),
        run.elapsed_ms().map(format::duration).unwrap_or_default(),
        error_cell(run.error.as_ref()),
    ]
}

fn unsuccessful_attempts(attempts: &[Attempt]) -> String {
    let mut rows = Vec::new();
    for attempt in attempts.iter().filter(|attempt| attempt.report.status != RunStatus::Done) {
        rows.push([
            format!("{} #{}", attempt.step, attempt.number),
            format::status(attempt.report.status),
            format::local_time(attempt.ended),
            error_cell(attempt.report.error.as_ref()),
        ]);
    }
    table("  ", &rows)
}

fn error_cell(error: Option<&Failure>) -> String {
    let Some(error) = error else { return String::new() };
    let step = error.step.as_ref().map(|step| format!("{step}: ")).unwrap_or_default();
    cell(&format!("{step}[{}] {}", error.code, error.message), 100)
}

fn log_lines(logs: &[StoredLine]) -> String {
    let mut text = String::new();
    for stored in logs {
        let time = format::local_time(stored.time);
        let activity = format!("{}/{} #{}", stored.step, stored.line.activity, stored.attempt);
        for line in format::log_line(&LogLine { activity, ..stored.line.clone() }).lines() {
            text += &format!("  {time} {line}\n");
        }
    }
    text
}
