//! A run's report, laid out for a person: the root cause first, then what merely stopped.

use indexmap::IndexMap;
use sluicegate_runtime::{ActivityReport, Blocks, Report, Size};

use super::table::{cell, duration, status, table};
use super::{failure, steps};

const MOST_STEPS: usize = 60;

pub fn render(report: &Report, verbose: bool) -> String {
    let mut text: String =
        report.error.iter().map(|error| failure::render("error", error, verbose)).collect();
    let root = report.error.as_ref().and_then(|error| error.activity.as_ref());
    for (name, activity) in report.activities.iter().filter(|(name, _)| Some(*name) != root) {
        text.extend(
            activity
                .error
                .iter()
                .map(|error| failure::render("error", &error.clone().in_activity(name), verbose)),
        );
    }
    for error in report.steps.values().filter_map(|step| step.exception_error.as_ref()) {
        text += &failure::render("error", error, verbose);
    }
    if report.activities.is_empty() && report.steps.is_empty() && report.error.is_some() {
        return text;
    }
    let gap = if text.is_empty() { "" } else { "\n" };
    let ending = format!("{} in {}", status(report.status), duration(report.elapsed_ms));
    if report.steps.is_empty() {
        return format!(
            "{text}{gap}{}{}{ending}",
            activities("  ", &report.activities),
            outputs("  ", &report.outputs)
        );
    }
    format!("{text}{gap}{}{ending}", steps::tree(report, if verbose { usize::MAX } else { MOST_STEPS }))
}

pub fn activities(indent: &str, activities: &IndexMap<String, ActivityReport>) -> String {
    if activities.is_empty() {
        return String::new();
    }
    let heading = ["activity", "status", "in", "out", "running", "waiting", "memory"];
    let heading = heading.map(|title| console::style(title).dim().for_stderr().to_string()).to_vec();
    let rows = activities.iter().map(|(name, activity)| {
        let cause = activity.caused_by.as_ref().map(|cause| format!(" by {cause}"));
        let progress =
            activity.progress.filter(|_| activity.status == Default::default()).map(
                |progress| match progress.total {
                    Some(total @ 1..) => {
                        format!(" {:.0}%", progress.done.min(total) as f64 * 100.0 / total as f64)
                    }
                    _ => format!(" ({})", progress.done),
                },
            );
        let flow = |blocks: u64, bytes: u64| match blocks {
            0 => "-".to_owned(),
            1 => format!("1 block, {}", Size(bytes)),
            _ => format!("{blocks} blocks, {}", Size(bytes)),
        };
        vec![
            name.clone(),
            status(activity.status) + &cause.or(progress).unwrap_or_default(),
            flow(activity.blocks_in, activity.bytes_in),
            flow(activity.blocks_out, activity.bytes_out),
            duration(activity.running_ms),
            duration(activity.waiting_ms),
            Size(activity.peak_memory_bytes).to_string(),
        ]
    });
    table(indent, &[heading].into_iter().chain(rows).collect::<Vec<_>>())
}

/// The outputs that hold anything. The report has them in full.
pub fn outputs(indent: &str, outputs: &IndexMap<String, Blocks>) -> String {
    let filled = outputs.iter().filter(|(_, blocks)| blocks.as_json() != "[]");
    filled.map(|(name, blocks)| format!("{indent}{name}: {}\n", cell(blocks.as_json(), 200))).collect()
}
