//! A failure, laid out for a person.
//!
//! A guest can choose every word of its failure. So each part is made printable, and its later lines
//! are indented: nothing in it can move the cursor, or pass for a line of the program's own.

use console::{StyledObject, style};
use sluicegate_runtime::{Failure, printable};
use sluicegate_workflow::Location;

use super::Verbosity;

/// The guest's backtrace is included only with `--verbose`.
pub fn error(failure: &Failure, verbosity: Verbosity) -> String {
    let title = format!("{} error{} [{}]:", failure.kind, origin(failure), safe(failure.code.as_str()));
    let mut text = render(style(title).red(), failure);
    if verbosity.verbose {
        text += &backtrace(failure);
    }
    text
}

pub fn warning(failure: &Failure) -> String {
    render(style(format!("warning{}:", origin(failure))).yellow(), failure)
}

fn render(title: StyledObject<String>, failure: &Failure) -> String {
    let mut text = format!("{} {}\n", title.bold().for_stderr(), safe(&failure.message));
    if let Some(location) = &failure.location {
        text += &excerpt(location);
    }
    for cause in &failure.causes {
        text += &format!("  caused by: {}\n", safe(cause));
    }
    for hint in &failure.hints {
        text += &format!("  {} {}\n", style("hint:").cyan().for_stderr(), safe(hint));
    }
    text
}

/// Gives ` in STEP/ACTIVITY`, or as much of that as is known.
fn origin(failure: &Failure) -> String {
    match (&failure.step, &failure.activity) {
        (Some(step), Some(activity)) => format!(" in {}/{}", safe(step), safe(activity)),
        (Some(name), None) | (None, Some(name)) => format!(" in {}", safe(name)),
        (None, None) => String::new(),
    }
}

/// Names a place in a file, and quotes its line with a caret under the column.
fn excerpt(location: &Location) -> String {
    let mut text = format!("  --> {}\n", safe(&location.to_string()));
    if let Some(line) = &location.text {
        let number = location.line.to_string();
        let margin = " ".repeat(number.len());
        let indent = location.column.saturating_sub(1);
        text += &format!("  {number} | {}\n", safe(line));
        text += &format!("  {margin} | {:indent$}^\n", "");
    }
    text
}

fn backtrace(failure: &Failure) -> String {
    let Some(frames) = failure.details.as_ref().and_then(|details| details["backtrace"].as_array()) else {
        return String::new();
    };
    frames
        .iter()
        .filter_map(|frame| frame.as_str())
        .map(|frame| format!("    at {}\n", safe(frame)))
        .collect()
}

fn safe(text: &str) -> String {
    printable(text).replace('\n', "\n    ")
}

#[cfg(test)]
mod tests {
    use console::strip_ansi_codes;
    use serde_json::json;

    use super::*;

    #[test]
    fn hostile_text_can_neither_act_on_the_terminal_nor_start_a_line() {
        let mut failure = Failure::user("bad\x07", "one\ndone in 1 ms").in_activity("a\rb").hint("\x1b[2J");
        failure.causes.push("\u{202e}txt.exe".into());
        let shown = error(&failure, Verbosity::default());
        assert_eq!(
            strip_ansi_codes(&shown).lines().collect::<Vec<_>>(),
            [
                r"user error in a\rb [bad\u{7}]: one",
                r"    done in 1 ms",
                r"  caused by: \u{202e}txt.exe",
                r"  hint: \u{1b}[2J",
            ]
        );
    }

    #[test]
    fn the_caret_is_under_the_column() {
        let mut failure = Failure::user("odd", "look here").in_activity("read");
        failure.step = Some("load".into());
        failure.location =
            Some(Location { file: "a.yaml".into(), line: 12, column: 6, text: Some("use: nope".into()) });
        assert_eq!(
            strip_ansi_codes(&warning(&failure)),
            "warning in load/read: look here\n  --> a.yaml:12:6\n  12 | use: nope\n     |      ^\n"
        );
    }

    #[test]
    fn a_backtrace_is_shown_only_when_verbose() {
        let failure =
            Failure::processing("oops", "it broke").with_details(json!({ "backtrace": ["f", "g"] }));
        let usual = error(&failure, Verbosity::default());
        assert_eq!(strip_ansi_codes(&usual), "processing error [oops]: it broke\n");
        assert_eq!(
            error(&failure, Verbosity { quiet: false, verbose: true }),
            usual + "    at f\n    at g\n"
        );
    }
}
