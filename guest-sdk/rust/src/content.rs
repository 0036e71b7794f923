//! What a port's blocks hold, and how one block becomes a Rust value.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::bindings::manifest;
use crate::{Error, Result};

/// One JSON value a block. `Json<T>` reads and writes `T`. Plain `Json` reads a [`Record`], which
/// can be parsed without copying or passed on as it is, and writes anything that serializes.
pub struct Json<T = Raw>(PhantomData<T>);

/// The default of [`Json`]: no particular type.
pub enum Raw {}

/// On an input, any content, read as bytes. On an output, what the first `Any` input receives.
pub enum Any {}

/// `str`, `[u8]`, [`Json`] or [`Any`].
pub trait Content {
    /// What reading one block gives.
    type Item<'a>;

    #[doc(hidden)]
    const KIND: manifest::Content;

    #[doc(hidden)]
    fn decode<'a>(data: &'a Data, range: Range<usize>, place: Place<'a>) -> Result<Self::Item<'a>>;
}

type Text<'a> = &'a str;

self_cell::self_cell!(
    /// The bytes of a batch and, where they are text, the proof of it: checked once for all blocks.
    pub struct Data {
        owner: Vec<u8>,
        #[covariant]
        dependent: Text,
    }
);

impl Data {
    pub(crate) fn empty() -> Self {
        Self::new(Vec::new(), |_| "")
    }

    pub(crate) fn check<C: Content + ?Sized>(bytes: Vec<u8>) -> Result<Self> {
        Self::try_new(bytes, |bytes| match C::KIND {
            manifest::Content::Text | manifest::Content::Json => simdutf8::basic::from_utf8(bytes),
            manifest::Content::Bytes | manifest::Content::Any => Ok(""),
        })
        .map_err(|_| Error::user("invalid-utf8", "the input is not valid UTF-8"))
    }

    #[inline]
    fn text(&self, range: Range<usize>) -> &str {
        &self.borrow_dependent()[range]
    }
}

/// Where a block came from, for messages about it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The label of the innermost labelled list that holds it, such as a file's path.
    pub source: Option<&'a str>,
    /// Counts blocks from 1, afresh after each list marker.
    pub line: u64,
    unit: &'static str,
}

impl<'a> Place<'a> {
    /// A line of a file that the activity parses by itself.
    pub fn in_text(source: Option<&'a str>, line: u64) -> Self {
        Self { source, line, unit: "line" }
    }

    #[inline]
    pub(crate) fn of_block(source: Option<&'a str>, line: u64) -> Self {
        Self { source, line, unit: "record" }
    }

    /// A user error about the block, which names this place in its message and details.
    pub fn error(self, code: &str, message: impl fmt::Display) -> Error {
        Error::user(code, format_args!("{self}: {message}"))
            .with_details(serde_json::json!({ "source": self.source, "line": self.line }))
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.unit, self.line)?;
        self.source.map_or(Ok(()), |source| write!(f, " of {source}"))
    }
}

/// One JSON value that has not been parsed.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    text: &'a str,
    place: Place<'a>,
}

impl<'a> Record<'a> {
    /// Its JSON text.
    pub fn as_str(&self) -> &'a str {
        self.text
    }

    /// Where it came from.
    pub fn place(&self) -> Place<'a> {
        self.place
    }

    /// Parses it into a type that may borrow from it. A misfit is a user error that names the place.
    #[inline]
    pub fn parse<T: Deserialize<'a>>(&self) -> Result<T> {
        serde_json::from_str(self.text).map_err(|error| self.place.error("bad-record", error))
    }
}

impl Content for str {
    type Item<'a> = &'a str;
    const KIND: manifest::Content = manifest::Content::Text;

    #[inline]
    fn decode<'a>(data: &'a Data, range: Range<usize>, _: Place<'a>) -> Result<&'a str> {
        Ok(data.text(range))
    }
}

impl Content for [u8] {
    type Item<'a> = &'a [u8];
    const KIND: manifest::Content = manifest::Content::Bytes;

    #[inline]
    fn decode<'a>(data: &'a Data, range: Range<usize>, _: Place<'a>) -> Result<&'a [u8]> {
        Ok(&data.borrow_owner()[range])
    }
}

impl Content for Any {
    type Item<'a> = &'a [u8];
    const KIND: manifest::Content = manifest::Content::Any;

    #[inline]
    fn decode<'a>(data: &'a Data, range: Range<usize>, place: Place<'a>) -> Result<&'a [u8]> {
        <[u8]>::decode(data, range, place)
    }
}

impl Content for Json {
    type Item<'a> = Record<'a>;
    const KIND: manifest::Content = manifest::Content::Json;

    #[inline]
    fn decode<'a>(data: &'a Data, range: Range<usize>, place: Place<'a>) -> Result<Record<'a>> {
        Ok(Record { text: data.text(range), place })
    }
}

impl<T: DeserializeOwned> Content for Json<T> {
    type Item<'a> = T;
    const KIND: manifest::Content = manifest::Content::Json;

    #[inline]
    fn decode<'a>(data: &'a Data, range: Range<usize>, place: Place<'a>) -> Result<T> {
        <Json>::decode(data, range, place)?.parse()
    }
}

/// The content of an output. Unlike [`Content`], it does not need a type that can be read.
pub trait Writable {
    const KIND: manifest::Content;
}

impl Writable for str {
    const KIND: manifest::Content = manifest::Content::Text;
}

impl Writable for [u8] {
    const KIND: manifest::Content = manifest::Content::Bytes;
}

impl Writable for Any {
    const KIND: manifest::Content = manifest::Content::Any;
}

impl<T> Writable for Json<T> {
    const KIND: manifest::Content = manifest::Content::Json;
}
