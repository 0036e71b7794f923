//! Reading one page of an Atom feed: its links, and each entry and tombstone as a document.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use jiff::Timestamp;
use quick_xml::escape::{escape, resolve_predefined_entity};
use quick_xml::events::{BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};
use sluicegate_runtime::{Code, Digest, Failure};
use url::Url;

use sluicegate_store::agents::{Change, Version};

const ATOM: &str = "http://www.w3.org/2005/Atom";
const APP: &str = "http://www.w3.org/2007/app";
const TOMBSTONES: &str = "http://purl.org/atompub/tombstones/1.0";

#[derive(Debug, Default)]
pub(super) struct Page {
    /// In the order of the page.
    pub(super) changes: Vec<Change>,
    pub(super) older: Option<Url>,
    pub(super) newer: Option<Url>,
}

/// A page that is cut off or broken may well be whole the next time.
fn malformed(why: impl std::fmt::Display) -> Failure {
    Failure::of(Code::MalformedFeed, format!("the feed is cut off or is not well-formed XML: {why}"))
}

/// Decodes a page as RFC 7303 says: by its byte order mark, else its `charset`, else its declaration.
pub(super) fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, Failure> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    let declared = || match quick_xml::Reader::from_str(head.trim_start()).read_event() {
        // The declaration was readable as ASCII, so the page is not UTF-16 whatever it says.
        Ok(Event::Decl(declaration)) => declaration.encoder().map(Encoding::output_encoding),
        _ => None,
    };
    let (text, encoding, has_errors) = charset
        .and_then(|label| Encoding::for_label(label.as_bytes()))
        .or_else(declared)
        .unwrap_or(UTF_8)
        .decode(bytes);
    if has_errors { Err(malformed(format!("it is not valid {}", encoding.name()))) } else { Ok(text) }
}

/// Parses the page that was read from `url`. No entity but XML's own five is ever resolved.
pub(super) fn parse(text: &str, url: &Url) -> Result<Page, Failure> {
    let text = text.trim_start();
    let mut parser = Parser { reader: NsReader::from_str(text), text };
    let feed = parser.root()?;
    let own_base = attribute(&feed.tag, "xml:base")?;
    let base = own_base.as_ref().map_or_else(|| Ok(url.clone()), |base| url.join(base)).map_err(malformed)?;
    let mut inherited = Vec::new();
    for found in feed.tag.attributes() {
        let found = found.map_err(malformed)?;
        if found.key.as_namespace_binding().is_some() || found.key.0 == "xml:lang" {
            inherited.push((
                found.key.0.to_owned(),
                found.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned(),
            ));
        }
    }

    let (mut page, mut next) = (Page::default(), None);
    while let Some(element) = parser.child(&feed)? {
        match (element.namespace, element.tag.local_name().into_inner()) {
            (ATOM, "entry") | (TOMBSTONES, "deleted-entry") => {
                page.changes.push(parser.change(&element, &inherited, &base)?)
            }
            (ATOM, "link") => {
                let target = || {
                    let base = base
                        .join(&attribute(&element.tag, "xml:base")?.unwrap_or_default())
                        .map_err(malformed)?;
                    attribute(&element.tag, "href")?
                        .map(|href| base.join(&href).map_err(malformed))
                        .transpose()
                };
                let relation = attribute(&element.tag, "rel")?.unwrap_or_default().to_lowercase();
                match relation.trim().trim_start_matches("http://www.iana.org/assignments/relation/") {
                    "prev-archive" => page.older = target()?,
                    "next" => next = target()?,
                    "previous" | "prev" => page.newer = target()?,
                    _ => {}
                }
                parser.text_of(&element)?;
            }
            _ => parser.pass(&element)?,
        }
    }
    Ok(Page { older: page.older.or(next), ..page })
}

fn attribute(tag: &BytesStart<'_>, name: &str) -> Result<Option<String>, Failure> {
    let found = tag.try_get_attribute(name).map_err(malformed)?;
    found
        .map(|found| found.normalized_value(XmlVersion::Implicit1_0).map(Cow::into_owned).map_err(malformed))
        .transpose()
}

/// RFC 3339 as servers write it: also without an offset, which is taken for UTC, or as RFC 2822.
fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim();
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let as_in_mail = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let time = text.parse::<Timestamp>().ok().or_else(in_utc).or_else(as_in_mail)?;
    Some(time.as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64)
}

struct Parser<'a> {
    reader: NsReader<&'a [u8]>,
    text: &'a str,
}

/// An element whose start has been read.
struct Element<'a> {
    tag: BytesStart<'a>,
    /// One of those that we know, or "".
    namespace: &'static str,
    is_empty: bool,
    start: usize,
}

impl<'a> Parser<'a> {
    fn position(&self) -> usize {
        self.reader.buffer_position() as usize
    }

    /// The next element's start, or any other event.
    fn next(&mut self) -> Result<Result<Element<'a>, Event<'a>>, Failure> {
        let start = self.position();
        let (namespace, event) = self.reader.read_resolved_event().map_err(malformed)?;
        let is_bound_to = |known: &&str| namespace == ResolveResult::Bound(Namespace(known));
        let namespace = [ATOM, APP, TOMBSTONES].into_iter().find(is_bound_to).unwrap_or_default();
        match event {
            Event::Start(tag) => Ok(Ok(Element { tag, namespace, is_empty: false, start })),
            Event::Empty(tag) => Ok(Ok(Element { tag, namespace, is_empty: true, start })),
            Event::Eof => Err(malformed("it ends too soon")),
            other => Ok(Err(other)),
        }
    }

    fn root(&mut self) -> Result<Element<'a>, Failure> {
        let not_atom =
            |what: &str| Failure::of(Code::NotAtom, format!("the feed is {what}, not an Atom feed"));
        let html =
            || not_atom("an HTML page").hint("if it is a login page, give the agent credentials with `auth`");
        loop {
            match self.next()? {
                Ok(root) => {
                    return match (root.namespace, root.tag.local_name().into_inner().to_lowercase().as_str())
                    {
                        (ATOM, "feed") => Ok(root),
                        (_, "html" | "head" | "body" | "meta" | "title" | "script" | "form" | "div") => {
                            Err(html())
                        }
                        (_, "rss" | "rdf") => Err(not_atom("an RSS document")),
                        (_, name) => {
                            Err(not_atom(&format!("XML whose root is `{name}` outside Atom 1.0's namespace")))
                        }
                    };
                }
                Err(Event::DocType(kind)) if kind.to_lowercase().starts_with("html") => return Err(html()),
                Err(Event::Text(text)) if !text.trim().is_empty() => {
                    return Err(not_atom("text that is not XML"));
                }
                Err(_) => {}
            }
        }
    }

    /// The next child of `parent`, once all of the last one has been read.
    fn child(&mut self, parent: &Element<'_>) -> Result<Option<Element<'a>>, Failure> {
        while let Some(next) = self.next_in(parent)? {
            if let Ok(element) = next {
                return Ok(Some(element));
            }
        }
        Ok(None)
    }

    /// As `next`, up to the end of `parent`.
    fn next_in(&mut self, parent: &Element<'_>) -> Result<Option<Result<Element<'a>, Event<'a>>>, Failure> {
        if parent.is_empty {
            Ok(None)
        } else {
            Ok(Some(self.next()?).filter(|next| !matches!(next, Err(Event::End(_)))))
        }
    }

    fn pass(&mut self, element: &Element<'_>) -> Result<(), Failure> {
        if element.is_empty {
            Ok(())
        } else {
            self.reader.read_to_end(element.tag.name()).map(drop).map_err(malformed)
        }
    }

    /// Reads an element to its end, and gives the text that is directly in it.
    fn text_of(&mut self, element: &Element<'_>) -> Result<String, Failure> {
        let mut text = String::new();
        while let Some(next) = self.next_in(element)? {
            match next {
                Ok(inner) => self.pass(&inner)?,
                Err(Event::Text(part)) => text += &part,
                Err(Event::CData(part)) => text += &part,
                Err(Event::GeneralRef(name)) => {
                    match (name.resolve_char_ref().map_err(malformed)?, resolve_predefined_entity(&name)) {
                        (Some(character), _) => text.push(character),
                        (_, Some(replacement)) => text += replacement,
                        _ => text += &format!("&{};", &*name),
                    }
                }
                Err(_) => {}
            }
        }
        Ok(text.trim().to_owned())
    }

    fn change(
        &mut self,
        element: &Element<'_>,
        inherited: &[(String, String)],
        base: &Url,
    ) -> Result<Change, Failure> {
        let deleted = element.namespace == TOMBSTONES;
        let [mut id, mut edited, mut updated, mut published] = [const { None }; 4];
        if deleted {
            (id, edited) = (
                attribute(&element.tag, "ref")?.map(|id| id.trim().to_owned()),
                attribute(&element.tag, "when")?,
            );
            self.pass(element)?;
        }
        while let Some(child) = if deleted { None } else { self.child(element)? } {
            match (child.namespace, child.tag.local_name().into_inner()) {
                (ATOM, "id") => id = Some(self.text_of(&child)?),
                (APP, "edited") => edited = Some(self.text_of(&child)?),
                (ATOM, "updated") => updated = Some(self.text_of(&child)?),
                (ATOM, "published") => published = Some(self.text_of(&child)?),
                _ => self.pass(&child)?,
            }
        }

        // Of the element alone, so that it is the same on whichever page it turns up.
        let original = &self.text[element.start..self.position()];
        let hash = Digest::of(original.as_bytes()).short();
        let time = [edited, updated, published].into_iter().flatten().find(|time| !time.is_empty());
        let (id, time, problem) = match (id.filter(|id| !id.is_empty()), time.as_deref().and_then(parse_time))
        {
            (Some(id), Some(time)) => (id, time, None),
            (Some(id), None) => {
                (format!("{id} (invalid {hash:016x})"), 0, Some("it has no time that can be read"))
            }
            (None, _) => (format!("(invalid {hash:016x})"), 0, Some("it has no id")),
        };
        let xml = standalone(element, original, inherited, base)?;
        Ok(Change {
            id,
            version: Version { time, deleted, hash },
            xml,
            problem: problem.map(str::to_owned),
            page: 0,
        })
    }
}

/// The element's own text, with the namespaces, language and base that it inherited.
fn standalone(
    element: &Element<'_>,
    original: &str,
    inherited: &[(String, String)],
    base: &Url,
) -> Result<String, Failure> {
    let (opening, mut rest) = original.split_at("<".len() + element.tag.name().0.len());
    let mut xml = opening.to_owned();
    for (name, value) in inherited {
        if attribute(&element.tag, name)?.is_none() {
            xml += &format!(" {name}=\"{}\"", escape(value));
        }
    }
    // A path on this machine would mean nothing to the consumer, and is not its business.
    match element.tag.try_get_attribute("xml:base").map_err(malformed)? {
        _ if base.scheme() == "file" => {}
        None => xml += &format!(" xml:base=\"{}\"", escape(base.as_str())),
        Some(own) => {
            let whole = base
                .join(&own.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?)
                .map_err(malformed)?;
            let at = own.value.as_ptr().addr() - rest.as_ptr().addr();
            xml.extend([&rest[..at], &escape(whole.as_str())]);
            rest = &rest[at + own.value.len()..];
        }
    }
    Ok(xml + rest)
}

#[cfg(test)]
#[path = "atom_tests.rs"]
mod tests;
