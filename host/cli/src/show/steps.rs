//! A plan's steps as a tree.

use std::collections::HashMap;

use sluicegate_runtime::{ActivityStatus, Report, Size, StepReport, StepStatus};

use super::table::{cell, duration, status, table};

/// Where there are more than `most` steps, those that need no attention are only counted.
pub fn tree(report: &Report, most: usize) -> String {
    let is_calm = |step: &StepReport| {
        matches!(step.status, StepStatus::Done | StepStatus::Pending | StepStatus::Skipped)
    };
    let (mut depths, mut rows, mut hidden) =
        (HashMap::new(), Vec::new(), indexmap::IndexMap::<String, usize>::new());
    for (name, step) in &report.steps {
        let depth = step.parent.as_ref().and_then(|parent| depths.get(parent)).map_or(0, |depth| depth + 1);
        depths.insert(name, depth);
        if report.steps.len() > most && depth > 0 && (is_calm(step) || rows.len() + 1 >= most) {
            *hidden.entry(status(step.status)).or_default() += 1;
            continue;
        }
        let attempts = if step.attempts > 1 { format!("attempt {}", step.attempts) } else { String::new() };
        let name = "  ".repeat(depth) + name;
        rows.push(vec![
            name,
            status(step.status),
            step.elapsed_ms.map(duration).unwrap_or_default(),
            attempts,
            remark(step),
        ]);
    }
    let counts: Vec<String> = hidden.iter().map(|(status, count)| format!("{count} {status}")).collect();
    table("  ", &rows)
        + &if counts.is_empty() { String::new() } else { format!("  and {}\n", counts.join(", ")) }
}

/// What is most worth knowing of a pipeline: how it is getting on, why it failed, or its output.
fn remark(step: &StepReport) -> String {
    let named = |wanted| step.activities.iter().filter(move |(_, activity)| activity.status == wanted);
    let flows = named(ActivityStatus::Running)
        .map(|(name, activity)| format!("{name} {}", Size(activity.bytes_out.max(activity.bytes_in))));
    let error = step.error.iter().filter(|_| step.elapsed_ms.is_some()).map(|error| {
        format!(
            "{}[{}]",
            error.activity.as_ref().map(|name| format!("{name} ")).unwrap_or_default(),
            error.code
        )
    });
    let stopped: Vec<&str> = named(ActivityStatus::Terminated).map(|(name, _)| name.as_str()).collect();
    let stopped = (!stopped.is_empty()).then(|| format!("terminated: {}", stopped.join(", ")));
    let outputs = step
        .outputs
        .values()
        .filter(|blocks| blocks.as_json() != "[]")
        .map(|blocks| cell(blocks.as_json(), 80));
    cell(&flows.chain(error).chain(stopped).chain(outputs).collect::<Vec<_>>().join("; "), 120)
}
