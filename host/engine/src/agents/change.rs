//! One change in a feed, and how it compares with what has been delivered.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An entry or a tombstone. It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) id: String,
    pub(super) version: Version,
    pub(super) xml: String,
    /// Why it cannot be delivered, if it lacks an id or a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) problem: Option<String>,
    /// Counts the pages of the walk that read it.
    pub(super) page: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    /// Nanoseconds since 1970.
    pub(super) time: i64,
    pub(super) deleted: bool,
    /// Stands for the element's text.
    pub(super) hash: i64,
}

/// How a change stands to the newest that has been delivered for its id.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    Superseded,
    Same,
    /// It has the same time, and other content.
    Rival,
    Newer,
}

impl Version {
    pub(super) fn against(self, latest: Option<Self>) -> Standing {
        // At the same time, a tombstone is the later.
        match latest.map(|latest| ((self.time, self.deleted).cmp(&(latest.time, latest.deleted)), latest)) {
            None | Some((std::cmp::Ordering::Greater, _)) => Standing::Newer,
            Some((std::cmp::Ordering::Less, _)) => Standing::Superseded,
            Some((_, latest)) if latest.hash == self.hash => Standing::Same,
            Some(_) => Standing::Rival,
        }
    }

    pub(super) fn timestamp(self) -> Timestamp {
        Timestamp::from_nanosecond(self.time.into()).unwrap_or_default()
    }
}
