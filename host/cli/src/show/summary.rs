//! A run's report, laid out for a person: the root cause first, then what merely stopped.

use console::style;
use indexmap::IndexMap;
use sluicegate_runtime::{ActivityReport, ActivityStatus, Blocks, Report, Size};

use super::table::{cell, table_with_heading};
use super::{Verbosity, failure, format, steps};

/// How many lines a plan's steps get, without `--verbose`.
const MAX_STEP_LINES: usize = 60;

pub fn render(report: &Report, verbosity: Verbosity) -> String {
    let mut text = errors(report, verbosity);
    let was_refused = report.error.is_some() && report.activities.is_empty() && report.steps.is_empty();
    if was_refused {
        return text;
    }
    if !text.is_empty() {
        text.push('\n');
    }
    if report.steps.is_empty() {
        text += &activities(&report.activities);
        text += &outputs(&report.outputs);
    } else {
        let max_lines = if verbosity.verbose { None } else { Some(MAX_STEP_LINES) };
        text += &steps::tree(report, max_lines);
    }
    text + &format!("{} in {}", format::status(report.status), format::duration(report.elapsed_ms))
}

/// Gives the root cause, the errors of other activities, and those of exception steps.
fn errors(report: &Report, verbosity: Verbosity) -> String {
    let mut text = String::new();
    if let Some(root_cause) = &report.error {
        text += &failure::error(root_cause, verbosity);
    }
    let root_activity = report.error.as_ref().and_then(|error| error.activity.as_ref());
    for (name, activity) in &report.activities {
        if let Some(error) = &activity.error
            && Some(name) != root_activity
        {
            text += &failure::error(&error.clone().in_activity(name), verbosity);
        }
    }
    for step in report.steps.values() {
        if let Some(error) = &step.exception_error {
            text += &failure::error(error, verbosity);
        }
    }
    text
}

/// The table of a pipeline's activities, both while it runs and when it has ended.
pub fn activities(activities: &IndexMap<String, ActivityReport>) -> String {
    if activities.is_empty() {
        return String::new();
    }
    let heading = ["activity", "status", "in", "out", "running", "waiting", "memory"];
    let rows = activities.iter().map(|(name, activity)| {
        [
            name.clone(),
            format::status(activity.status) + &status_detail(activity),
            traffic(activity.blocks_in, Size(activity.bytes_in)),
            traffic(activity.blocks_out, Size(activity.bytes_out)),
            format::duration(activity.running_ms),
            format::duration(activity.waiting_ms),
            Size(activity.peak_memory_bytes).to_string(),
        ]
    });
    table_with_heading("  ", heading.map(|title| style(title).dim().for_stderr()), rows)
}

/// Says what terminated an activity or, while it runs, how far it is.
fn status_detail(activity: &ActivityReport) -> String {
    if let Some(cause) = &activity.caused_by {
        return format!(" by {cause}");
    }
    let (ActivityStatus::Running, Some(progress)) = (activity.status, activity.progress) else {
        return String::new();
    };
    match progress.total {
        Some(total) if total > 0 => {
            format!(" {:.0}%", progress.done.min(total) as f64 * 100.0 / total as f64)
        }
        _ => format!(" ({})", progress.done),
    }
}

fn traffic(blocks: u64, size: Size) -> String {
    match blocks {
        0 => "-".to_owned(),
        1 => format!("1 block, {size}"),
        _ => format!("{blocks} blocks, {size}"),
    }
}

/// Gives the start of each output that holds anything. The JSON report has them in full.
fn outputs(outputs: &IndexMap<String, Blocks>) -> String {
    let mut text = String::new();
    for (name, blocks) in outputs {
        if !is_empty_output(blocks) {
            text += &format!("  {name}: {}\n", cell(blocks.as_json(), 200));
        }
    }
    text
}

/// Whether the summary would show any output of a pipeline's activities.
pub fn has_outputs(report: &Report) -> bool {
    report.outputs.values().any(|blocks| !is_empty_output(blocks))
}

pub(super) fn is_empty_output(blocks: &Blocks) -> bool {
    blocks.as_json() == "[]"
}

#[cfg(test)]
mod tests {
    use console::strip_ansi_codes;
    use serde_json::json;
    use sluicegate_runtime::Failure;

    use super::*;

    #[test]
    fn the_root_cause_comes_first_and_only_once() {
        let root_cause = Failure::user("bad-row", "no such column").in_activity("parse");
        let mut report = Report::refused("id".into(), root_cause.clone());
        let first_line = "user error in parse [bad-row]: no such column";
        assert_eq!(strip_ansi_codes(&render(&report, Verbosity::default())), format!("{first_line}\n"));

        report.activities = serde_json::from_value(json!({
            "read": { "status": "terminated", "caused_by": "parse", "blocks_out": 2, "bytes_out": 1536 },
            "parse": { "status": "failed", "error": root_cause, "blocks_in": 1, "bytes_in": 1024 },
        }))
        .unwrap();
        assert_eq!(
            strip_ansi_codes(&render(&report, Verbosity::default())).lines().collect::<Vec<_>>(),
            [
                first_line,
                "",
                "  activity  status               in              out                running  waiting  memory",
                "  read      terminated by parse  -               2 blocks, 1.5 KiB  0.0 ms   0.0 ms   0 B",
                "  parse     failed               1 block, 1 KiB  -                  0.0 ms   0.0 ms   0 B",
                "failed in 0.0 ms",
            ]
        );
    }

    #[test]
    fn progress_is_shown_while_running_and_never_passes_the_whole() {
        let detail = |activity| status_detail(&serde_json::from_value(activity).unwrap());
        assert_eq!(detail(json!({ "progress": { "done": 1, "total": 4 } })), " 25%");
        assert_eq!(detail(json!({ "progress": { "done": 9, "total": 4 } })), " 100%");
        assert_eq!(detail(json!({ "progress": { "done": 9, "total": 0 } })), " (9)");
        assert_eq!(detail(json!({ "status": "done", "progress": { "done": 1, "total": 4 } })), "");
    }
}
