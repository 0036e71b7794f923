//! JSON Pointers, by which a check says which part of a file it means.

use std::fmt;

/// The way to a part of a document, as a JSON Pointer. The default is the whole document.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pointer(String);

impl Pointer {
    /// The pointer to one key or index of this part.
    #[must_use]
    pub fn child(&self, key: impl fmt::Display) -> Self {
        let escaped = key.to_string().replace('~', "~0").replace('/', "~1");
        Self(format!("{}/{escaped}", self.0))
    }

    /// This pointer, followed by another that is relative to it.
    #[must_use]
    pub fn join(&self, rest: &str) -> Self {
        Self(format!("{}{rest}", self.0))
    }

    /// The keys and indexes on the way, outermost first.
    pub fn keys(&self) -> impl Iterator<Item = String> + '_ {
        self.0.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
    }

    /// The pointer in the notation of RFC 6901.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it points at the whole document.
    pub(crate) fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `other` points at this part or at something inside it.
    pub(crate) fn contains(&self, other: &Self) -> bool {
        other.0.strip_prefix(&self.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_with_a_slash_or_a_tilde_stays_one_key() {
        let pointer = Pointer::default().child("a/b~1").child(2);
        assert_eq!(pointer.as_str(), "/a~1b~01/2");
        assert_eq!(pointer.keys().collect::<Vec<_>>(), ["a/b~1", "2"]);
    }

    #[test]
    fn a_part_does_not_contain_one_whose_key_merely_begins_the_same() {
        let first = Pointer::default().child(1);
        assert!(first.contains(&first));
        assert!(first.contains(&first.child("with")));
        assert!(!first.contains(&Pointer::default().child(10)));
    }
}
