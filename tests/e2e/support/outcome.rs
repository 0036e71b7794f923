//! What came of a command, and the checks on it.

use serde_json::Value;

use super::assert_has;

/// A process that has ended. Each check gives it back, so that checks can be chained.
pub struct Outcome {
    /// The exit code, which is absent if a signal killed the process.
    pub code: Option<i32>,
    /// Standard output exactly as it was written.
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
    /// The content of `report.json`, or null if there is no such file.
    pub report: Value,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn done(self) -> Self {
        self.exits(0)
    }

    /// Checks the report's root cause, and the exit code that goes with its kind.
    #[track_caller]
    pub fn fails(self, kind: &str, code: &str) -> Self {
        let error = &self.report["error"];
        assert_eq!(
            (error["kind"].as_str(), error["code"].as_str()),
            (Some(kind), Some(code)),
            "{}",
            self.stderr
        );
        assert_eq!(self.report["status"], "failed");
        self.exits(match kind {
            "user" => 2,
            "processing" => 1,
            _ => 75,
        })
    }

    /// Checks that standard error has this in it.
    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(&self.stderr, part);
        self
    }

    /// Checks the whole of standard output.
    #[track_caller]
    pub fn prints(self, expected: &str) -> Self {
        assert!(self.stdout == expected, "{:.2000?} is not {expected:.2000?}\n{}", self.stdout, self.stderr);
        self
    }

    /// Checks an activity's status, which is written `terminated by CAUSE` where it has a cause.
    #[track_caller]
    pub fn activity(self, name: &str, expected: &str) -> Self {
        let activity = &self.report["activities"][name];
        let cause = activity["caused_by"].as_str().map(|cause| format!(" by {cause}")).unwrap_or_default();
        assert_eq!(
            format!("{}{cause}", activity["status"].as_str().unwrap_or("absent")),
            expected,
            "{}",
            self.stderr
        );
        self
    }

    /// Checks the blocks that the report has for an output, whose name is `ACTIVITY.PORT`.
    #[track_caller]
    pub fn output(self, name: &str, expected: Value) -> Self {
        assert_eq!(self.report["outputs"][name], expected, "{}", self.stderr);
        self
    }

    /// The message of the root cause.
    pub fn message(&self) -> &str {
        self.report["error"]["message"].as_str().unwrap()
    }
}
