//! The text of a file, and the way from a part of it back to its line.
//!
//! A file is parsed straight into plain types such as [`Step`](crate::Step), which hold no
//! positions. An error of the parser comes with its own line. Every later check, in this crate or
//! in the runtime, names the part that it objects to with a [`Pointer`] such as
//! `/serial/0/pipeline/1/with/path`, and [`Source::locate`] turns that into a line and a column.
//!
//! To do so for YAML and JSON, it parses the text once more, into an outline of keys and positions.
//! That happens at the first error, so a correct file never pays for it. An XML perform document
//! is not shaped like the step that it stands for, so its reader notes the positions as it goes.
//!
//! A pointer may lead to something that is not written, such as a required key that is missing.
//! The error then points at the nearest part around it that is.

mod outline;
mod pointer;
mod yaml;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;

use self::outline::Outline;
pub use self::pointer::Pointer;
use crate::mistake::invalid;
use crate::{Code, Failure, Location, Size};

const LARGEST_FILE: Size = Size::mib(32);
const LONGEST_QUOTED_LINE: usize = 200;
const PARSER_STACK: Size = Size::mib(64);

/// A file's text, with the name that errors show and the folder that its paths are relative to.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name that errors show. Without one, they show no location.
    pub name: Option<String>,
    /// What relative paths in the text start from.
    pub folder: PathBuf,
    /// YAML, JSON or XML.
    pub text: String,
    /// Made at the first error. It holds `None` if the text cannot be parsed.
    outline: Arc<OnceLock<Option<Spanned<Outline>>>>,
    /// Empty unless the text is XML. A part comes before those inside it.
    pub(crate) xml_parts: Arc<[XmlPart]>,
}

/// Where an XML document has the element that stands for one part of a workflow.
#[derive(Debug)]
pub(crate) struct XmlPart {
    pub(crate) at: Pointer,
    /// Counts bytes from the start of the text.
    pub(crate) offset: usize,
}

impl Source {
    /// Text that has been read already.
    pub fn new(name: Option<String>, folder: PathBuf, text: String) -> Self {
        Self { name, folder, text, outline: Arc::default(), xml_parts: Arc::default() }
    }

    /// Text that is in no file. Its paths are relative to the current folder.
    pub fn inline(text: impl Into<String>) -> Self {
        Self::new(Some("<workflow>".to_owned()), ".".into(), text.into())
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let unreadable = |error: io::Error| {
            Failure::of(Code::UnreadableFile, format!("cannot read `{name}`")).because(&error)
        };

        let file = File::open(path).map_err(unreadable)?;
        let mut bytes = Vec::new();
        file.take(u64::from(LARGEST_FILE) + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        if bytes.len() > LARGEST_FILE.bytes() {
            return Err(Failure::of(Code::FileTooLarge, format!("`{name}` is larger than {LARGEST_FILE}")));
        }

        let mut folder = std::path::absolute(path).map_err(unreadable)?;
        folder.pop();
        Self::decode(name, folder, &bytes)
    }

    /// Takes the bytes of a file, in UTF-8 or in UTF-16 with a byte order mark.
    pub fn decode(name: String, folder: PathBuf, bytes: &[u8]) -> Result<Self, Failure> {
        // A byte order mark overrides the encoding that is named here.
        let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self::new(Some(name), folder, text.into_owned());
        if is_malformed {
            let index = source.text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
            let mut failure = invalid("the file is not valid UTF-8").hint("save it as UTF-8");
            failure.location = source.location(index.unwrap_or(0) + 1, 1);
            return Err(failure);
        }
        Ok(source)
    }

    /// Parses the text as YAML or JSON. An error points at its line.
    pub fn parse<T: DeserializeOwned + Send>(&self) -> Result<T, Failure> {
        yaml::parse(&self.text).map_err(|error| {
            let mut failure = yaml::to_failure(&error);
            failure.location = error.location().and_then(|position| self.location_of_yaml(position));
            failure
        })
    }

    /// Points `failure` at a part of the file, or at the nearest enclosing part that is written.
    #[must_use]
    pub fn locate(&self, at: &Pointer, mut failure: Failure) -> Failure {
        if !self.xml_parts.is_empty() {
            let innermost = self.xml_parts.iter().rfind(|part| part.at.contains(at));
            failure.location = innermost.and_then(|part| self.location_of_offset(part.offset));
        } else if let Some(document) = self.outline.get_or_init(|| yaml::parse(&self.text).ok()) {
            let position = document.value.position_of(at).unwrap_or(document.referenced);
            failure.location = self.location_of_yaml(position);
        }
        failure
    }

    fn location_of_yaml(&self, position: serde_saphyr::Location) -> Option<Location> {
        let line = position.line().try_into().ok()?;
        let column = position.column().try_into().ok()?;
        self.location(line, column)
    }

    pub(crate) fn location_of_offset(&self, offset: usize) -> Option<Location> {
        let before = self.text.get(..offset)?;
        let line = before.split('\n').count();
        let column = before.rsplit('\n').next()?.chars().count() + 1;
        self.location(line, column)
    }

    /// The location with this line and column, both counted from 1, if the source has a name.
    pub(crate) fn location(&self, line: usize, column: usize) -> Option<Location> {
        let text = self.text.lines().nth(line.checked_sub(1)?);
        let quoted = text.filter(|text| text.len() <= LONGEST_QUOTED_LINE).map(str::to_owned);
        Some(Location { file: self.name.clone()?, line, column, text: quoted })
    }
}

/// Runs a parser on a thread of its own, because parsers recurse with large frames and the caller's
/// stack may be a small one. It fails only if the thread cannot be started.
pub(crate) fn on_large_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> io::Result<T> {
    std::thread::scope(|scope| {
        let parser =
            std::thread::Builder::new().stack_size(PARSER_STACK.bytes()).spawn_scoped(scope, parse)?;
        Ok(parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn locate(source: &Source, pointer: &str) -> Option<Location> {
        source.locate(&Pointer::default().join(pointer), invalid("wrong")).location.clone()
    }

    #[test]
    fn a_pointer_leads_to_its_part_or_to_the_nearest_that_is_written() {
        let source = Source::inline("pipeline:\n  - use: a\n  - use: b\n    with: { path: x }\n");
        let written = locate(&source, "/pipeline/1/with/path").unwrap();
        assert_eq!((written.line, written.column), (4, 13));
        assert_eq!(written.text.as_deref(), Some("    with: { path: x }"));
        assert_eq!(locate(&source, "/pipeline/0/with/path").unwrap().line, 2);
        assert_eq!(locate(&source, "/timeout").unwrap().line, 1);
    }

    #[test]
    fn a_source_without_a_name_gives_no_location() {
        assert_eq!(locate(&Source::new(None, ".".into(), "a: 1".into()), "/a"), None);
    }

    #[test]
    fn utf_16_is_read_by_its_mark_and_latin_1_is_refused_at_its_line() {
        let decode = |bytes| Source::decode("file".into(), ".".into(), bytes);
        assert_eq!(decode(b"\xff\xfea\0\xe9\0").unwrap().text, "aé");
        assert_eq!(decode(b"a: 1\nb: \xe9\n").unwrap_err().location.as_ref().unwrap().line, 2);
    }
}
