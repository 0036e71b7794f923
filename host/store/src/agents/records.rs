//! What an agent stores as JSON. A field that is added here needs a default.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::Failure;
use url::Url;

/// An entry or a tombstone in a feed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    /// The id of the entry, which all of its changes share.
    pub id: String,
    /// What tells it from the other changes of that id.
    pub version: Version,
    /// The element, as the consumer gets it.
    pub xml: String,
    /// Why it cannot be delivered, if it lacks an id or a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// Which page of its walk it was read from, counted from 1.
    pub page: u32,
}

/// What tells a change from the others of its id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// Nanoseconds since 1970.
    pub time: i64,
    /// Whether it is a tombstone.
    pub deleted: bool,
    /// Stands for the element's text.
    pub hash: i64,
}

impl Version {
    /// Its time as a moment.
    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_nanosecond(self.time.into()).unwrap_or_default()
    }
}

/// How far an agent has got. Only the holder of the agent's lock changes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    /// The URL of the feed that the rest is about.
    pub feed: String,
    /// How many walks have begun, which is also the number of the latest.
    pub walks: i64,
    /// The walk that is under way. Nothing is delivered until it has found the oldest new change.
    pub walk: Option<Walk>,
    /// Where newer changes appear, in a feed whose first page had a `previous` link.
    pub cursor: Option<Url>,
    /// What makes the next poll a conditional request.
    pub validator: Option<Validator>,
    /// The next walk goes on past all changes of this time. The last one saw two versions of an id with
    /// this time on different pages, and the feed may have shifted between them.
    #[serde(rename = "doubt")]
    pub reread_from: Option<i64>,
    /// With `start: now`, queued changes up to this time are noted and not delivered.
    #[serde(rename = "floor")]
    pub skip_until: Option<i64>,
    /// When the feed last answered.
    pub polled: Option<Timestamp>,
    /// Why the feed has not answered since.
    pub feed_error: Option<Failure>,
    /// How many changes have been delivered with success.
    pub delivered: u64,
    /// The id and the time of the last change that had its turn.
    pub last: Option<(String, Timestamp)>,
    /// The id of the change that stopped the daemon, and why it did.
    pub blocked: Option<(String, Failure)>,
}

/// A reading of the feed, from its newest page back to what is known, that has not come to its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Walk {
    /// The page to read next.
    pub next: Url,
    /// What it has found on the pages before.
    #[serde(flatten)]
    pub so_far: WalkSoFar,
}

/// What a walk has found on the pages that it has read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WalkSoFar {
    /// How many pages it has read.
    pub pages: u32,
    /// Whether it has come across a change that was delivered. Only from there on can it end early.
    #[serde(rename = "anchored")]
    pub has_met_known: bool,
    /// The newest time on its first page. What has been added to the feed since is no older.
    pub newest: i64,
    /// The position's cursor, once the walk is complete.
    pub cursor: Option<Url>,
    /// The position's validator, once the walk is complete.
    pub validator: Option<Validator>,
    /// The position's `reread_from`, once the walk is complete.
    #[serde(rename = "doubt")]
    pub reread_from: Option<i64>,
}

/// What lets the next fetch of a page be skipped if the page has not changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Validator {
    /// The value of `ETag`.
    Tag(String),
    /// The value of `Last-Modified`.
    Modified(String),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_that_was_under_way_is_stored_as_it_was_released() {
        let stored = r#"{"next":"https://cms.test/2","pages":1,"anchored":true,"newest":1798761600123456789,"cursor":null,"validator":{"Tag":"a"},"doubt":-5}"#;
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Walk>(stored).unwrap()).unwrap(), stored);
    }
}
