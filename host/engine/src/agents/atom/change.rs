//! Making a [`Change`] of an entry or a tombstone.

use jiff::Timestamp;
use quick_xml::escape::escape;
use sluicegate_runtime::{Digest, Failure};
use sluicegate_store::agents::{Change, Version};
use url::Url;

use super::malformed;
use super::xml::{Element, Reader, Vocabulary, value_of};

/// What an entry gets from the `feed` element, and has to carry in order to stand alone.
pub(super) struct Inherited {
    /// The namespace declarations and `xml:lang`, each as a name and a value.
    attributes: Vec<(String, String)>,
    /// What relative links are relative to.
    pub(super) base: Url,
}

impl Inherited {
    pub(super) fn from_feed(feed: &Element<'_>, url: &Url) -> Result<Self, Failure> {
        let base = match feed.attribute("xml:base")? {
            Some(base) => url.join(&base).map_err(malformed)?,
            None => url.clone(),
        };
        let mut attributes = Vec::new();
        for attribute in feed.tag.attributes() {
            let attribute = attribute.map_err(malformed)?;
            let name = attribute.key.into_inner();
            if attribute.key.as_namespace_binding().is_some() || name == "xml:lang" {
                attributes.push((name.to_owned(), value_of(&attribute)?));
            }
        }
        Ok(Self { attributes, base })
    }
}

/// An element's id and time as they are written, where it has them.
struct Identity {
    id: Option<String>,
    time: Option<String>,
}

/// Reads an `entry` or a `deleted-entry` to its end.
///
/// One without an id or a time is no reason to stop the feed. It gets an id of its own and a `problem`,
/// and so ends up among the entries that have failed, where an operator sees it.
pub(super) fn read(
    reader: &mut Reader<'_>,
    element: &Element<'_>,
    inherited: &Inherited,
) -> Result<Change, Failure> {
    let deleted = matches!(element.name(), (Vocabulary::Tombstones, _));
    let identity = if deleted { read_tombstone(reader, element) } else { read_entry(reader, element) }?;

    // The hash is of the element alone, so that it is the same on whichever page it turns up.
    let source = reader.source_of(element);
    let hash = Digest::of(source.as_bytes()).short();
    let (id, time, problem) =
        match (identity.id.filter(|id| !id.is_empty()), identity.time.as_deref().and_then(parse_time)) {
            (Some(id), Some(time)) => (id, time, None),
            (Some(id), None) => {
                (format!("{id} (invalid {hash:016x})"), 0, Some("it has no time that can be read"))
            }
            (None, _) => (format!("(invalid {hash:016x})"), 0, Some("it has no id")),
        };
    Ok(Change {
        id,
        version: Version { time, deleted, hash },
        xml: standalone(element, source, inherited)?,
        problem: problem.map(str::to_owned),
        page: 0,
    })
}

fn read_tombstone(reader: &mut Reader<'_>, tombstone: &Element<'_>) -> Result<Identity, Failure> {
    let id = tombstone.attribute("ref")?.map(|id| id.trim().to_owned());
    let time = tombstone.attribute("when")?;
    reader.skip(tombstone)?;
    Ok(Identity { id, time })
}

fn read_entry(reader: &mut Reader<'_>, entry: &Element<'_>) -> Result<Identity, Failure> {
    let mut id = None;
    let mut edited = None;
    let mut updated = None;
    let mut published = None;
    while let Some(child) = reader.next_child(entry)? {
        match child.name() {
            (Vocabulary::Atom, "id") => id = Some(reader.read_text(&child)?),
            (Vocabulary::Publishing, "edited") => edited = Some(reader.read_text(&child)?),
            (Vocabulary::Atom, "updated") => updated = Some(reader.read_text(&child)?),
            (Vocabulary::Atom, "published") => published = Some(reader.read_text(&child)?),
            _ => reader.skip(&child)?,
        }
    }
    let time = [edited, updated, published].into_iter().flatten().find(|time| !time.is_empty());
    Ok(Identity { id, time })
}

/// RFC 3339 as servers write it: also without an offset, which is taken for UTC, or as RFC 2822.
pub(super) fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim();
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let as_in_mail = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let time = text.parse::<Timestamp>().ok().or_else(in_utc).or_else(as_in_mail)?;
    Some(time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

/// The element's own text, with the namespaces, language and base that it inherited.
fn standalone(element: &Element<'_>, source: &str, inherited: &Inherited) -> Result<String, Failure> {
    let (opening, rest) = source.split_at("<".len() + element.tag.name().into_inner().len());
    let mut xml = opening.to_owned();
    for (name, value) in &inherited.attributes {
        if element.attribute(name)?.is_none() {
            xml += &format!(" {name}=\"{}\"", escape(value));
        }
    }

    let own_base = element.tag.try_get_attribute("xml:base").map_err(malformed)?;
    // A path on this machine would mean nothing to the consumer, and is not its business.
    if inherited.base.scheme() == "file" {
        return Ok(xml + rest);
    }
    let Some(own_base) = own_base else {
        return Ok(format!("{xml} xml:base=\"{}\"{rest}", escape(inherited.base.as_str())));
    };
    // Its own base may be relative, so the value is replaced where it stands. It is a slice of `rest`.
    let whole = inherited.base.join(&value_of(&own_base)?).map_err(malformed)?;
    let start = own_base.value.as_ptr().addr() - rest.as_ptr().addr();
    let end = start + own_base.value.len();
    Ok(format!("{xml}{}{}{}", &rest[..start], escape(whole.as_str()), &rest[end..]))
}
