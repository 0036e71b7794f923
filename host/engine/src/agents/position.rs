//! How far an agent has got. Only the holder of the agent's lock changes it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::Failure;
use url::Url;

use super::fetch::Validator;

/// It is stored as JSON, so a field that is added needs a default.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Position {
    pub(super) feed: String,
    /// How many walks have begun.
    pub(super) walks: i64,
    /// The walk that is under way. Nothing is delivered until it has found the oldest new change.
    pub(super) walk: Option<Walk>,
    /// Where newer changes appear, in a feed whose first page had a `previous` link.
    pub(super) cursor: Option<Url>,
    /// Of the page that is polled.
    pub(super) validator: Option<Validator>,
    /// The next walk goes on past all changes of this time. The last saw two versions of an id with
    /// this time on different pages, and the feed may have shifted between them.
    pub(super) doubt: Option<i64>,
    /// With `start: now`, queued changes up to this time are noted and not delivered.
    pub(super) floor: Option<i64>,

    pub(super) polled: Option<Timestamp>,
    pub(super) feed_error: Option<Failure>,
    pub(super) delivered: u64,
    pub(super) last: Option<(String, Timestamp)>,
    /// The id of the change that stopped the daemon, and why.
    pub(super) blocked: Option<(String, Failure)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Walk {
    pub(super) next: Url,
    pub(super) pages: u32,
    /// Whether it has come across a change that was delivered. Only from there on can it end early.
    pub(super) anchored: bool,
    /// The newest time on its first page. What has been added since is no older.
    pub(super) newest: i64,
    /// What the position takes over when the walk is complete.
    pub(super) cursor: Option<Url>,
    pub(super) validator: Option<Validator>,
    pub(super) doubt: Option<i64>,
}
