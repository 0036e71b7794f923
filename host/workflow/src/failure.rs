//! The one error type: what went wrong, whose fault it was, where, and what to do about it.
//!
//! A [`Failure`] is plain data. It is stored with a run, sent between machines and shown in reports as
//! the JSON of its [`Facts`], so the errors that caused it are kept as text. The facts are boxed, which
//! keeps every `Result` small.

use std::error::Error;
use std::fmt;
use std::ops::{Deref, DerefMut};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Code;

/// Whose fault a failure was, and so what is worth doing next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    /// The request or its data is wrong. The same request will fail again.
    User,
    /// A resource, the set-up or the activity itself is broken.
    Processing,
    /// A retry may cure it.
    Temporary,
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::User => "user",
            Self::Processing => "processing",
            Self::Temporary => "temporary",
        })
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// The file's name as the user gave it.
    pub file: String,
    /// Counts from 1.
    pub line: usize,
    /// Counts characters from 1.
    pub column: usize,
    /// The line itself, unless it is very long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// The fields of a [`Failure`], as the report shows them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Facts {
    /// Whose fault it was.
    pub kind: ErrorKind,
    /// A stable name for programs to match on.
    pub code: Code,
    /// What happened, for a person.
    pub message: String,
    /// The errors that led to this one, outermost first.
    #[serde(default)]
    pub causes: Vec<String>,
    /// Facts for programs, such as the line of a bad record or a backtrace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Value>,
    /// The earliest useful retry of a temporary error.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    /// What the user can do about it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
    /// The activity that failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub activity: Option<String>,
    /// The step that failed, in a plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step: Option<String>,
    /// The place in the workflow file that is wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Location>,
}

/// Why something failed. It dereferences to its [`Facts`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error, JsonSchema)]
#[serde(transparent)]
pub struct Failure(Box<Facts>);

impl Failure {
    /// A failure with one of the host's codes, and of the kind that goes with that code.
    ///
    /// An activity's own code has no kind, and gives a processing error here. To choose the kind,
    /// use [`user`](Self::user), [`processing`](Self::processing) or [`temporary`](Self::temporary).
    pub fn of(code: Code, message: impl Into<String>) -> Self {
        Self::new(code.kind().unwrap_or(ErrorKind::Processing), code, message)
    }

    /// A failure of the given kind.
    pub fn new(kind: ErrorKind, code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self(Box::new(Facts {
            kind,
            code: code.into(),
            message: message.into(),
            causes: Vec::new(),
            details: None,
            retry_after_ms: None,
            hints: Vec::new(),
            activity: None,
            step: None,
            location: None,
        }))
    }

    /// An [`ErrorKind::User`] failure.
    pub fn user(code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::User, code, message)
    }

    /// An [`ErrorKind::Processing`] failure.
    pub fn processing(code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Processing, code, message)
    }

    /// An [`ErrorKind::Temporary`] failure.
    pub fn temporary(code: impl Into<Code>, message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Temporary, code, message)
    }

    /// Adds advice.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }

    /// Adds `error` and its sources to the causes.
    #[must_use]
    pub fn because(mut self, error: &(dyn Error + '_)) -> Self {
        let mut next = Some(error);
        while let Some(cause) = next {
            self.causes.push(cause.to_string());
            next = cause.source();
        }
        self
    }

    /// Sets the facts for programs.
    #[must_use]
    pub fn with_details(mut self, details: Value) -> Self {
        self.details = Some(details);
        self
    }

    /// Names the activity at fault.
    #[must_use]
    pub fn in_activity(mut self, name: &str) -> Self {
        self.activity = Some(name.to_owned());
        self
    }
}

impl Deref for Failure {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.0
    }
}

impl DerefMut for Failure {
    fn deref_mut(&mut self) -> &mut Facts {
        &mut self.0
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        if let Some(activity) = &self.activity {
            write!(f, "{activity}: ")?;
        }
        f.write_str(&self.message)?;
        for cause in &self.causes {
            write!(f, ": {cause}")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("outer")]
    struct Outer(#[source] std::io::Error);

    #[test]
    fn it_is_shown_with_its_activity_and_every_cause() {
        let cause = Outer(std::io::Error::other("inner"));
        let failure = Failure::user("bad-row", "no good").because(&cause).in_activity("load");
        assert_eq!(failure.to_string(), "load: no good: outer: inner");
    }

    #[test]
    fn it_is_stored_without_the_facts_that_it_lacks() {
        let failure = Failure::of(Code::Timeout, "late");
        let stored = json!({ "kind": "processing", "code": "timeout", "message": "late", "causes": [] });
        assert_eq!(json!(failure), stored);
        assert_eq!(serde_json::from_value::<Failure>(stored).unwrap(), failure);
    }
}
