//! An author's `tests.yaml`: a list of cases, which a [`Trial`](crate::Trial) runs.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use sluicegate_runtime::{Code, ErrorKind, Failure, Grants, Size, Span};
use sluicegate_workflow::Source;

use crate::Project;

/// What to give the guest in one test, and what to expect of it.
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
    input: Option<String>,
    input_file: Option<String>,
    /// The blocks of other inputs, by port.
    pub(crate) inputs: IndexMap<String, Vec<Value>>,
    /// For an agent, what is delivered.
    pub(crate) changes: Vec<Change>,
    /// The first output, as text or as a file.
    output: Option<String>,
    output_file: Option<String>,
    /// The blocks of other outputs, by port.
    pub(crate) outputs: IndexMap<String, Vec<Value>>,
    pub(crate) error: Option<ExpectedError>,
}

impl Case {
    /// The run's input, if the case gives one. A file is relative to `folder`.
    pub(crate) fn first_input(&self, folder: &Path) -> Result<Option<Vec<u8>>, Failure> {
        file_or_text(folder, self.input_file.as_deref(), self.input.as_deref())
    }

    /// What the first output must be, if the case says.
    pub(crate) fn first_output(&self, folder: &Path) -> Result<Option<Vec<u8>>, Failure> {
        file_or_text(folder, self.output_file.as_deref(), self.output.as_deref())
    }
}

fn file_or_text(folder: &Path, file: Option<&str>, text: Option<&str>) -> Result<Option<Vec<u8>>, Failure> {
    let Some(file) = file else {
        return Ok(text.map(|text| text.as_bytes().to_vec()));
    };
    let content = std::fs::read(folder.join(file)).map_err(|error| {
        Failure::of(Code::UnreadableFile, format!("cannot read `{file}`")).because(&error)
    })?;
    Ok(Some(content))
}

/// An entry or a tombstone of an agent's feed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Change {
    pub(crate) id: String,
    pub(crate) xml: String,
    #[serde(default)]
    pub(crate) deleted: bool,
}

/// A part that is left out matches any failure.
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
        // An empty file is YAML's null.
        let cases: Option<Vec<Case>> = Source::read(&self.folder.join("tests.yaml"))?.parse()?;
        let mut cases = cases.unwrap_or_default();
        if cases.is_empty() {
            return Err(Failure::of(Code::NoCases, "tests.yaml has no cases"));
        }
        for (index, case) in cases.iter_mut().enumerate() {
            if case.name.is_empty() {
                case.name = format!("case {}", index + 1);
            }
        }
        Ok(cases)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Language;
    use crate::files::write;

    fn cases(yaml: &str) -> Result<Vec<Case>, Failure> {
        let (_folder, project) = Project::temporary(Language::C);
        write(&project.folder.join("tests.yaml"), yaml).unwrap();
        project.cases()
    }

    #[test]
    fn a_case_without_a_name_is_named_by_its_place_in_the_file() {
        let names: Vec<_> =
            cases("[{ name: first }, { input: a }]").unwrap().into_iter().map(|case| case.name).collect();
        assert_eq!(names, ["first", "case 2"]);
    }

    #[test]
    fn a_file_with_no_cases_does_not_pass_for_a_success() {
        for yaml in ["# none yet\n", "[]"] {
            assert_eq!(cases(yaml).unwrap_err().message, "tests.yaml has no cases");
        }
    }

    #[test]
    fn a_file_goes_before_text_and_must_exist() {
        let folder = tempfile::tempdir().unwrap();
        let case: Case = Source::inline("{ input: text, input_file: in.txt, output: text }").parse().unwrap();
        assert_eq!(case.first_input(folder.path()).unwrap_err().message, "cannot read `in.txt`");

        write(&folder.path().join("in.txt"), "file").unwrap();
        assert_eq!(case.first_input(folder.path()).unwrap().unwrap(), b"file");
        assert_eq!(case.first_output(folder.path()).unwrap().unwrap(), b"text");
    }
}
