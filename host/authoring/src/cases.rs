//! An author's `tests.yaml`.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use sluicegate_runtime::{ErrorKind, Failure, Grants, Size, Span};
use sluicegate_workflow::Source;

use crate::Project;

/// One test case.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a case, such as `{ name: …, input: …, output: … }`")]
pub struct Case {
    pub(crate) name: String,
    pub(crate) with: Option<Map<String, Value>>,
    pub(crate) allow: Grants,
    /// Values for secrets, which are thereby granted.
    pub(crate) secrets: IndexMap<String, String>,
    pub(crate) timeout: Option<Span>,
    pub(crate) memory: Option<Size>,
    /// The run's input, as text or as a file.
    pub(crate) input: Option<String>,
    pub(crate) input_file: Option<String>,
    /// The blocks of other inputs, by port.
    pub(crate) inputs: IndexMap<String, Vec<Value>>,
    /// For an agent, what is delivered.
    pub(crate) changes: Vec<Change>,
    /// The first output, as text or as a file.
    pub(crate) output: Option<String>,
    pub(crate) output_file: Option<String>,
    /// The blocks of other outputs, by port.
    pub(crate) outputs: IndexMap<String, Vec<Value>>,
    pub(crate) error: Option<ExpectedError>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    pub(crate) id: String,
    pub(crate) xml: String,
    #[serde(default)]
    pub(crate) deleted: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ExpectedError {
    kind: Option<ErrorKind>,
    code: Option<String>,
    /// A part of the message.
    message: Option<String>,
}

impl ExpectedError {
    pub(crate) fn matches(&self, failure: &Failure) -> bool {
        self.kind.is_none_or(|kind| kind == failure.kind)
            && self.code.as_ref().is_none_or(|code| code == failure.code.as_str())
            && self.message.as_ref().is_none_or(|part| failure.message.contains(part))
    }
}

impl Project {
    /// The cases in its `tests.yaml`.
    pub fn cases(&self) -> Result<Vec<Case>, Failure> {
        let mut cases =
            Source::read(&self.folder.join("tests.yaml"))?.parse::<Option<Vec<Case>>>()?.unwrap_or_default();
        for (case, number) in cases.iter_mut().zip(1..).filter(|(case, _)| case.name.is_empty()) {
            case.name = format!("case {number}");
        }
        if cases.is_empty() { Err(Failure::user("no-cases", "tests.yaml has no cases")) } else { Ok(cases) }
    }
}
