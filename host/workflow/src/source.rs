//! The text of a YAML or JSON file, and the way from a part of it back to its line.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use serde::de::{DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use crate::{Code, Failure, Location, Size, did_you_mean};

const LARGEST_FILE: Size = Size::mib(32);
const LONGEST_QUOTED_LINE: usize = 200;

/// The way to a part of a document, as a JSON Pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pointer(String);

impl Pointer {
    /// The pointer to one key or index of this part.
    #[must_use]
    pub fn child(&self, key: impl fmt::Display) -> Self {
        Self(format!("{}/{}", self.0, key.to_string().replace('~', "~0").replace('/', "~1")))
    }

    /// This pointer, followed by another.
    #[must_use]
    pub fn join(&self, rest: &str) -> Self {
        Self(format!("{}{rest}", self.0))
    }

    /// The keys and indexes on the way.
    pub fn keys(&self) -> impl Iterator<Item = String> + '_ {
        self.0.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
    }

    /// The pointer in the notation of RFC 6901.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A file's text, with the name that errors show and the folder that its paths are relative to.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name that errors show. Without one, they show no location.
    pub name: Option<String>,
    /// What relative paths in the text start from.
    pub folder: PathBuf,
    /// YAML, JSON or XML.
    pub text: String,
    /// Only errors pay for positions: the text is parsed once more, at the first of them.
    outline: Arc<OnceLock<Option<Spanned<Outline>>>>,
    /// For XML, where each part begins. A part comes before those inside it.
    pub(crate) offsets: Arc<[(Pointer, usize)]>,
}

impl Source {
    /// Text that has been read already.
    pub fn new(name: Option<String>, folder: PathBuf, text: String) -> Self {
        Self { name, folder, text, outline: Arc::default(), offsets: Arc::default() }
    }

    /// Text that is in no file. Its paths are relative to the current folder.
    pub fn inline(text: impl Into<String>) -> Self {
        Self::new(Some("<workflow>".to_owned()), ".".into(), text.into())
    }

    /// Reads a file in UTF-8, or in UTF-16 with a byte order mark.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let name = path.display().to_string();
        let unreadable = |error: std::io::Error| {
            Failure::of(Code::UnreadableFile, format!("cannot read `{name}`")).because(&error)
        };
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE.0 + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        if bytes.len() > LARGEST_FILE.bytes() {
            return Err(Failure::of(Code::FileTooLarge, format!("`{name}` is larger than {LARGEST_FILE}")));
        }
        let mut folder = std::path::absolute(path).map_err(unreadable)?;
        folder.pop();
        Self::decode(name, folder, &bytes)
    }

    /// Takes the bytes of a file, in UTF-8 or in UTF-16 with a byte order mark.
    pub fn decode(name: String, folder: PathBuf, bytes: &[u8]) -> Result<Self, Failure> {
        let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
        let source = Self::new(Some(name), folder, text.into_owned());
        if !malformed {
            return Ok(source);
        }
        let line = source.text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let mut failure = invalid("the file is not valid UTF-8").hint("save it as UTF-8");
        failure.location = source.location(line.unwrap_or(0) + 1, 1);
        Err(failure)
    }

    /// Parses the text. An error points at its line.
    pub fn parse<T: DeserializeOwned + Send>(&self) -> Result<T, Failure> {
        self.deserialize().map_err(|error| {
            let mut failure = match error.without_snippet() {
                serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                    Failure::of(Code::UnknownKey, format!("unknown key `{field}`"))
                        .hint(did_you_mean(field, expected.iter().copied()))
                }
                serde_saphyr::Error::SerdeUnknownVariant { variant, expected, .. } => {
                    invalid(format!("`{variant}` is not a choice here"))
                        .hint(did_you_mean(variant, expected.iter().copied()))
                }
                other => {
                    use serde_saphyr::MessageFormatter;
                    invalid(serde_saphyr::UserMessageFormatter.format_message(other))
                }
            };
            failure.location = error.location().and_then(|at| self.place(at));
            failure
        })
    }

    /// Points `failure` at a part of the file, or at the nearest enclosing part that is written.
    #[must_use]
    pub fn locate(&self, at: &Pointer, mut failure: Failure) -> Failure {
        let holds = |part: &Pointer| {
            at.0.strip_prefix(&part.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        if !self.offsets.is_empty() {
            failure.location = self
                .offsets
                .iter()
                .rfind(|(part, _)| holds(part))
                .and_then(|(_, offset)| self.location_of(*offset));
        } else if let Some(root) = self.outline.get_or_init(|| self.deserialize().ok()) {
            let (mut place, mut parts) = (root.referenced, &root.value.0);
            for key in at.keys() {
                let Some(part) = parts.iter().find(|part| part.key == key) else { break };
                (place, parts) = (part.place, &part.inside.0);
            }
            failure.location = self.place(place);
        }
        failure
    }

    fn deserialize<T: DeserializeOwned + Send>(&self) -> Result<T, serde_saphyr::Error> {
        on_large_stack(|| self.deserialize_here())
            .map_err(<serde_saphyr::Error as serde::de::Error>::custom)?
    }

    fn deserialize_here<T: DeserializeOwned>(&self) -> Result<T, serde_saphyr::Error> {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_depth: 128,
                max_events: 8_000_000,
                max_nodes: 4_000_000,
                enforce_alias_anchor_ratio: false,
            },
        };
        serde_saphyr::from_str_with_options(&self.text, options)
    }

    fn place(&self, at: serde_saphyr::Location) -> Option<Location> {
        self.location(at.line().try_into().ok()?, at.column().try_into().ok()?)
    }

    pub(crate) fn location_of(&self, offset: usize) -> Option<Location> {
        let before = self.text.get(..offset)?;
        self.location(before.split('\n').count(), before.rsplit('\n').next()?.chars().count() + 1)
    }

    pub(crate) fn location(&self, line: usize, column: usize) -> Option<Location> {
        let text =
            self.text.lines().nth(line.checked_sub(1)?).filter(|text| text.len() <= LONGEST_QUOTED_LINE);
        Some(Location { file: self.name.clone()?, line, column, text: text.map(str::to_owned) })
    }
}

/// Parsers recurse with large frames, and the caller's stack may be a small one.
pub(crate) fn on_large_stack<T: Send>(parse: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(64 << 20).spawn_scoped(scope, parse)?;
        Ok(parser.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure::of(Code::InvalidWorkflow, message)
}

/// A document with nothing but its keys and their positions.
#[derive(Debug, Default)]
struct Outline(Vec<Part>);

#[derive(Debug)]
struct Part {
    key: String,
    place: serde_saphyr::Location,
    inside: Outline,
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Outline::default())
    }
}

macro_rules! scalars_have_no_parts {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars_have_no_parts!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.push(Part { key: self.0.len().to_string(), place: item.referenced, inside: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((key, inside)) = entries.next_entry::<Spanned<String>, Self>()? {
            self.0.push(Part { key: key.value, place: key.referenced, inside });
        }
        Ok(self)
    }
}
