//! A failure, laid out for a person.

use console::style;
use sluicegate_runtime::{Failure, printable};

/// `heading` is `error` or `warning`.
pub fn render(heading: &str, failure: &Failure, verbose: bool) -> String {
    let clean = |text: &str| printable(text).replace('\n', "\n    ");
    let culprit: Vec<&str> = failure.step.iter().chain(&failure.activity).map(String::as_str).collect();
    let culprit =
        if culprit.is_empty() { String::new() } else { format!(" in {}", clean(&culprit.join("/"))) };
    let title = match heading {
        "error" => {
            style(format!("{} error{culprit} [{}]:", failure.kind, clean(failure.code.as_str()))).red()
        }
        _ => style(format!("{heading}{culprit}:")).yellow(),
    };
    let mut lines = vec![format!("{} {}", title.bold().for_stderr(), clean(&failure.message))];
    if let Some(location) = &failure.location {
        lines.push(format!("  --> {}", clean(&location.to_string())));
        if let Some(text) = &location.text {
            let (number, indent) = (location.line.to_string(), location.column.saturating_sub(1));
            lines.push(format!("  {number} | {}", clean(text)));
            lines.push(format!("  {} | {:indent$}^", " ".repeat(number.len()), ""));
        }
    }
    lines.extend(failure.causes.iter().map(|cause| format!("  caused by: {}", clean(cause))));
    lines.extend(
        failure.hints.iter().map(|hint| format!("  {} {}", style("hint:").cyan().for_stderr(), clean(hint))),
    );
    let frames = failure
        .details
        .iter()
        .filter(|_| verbose)
        .filter_map(|details| details["backtrace"].as_array())
        .flatten();
    lines.extend(frames.filter_map(|frame| frame.as_str()).map(|frame| format!("    at {}", clean(frame))));
    lines.join("\n") + "\n"
}
