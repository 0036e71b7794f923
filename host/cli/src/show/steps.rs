//! A plan's steps as a tree.

use std::collections::HashMap;

use indexmap::IndexMap;
use sluicegate_runtime::{ActivityStatus, Report, Size, StepReport, StepStatus};

use super::format;
use super::summary::is_empty_output;
use super::table::{cell, table};

/// Gives a line for each step, indented under its parent.
///
/// If there are more steps than `max_lines`, only the root and as many as fit of those that need
/// attention get a line. A last line counts the others by their status.
pub fn tree(report: &Report, max_lines: Option<usize>) -> String {
    let exceeded_limit = max_lines.filter(|limit| report.steps.len() > *limit);
    let mut depths: HashMap<&String, usize> = HashMap::new();
    let mut hidden_by_status: IndexMap<String, usize> = IndexMap::new();
    let mut rows = Vec::new();
    // A report lists a parent before its children, so the parent's depth is known by then.
    for (name, step) in &report.steps {
        let parent_depth = step.parent.as_ref().and_then(|parent| depths.get(parent));
        let depth = parent_depth.map_or(0, |depth| depth + 1);
        depths.insert(name, depth);

        let is_shown = match exceeded_limit {
            // One line is kept free for the counts.
            Some(limit) if depth > 0 => needs_attention(step) && rows.len() + 1 < limit,
            _ => true,
        };
        if is_shown {
            rows.push(row(name, step, depth));
        } else {
            *hidden_by_status.entry(format::status(step.status)).or_default() += 1;
        }
    }

    let mut text = table("  ", &rows);
    if !hidden_by_status.is_empty() {
        let counts: Vec<String> =
            hidden_by_status.iter().map(|(status, count)| format!("{count} {status}")).collect();
        text += &format!("  and {}\n", counts.join(", "));
    }
    text
}

fn needs_attention(step: &StepReport) -> bool {
    !matches!(step.status, StepStatus::Done | StepStatus::Pending | StepStatus::Skipped)
}

fn row(name: &str, step: &StepReport, depth: usize) -> [String; 5] {
    [
        "  ".repeat(depth) + name,
        format::status(step.status),
        step.elapsed_ms.map(format::duration).unwrap_or_default(),
        if step.attempts > 1 { format!("attempt {}", step.attempts) } else { String::new() },
        remarks(step),
    ]
}

/// What is most worth knowing of a pipeline: how it is getting on, why it failed, or its output.
fn remarks(step: &StepReport) -> String {
    let mut remarks = Vec::new();
    let mut terminated = Vec::new();
    for (name, activity) in &step.activities {
        match activity.status {
            ActivityStatus::Running => {
                remarks.push(format!("{name} {}", Size(activity.bytes_out.max(activity.bytes_in))));
            }
            ActivityStatus::Terminated => terminated.push(name.as_str()),
            ActivityStatus::Done | ActivityStatus::Failed => {}
        }
    }
    // Only a pipeline that ran has a time. The steps above it would repeat its error.
    if let Some(error) = &step.error
        && step.elapsed_ms.is_some()
    {
        remarks.push(match &error.activity {
            Some(activity) => format!("{activity} [{}]", error.code),
            None => format!("[{}]", error.code),
        });
    }
    if !terminated.is_empty() {
        remarks.push(format!("terminated: {}", terminated.join(", ")));
    }
    for blocks in step.outputs.values().filter(|blocks| !is_empty_output(blocks)) {
        remarks.push(cell(blocks.as_json(), 80));
    }
    cell(&remarks.join("; "), 120)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lines(steps: serde_json::Value, max_lines: Option<usize>) -> Vec<String> {
        let mut report = Report::new("id".into());
        report.steps = serde_json::from_str(&steps.to_string()).unwrap();
        console::strip_ansi_codes(&tree(&report, max_lines)).lines().map(String::from).collect()
    }

    #[test]
    fn steps_are_indented_and_only_the_pipeline_shows_its_error() {
        let error = json!({ "kind": "user", "code": "bad-row", "message": "no", "activity": "parse" });
        let steps = json!({
            "top": { "status": "failed", "error": error },
            "count": { "status": "done", "parent": "top", "elapsed_ms": 12.0, "outputs": { "a": [7], "b": [] } },
            "load": {
                "status": "failed", "parent": "top", "elapsed_ms": 20.0, "attempts": 2, "error": error,
                "activities": { "parse": { "status": "failed" }, "write": { "status": "terminated" } },
            },
        });
        assert_eq!(
            lines(steps, None),
            [
                "  top      failed",
                "    count  done    12 ms             [7]",
                "    load   failed  20 ms  attempt 2  parse [bad-row]; terminated: write",
            ]
        );
    }

    #[test]
    fn a_long_plan_shows_what_needs_attention_and_counts_the_rest() {
        let child = |status| json!({ "status": status, "parent": "top" });
        let steps = json!({
            "top": { "status": "running" },
            "a": child("done"), "b": child("done"), "c": child("failed"), "d": child("running"),
        });
        assert_eq!(
            lines(steps.clone(), Some(3)),
            ["  top  running", "    c  failed", "  and 2 done, 1 running"]
        );
        assert_eq!(lines(steps, Some(5)).len(), 5);
    }
}
