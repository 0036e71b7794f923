//! Stepping through XML one element at a time, with no tree in memory.

use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::name::{Namespace, ResolveResult};
use quick_xml::{NsReader, XmlVersion};
use sluicegate_runtime::Failure;

use super::malformed;

/// The namespace of an element, as far as a feed's reader cares.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vocabulary {
    Atom,
    /// The Atom Publishing Protocol, which has `edited`.
    Publishing,
    /// RFC 6721, which has `deleted-entry`.
    Tombstones,
    Other,
}

/// An element whose start has been read.
pub(super) struct Element<'a> {
    pub(super) tag: BytesStart<'a>,
    vocabulary: Vocabulary,
    /// Whether it was written `<name/>`, so that no end is to come.
    is_empty: bool,
    /// Where its `<` is in the text.
    offset: usize,
}

pub(super) enum Node<'a> {
    Start(Element<'a>),
    End,
    /// Text, a comment, a declaration and the like.
    Other(Event<'a>),
}

/// Whoever is given an element reads it to its end, or skips it, before asking for its next sibling.
pub(super) struct Reader<'a> {
    events: NsReader<&'a [u8]>,
    text: &'a str,
}

impl Element<'_> {
    /// Its namespace, and its name without a prefix.
    pub(super) fn name(&self) -> (Vocabulary, &str) {
        (self.vocabulary, self.tag.local_name().into_inner())
    }

    pub(super) fn attribute(&self, name: &str) -> Result<Option<String>, Failure> {
        self.tag.try_get_attribute(name).map_err(malformed)?.as_ref().map(value_of).transpose()
    }
}

/// An attribute's value, with its references resolved.
pub(super) fn value_of(attribute: &Attribute<'_>) -> Result<String, Failure> {
    Ok(attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned())
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { events: NsReader::from_str(text), text }
    }

    /// The end of the text is an error, since nobody reads past the end of the root.
    pub(super) fn next_node(&mut self) -> Result<Node<'a>, Failure> {
        let offset = self.offset();
        let (namespace, event) = self.events.read_resolved_event().map_err(malformed)?;
        let vocabulary = match namespace {
            ResolveResult::Bound(Namespace("http://www.w3.org/2005/Atom")) => Vocabulary::Atom,
            ResolveResult::Bound(Namespace("http://www.w3.org/2007/app")) => Vocabulary::Publishing,
            ResolveResult::Bound(Namespace("http://purl.org/atompub/tombstones/1.0")) => {
                Vocabulary::Tombstones
            }
            _ => Vocabulary::Other,
        };
        match event {
            Event::Start(tag) => Ok(Node::Start(Element { tag, vocabulary, is_empty: false, offset })),
            Event::Empty(tag) => Ok(Node::Start(Element { tag, vocabulary, is_empty: true, offset })),
            Event::End(_) => Ok(Node::End),
            Event::Eof => Err(malformed("it ends too soon")),
            other => Ok(Node::Other(other)),
        }
    }

    fn next_node_in(&mut self, parent: &Element<'_>) -> Result<Node<'a>, Failure> {
        if parent.is_empty { Ok(Node::End) } else { self.next_node() }
    }

    /// The next element in `parent`, or `None` once its end has been read.
    pub(super) fn next_child(&mut self, parent: &Element<'_>) -> Result<Option<Element<'a>>, Failure> {
        loop {
            match self.next_node_in(parent)? {
                Node::Start(child) => return Ok(Some(child)),
                Node::End => return Ok(None),
                Node::Other(_) => {}
            }
        }
    }

    pub(super) fn skip(&mut self, element: &Element<'_>) -> Result<(), Failure> {
        if !element.is_empty {
            self.events.read_to_end(element.tag.name()).map_err(malformed)?;
        }
        Ok(())
    }

    /// Reads an element to its end, and gives the text that is directly in it, trimmed.
    pub(super) fn read_text(&mut self, element: &Element<'_>) -> Result<String, Failure> {
        let mut text = String::new();
        loop {
            match self.next_node_in(element)? {
                Node::Start(inner) => self.skip(&inner)?,
                Node::Other(Event::Text(part)) => text += &part,
                Node::Other(Event::CData(part)) => text += &part,
                Node::Other(Event::GeneralRef(reference)) => text += &resolve(&reference)?,
                Node::Other(_) => {}
                Node::End => return Ok(text.trim().to_owned()),
            }
        }
    }

    /// An element as it is written, once it has been read to its end.
    pub(super) fn source_of(&self, element: &Element<'_>) -> &'a str {
        &self.text[element.offset..self.offset()]
    }

    fn offset(&self) -> usize {
        self.events.buffer_position() as usize
    }
}

/// What a reference stands for. One to an entity that XML does not predefine stays as it is written.
fn resolve(reference: &BytesRef<'_>) -> Result<String, Failure> {
    if let Some(character) = reference.resolve_char_ref().map_err(malformed)? {
        return Ok(character.to_string());
    }
    Ok(match resolve_predefined_entity(reference) {
        Some(replacement) => replacement.to_owned(),
        None => format!("&{};", &**reference),
    })
}
