//! How a change compares with what has been delivered for its id.

use std::cmp::Ordering;

use sluicegate_store::agents::Version;

/// How a change stands to the newest that has been delivered for its id.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Standing {
    Superseded,
    Same,
    /// It has the same time, and other content.
    Rival,
    Newer,
}

impl Standing {
    pub(super) fn of(version: Version, latest: Option<Version>) -> Self {
        let Some(latest) = latest else { return Self::Newer };
        // At the same time, a tombstone is the later.
        match (version.time, version.deleted).cmp(&(latest.time, latest.deleted)) {
            Ordering::Greater => Self::Newer,
            Ordering::Less => Self::Superseded,
            Ordering::Equal if version.hash == latest.hash => Self::Same,
            Ordering::Equal => Self::Rival,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_ordered_by_time_and_a_tombstone_wins_a_tie() {
        let entry = Version { time: 5, deleted: false, hash: 1 };
        let tombstone = Version { deleted: true, ..entry };
        assert_eq!(Standing::of(entry, None), Standing::Newer);
        assert_eq!(Standing::of(entry, Some(entry)), Standing::Same);
        assert_eq!(Standing::of(Version { hash: 2, ..entry }, Some(entry)), Standing::Rival);
        assert_eq!(Standing::of(tombstone, Some(entry)), Standing::Newer);
        assert_eq!(Standing::of(entry, Some(tombstone)), Standing::Superseded);
        assert_eq!(Standing::of(Version { time: 6, ..entry }, Some(tombstone)), Standing::Newer);
    }
}
