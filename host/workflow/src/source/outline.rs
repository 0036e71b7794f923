//! A YAML or JSON document with nothing but its keys and their positions.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use crate::Pointer;

/// The entries of a map or the items of a list. A scalar has none.
#[derive(Debug, Default)]
pub(super) struct Outline {
    parts: Vec<Part>,
}

#[derive(Debug)]
struct Part {
    /// The key in a map, or the index in a list.
    key: String,
    position: Location,
    inside: Outline,
}

impl Outline {
    /// The position of the innermost part on the way to `at` that is written, if any is.
    pub(super) fn position_of(&self, at: &Pointer) -> Option<Location> {
        let mut outline = self;
        let mut position = None;
        for key in at.keys() {
            let Some(part) = outline.parts.iter().find(|part| part.key == key) else { break };
            position = Some(part.position);
            outline = &part.inside;
        }
        position
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

macro_rules! scalars_have_no_parts {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<Outline, E> { Ok(Outline::default()) })*
    };
}

impl<'de> Visitor<'de> for OutlineVisitor {
    type Value = Outline;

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

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Outline, A::Error> {
        let mut parts = Vec::new();
        while let Some(item) = items.next_element::<Spanned<Outline>>()? {
            parts.push(Part { key: parts.len().to_string(), position: item.referenced, inside: item.value });
        }
        Ok(Outline { parts })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Outline, A::Error> {
        let mut parts = Vec::new();
        while let Some((key, inside)) = entries.next_entry::<Spanned<String>, Outline>()? {
            parts.push(Part { key: key.value, position: key.referenced, inside });
        }
        Ok(Outline { parts })
    }
}
