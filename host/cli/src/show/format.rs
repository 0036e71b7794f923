//! Single values, written the same way wherever they appear.

use std::time::Duration;

use console::style;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use serde_json::Value;
use sluicegate_runtime::{Level, LogLine, Span};

/// The longer a duration is, the less exactly it is written.
pub fn duration(milliseconds: f64) -> String {
    let seconds = milliseconds / 1000.0;
    match milliseconds {
        ..10.0 => format!("{milliseconds:.1} ms"),
        ..1000.0 => format!("{milliseconds:.0} ms"),
        ..60_000.0 => format!("{seconds:.1} s"),
        _ => Span(Duration::from_secs(seconds as u64)).to_string(),
    }
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The status of a run, a step or an activity, as the JSON report spells it, and in its colour.
pub fn status(status: impl Serialize) -> String {
    let word = match serde_json::to_value(status) {
        Ok(Value::String(word)) => word,
        _ => String::new(),
    };
    let plain = style(&word).for_stderr();
    let coloured = match word.as_str() {
        "done" => plain.green(),
        "failed" => plain.red().bold(),
        "running" | "retrying" => plain.cyan(),
        "pending" | "skipped" => plain.dim(),
        _ => plain.yellow(),
    };
    coloured.to_string()
}

/// Every line of the message is marked with its activity, so that none can pass for the program's own.
pub fn log_line(line: &LogLine) -> String {
    let activity = style(format!("[{}]", line.activity)).dim().for_stderr();
    let level = match line.level {
        Level::Debug => style("debug: ").dim(),
        Level::Info => style(""),
        Level::Warn => style("warning: ").yellow(),
        Level::Error => style("error: ").red(),
    };
    let prefix = format!("{activity} {}", level.for_stderr());
    line.message.split('\n').map(|text| format!("{prefix}{text}\n")).collect()
}

#[cfg(test)]
mod tests {
    use console::strip_ansi_codes;

    use super::*;

    #[test]
    fn longer_durations_have_fewer_digits() {
        assert_eq!(duration(0.26), "0.3 ms");
        assert_eq!(duration(10.0), "10 ms");
        assert_eq!(duration(1000.0), "1.0 s");
        assert_eq!(duration(59_900.0), "59.9 s");
        assert_eq!(duration(3_725_900.0), "1h 2m 5s");
    }

    #[test]
    fn each_line_of_a_log_message_names_its_activity() {
        let line =
            LogLine { activity: "load".into(), level: Level::Warn, message: "slow\ndone in 1 s".into() };
        assert_eq!(strip_ansi_codes(&log_line(&line)), "[load] warning: slow\n[load] warning: done in 1 s\n");
    }
}
