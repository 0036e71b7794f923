//! What a port's blocks hold, and how one block becomes a Rust value.
//!
//! The `C` of an `Input<C>` or an `Output<C>` is never made. It tells the host what the port holds,
//! and chooses the type that a read gives.
//!
//! Checking UTF-8 is much faster for a whole batch than for each of its records. So [`BatchData`]
//! checks once and keeps the resulting `str` beside the bytes, and a record is a slice of that.

use std::marker::PhantomData;
use std::ops::Range;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::bindings::manifest;
use crate::{Error, Place, Result};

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
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, place: Place<'a>) -> Result<Self::Item<'a>>;
}

/// `self_cell!` needs a name for the borrowed type.
type Text<'a> = &'a str;

self_cell::self_cell!(
    /// The bytes of a batch and, if its content is text or JSON, the same bytes as a `str`.
    pub struct BatchData {
        owner: Vec<u8>,
        #[covariant]
        dependent: Text,
    }
);

impl BatchData {
    pub(crate) fn empty() -> Self {
        Self::new(Vec::new(), |_| "")
    }

    /// Takes the bytes of a batch, and checks that they are UTF-8 if `C` needs them to be.
    pub(crate) fn checked<C: Content + ?Sized>(bytes: Vec<u8>) -> Result<Self> {
        let data = Self::try_new(bytes, |bytes| match C::KIND {
            manifest::Content::Text | manifest::Content::Json => simdutf8::basic::from_utf8(bytes),
            manifest::Content::Bytes | manifest::Content::Any => Ok(""),
        });
        data.map_err(|_| Error::user("invalid-utf8", "the input is not valid UTF-8"))
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.borrow_owner()
    }

    #[inline]
    fn text(&self, range: Range<usize>) -> &str {
        &self.borrow_dependent()[range]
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
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, _: Place<'a>) -> Result<&'a str> {
        Ok(data.text(range))
    }
}

impl Content for [u8] {
    type Item<'a> = &'a [u8];
    const KIND: manifest::Content = manifest::Content::Bytes;

    #[inline]
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, _: Place<'a>) -> Result<&'a [u8]> {
        Ok(&data.bytes()[range])
    }
}

impl Content for Any {
    type Item<'a> = &'a [u8];
    const KIND: manifest::Content = manifest::Content::Any;

    #[inline]
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, place: Place<'a>) -> Result<&'a [u8]> {
        <[u8]>::decode(data, range, place)
    }
}

impl Content for Json {
    type Item<'a> = Record<'a>;
    const KIND: manifest::Content = manifest::Content::Json;

    #[inline]
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, place: Place<'a>) -> Result<Record<'a>> {
        Ok(Record { text: data.text(range), place })
    }
}

impl<T: DeserializeOwned> Content for Json<T> {
    type Item<'a> = T;
    const KIND: manifest::Content = manifest::Content::Json;

    #[inline]
    fn decode<'a>(data: &'a BatchData, range: Range<usize>, place: Place<'a>) -> Result<T> {
        <Json>::decode(data, range, place)?.parse()
    }
}

/// The content of an output. Unlike [`Content`], it does not need a type that can be read.
pub trait OutputContent {
    const KIND: manifest::Content;
}

impl OutputContent for str {
    const KIND: manifest::Content = manifest::Content::Text;
}

impl OutputContent for [u8] {
    const KIND: manifest::Content = manifest::Content::Bytes;
}

impl OutputContent for Any {
    const KIND: manifest::Content = manifest::Content::Any;
}

impl<T> OutputContent for Json<T> {
    const KIND: manifest::Content = manifest::Content::Json;
}

#[cfg(test)]
mod tests {
    use crate::{Any, ErrorKind, Json, testing};

    #[test]
    fn only_text_and_json_must_be_utf8() {
        let blocks = [b"\xff"];
        assert_eq!(testing::input::<str>(blocks).read().unwrap_err().code(), "invalid-utf8");
        assert_eq!(testing::input::<Json>(blocks).read().unwrap_err().code(), "invalid-utf8");
        assert_eq!(testing::input::<[u8]>(blocks).read().unwrap().unwrap(), b"\xff");
        assert_eq!(testing::input::<Any>(blocks).read().unwrap().unwrap(), b"\xff");
    }

    #[test]
    fn a_record_keeps_its_text_and_is_parsed_only_on_request() {
        let mut input = testing::input::<Json>(["1.10"]);
        let record = input.read().unwrap().unwrap();
        assert_eq!(record.as_str(), "1.10");
        assert_eq!(record.parse::<f64>().unwrap(), 1.1);
        assert_eq!(record.parse::<&str>().unwrap_err().kind(), ErrorKind::User);
    }
}
