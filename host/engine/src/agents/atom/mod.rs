//! Reading one page of an Atom feed: its links, and each entry and tombstone as a document of its own.

mod change;
#[cfg(test)]
mod tests;
mod xml;

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use sluicegate_runtime::{Code, Failure};
use sluicegate_store::agents::Change;
use url::Url;

use self::change::Inherited;
use self::xml::{Element, Node, Reader, Vocabulary};

/// One page of a feed.
#[derive(Debug, Default)]
pub(super) struct Page {
    /// In the order of the page.
    pub(super) changes: Vec<Change>,
    /// The `prev-archive` link or, failing that, the `next` link.
    pub(super) older: Option<Url>,
    /// The `previous` link.
    pub(super) newer: Option<Url>,
}

/// A page that is cut off or broken may well be whole the next time, so this is a temporary error.
fn malformed(why: impl std::fmt::Display) -> Failure {
    Failure::of(Code::MalformedFeed, format!("the feed is cut off or is not well-formed XML: {why}"))
}

/// Decodes a page as RFC 7303 says: by its byte order mark, else its `charset`, else its declaration.
pub(super) fn decode<'a>(bytes: &'a [u8], charset: Option<&str>) -> Result<Cow<'a, str>, Failure> {
    let labelled = charset.and_then(|label| Encoding::for_label(label.as_bytes()));
    let (text, encoding, has_errors) =
        labelled.or_else(|| declared_encoding(bytes)).unwrap_or(UTF_8).decode(bytes);
    if has_errors {
        return Err(malformed(format!("it is not valid {}", encoding.name())));
    }
    Ok(text)
}

fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]);
    match quick_xml::Reader::from_str(head.trim_start()).read_event() {
        // The declaration was readable as ASCII, so the page is not UTF-16 whatever it says.
        Ok(Event::Decl(declaration)) => declaration.encoder().map(Encoding::output_encoding),
        _ => None,
    }
}

/// Parses the page that was read from `url`. No entity but XML's own five is ever resolved.
pub(super) fn parse(text: &str, url: &Url) -> Result<Page, Failure> {
    let mut reader = Reader::new(text.trim_start());
    let feed = read_root(&mut reader)?;
    let inherited = Inherited::from_feed(&feed, url)?;

    let mut page = Page::default();
    let mut next = None;
    while let Some(element) = reader.next_child(&feed)? {
        match element.name() {
            (Vocabulary::Atom, "entry") | (Vocabulary::Tombstones, "deleted-entry") => {
                page.changes.push(change::read(&mut reader, &element, &inherited)?);
            }
            (Vocabulary::Atom, "link") => {
                let relation = element.attribute("rel")?.unwrap_or_default().to_lowercase();
                match relation.trim().trim_start_matches("http://www.iana.org/assignments/relation/") {
                    "prev-archive" => page.older = link_target(&element, &inherited.base)?,
                    "next" => next = link_target(&element, &inherited.base)?,
                    "previous" | "prev" => page.newer = link_target(&element, &inherited.base)?,
                    _ => {}
                }
                reader.read_text(&element)?;
            }
            _ => reader.skip(&element)?,
        }
    }
    page.older = page.older.or(next);
    Ok(page)
}

/// Reads up to the start of the `feed` element, or says what the document is instead.
fn read_root<'a>(reader: &mut Reader<'a>) -> Result<Element<'a>, Failure> {
    let not_atom = |what: &str| Failure::of(Code::NotAtom, format!("the feed is {what}, not an Atom feed"));
    let html =
        || not_atom("an HTML page").hint("if it is a login page, give the agent credentials with `auth`");
    let root = loop {
        match reader.next_node()? {
            Node::Start(root) => break root,
            Node::Other(Event::DocType(kind)) if kind.to_lowercase().starts_with("html") => {
                return Err(html());
            }
            Node::Other(Event::Text(text)) if !text.trim().is_empty() => {
                return Err(not_atom("text that is not XML"));
            }
            Node::End | Node::Other(_) => {}
        }
    };
    let (vocabulary, name) = root.name();
    match (vocabulary, name.to_lowercase().as_str()) {
        (Vocabulary::Atom, "feed") => Ok(root),
        (_, "html" | "head" | "body" | "meta" | "title" | "script" | "form" | "div") => Err(html()),
        (_, "rss" | "rdf") => Err(not_atom("an RSS document")),
        (_, name) => Err(not_atom(&format!("XML whose root is `{name}` outside Atom 1.0's namespace"))),
    }
}

fn link_target(link: &Element<'_>, feed_base: &Url) -> Result<Option<Url>, Failure> {
    let base = feed_base.join(&link.attribute("xml:base")?.unwrap_or_default()).map_err(malformed)?;
    link.attribute("href")?.map(|href| base.join(&href).map_err(malformed)).transpose()
}
