//! Reading a feed into the queue, one page and one commit at a time, so that a crash or an outage costs
//! one page.
//!
//! Most feeds are read *backward*. New changes appear at the top and push the rest down, so whatever lies
//! below a change that an earlier walk read was read by that walk too. A walk therefore follows the links
//! to older pages until it has met such a change and then finds a page with nothing new. Nothing is
//! delivered meanwhile, since the oldest new change is the last to be found.
//!
//! A feed whose first page has a `previous` link offers a *cursor*: a page on which only newer changes
//! appear. After one walk back through its history it is read *forward*, from cursor to cursor, and each
//! page can be delivered at once.
//!
//! A feed may shift while it is being read. That can only repeat changes, which is harmless, with one
//! exception: two *rival* versions of an entry, with the same time, can be told apart by nothing but their
//! order in the feed. Where a walk cannot be sure of that order, it sets `reread_from`, and the next walk
//! reads back past that time again.

use std::collections::HashSet;

use sluicegate_runtime::Failure;
use sluicegate_store::QueryError;
use sluicegate_store::agents::{AgentRows, Change, Ledger, Position, QueueOrder, Validator, Walk, WalkSoFar};
use sluicegate_workflow::Beginning;

use super::atom::Page;
use super::fetch::{Fetched, Fetcher};
use super::loops::LoopGuard;
use super::standing::Standing;

/// Whether there is more to read at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Progress {
    MorePages,
    UpToDate,
}

/// Fetches the page that comes next: that of the walk under way, or else the one that is polled.
pub(super) async fn fetch_next(
    fetcher: &Fetcher,
    position: &Position,
    guard: &mut LoopGuard,
) -> Result<Fetched, Failure> {
    let (url, known) = match &position.walk {
        Some(walk) => (&walk.next, None),
        None => (position.cursor.as_ref().unwrap_or(&fetcher.feed), position.validator.as_ref()),
    };
    let mut fetched = fetcher.fetch(url, known).await?;
    if let Fetched::Page { page, .. } = &mut fetched {
        guard.visit(url, page);
    }
    Ok(fetched)
}

/// Queues what is new on a page and moves the position, in one commit.
pub(super) async fn record_page(
    ledger: &Ledger,
    position: &mut Position,
    fetched: Fetched,
    beginning: Beginning,
) -> Result<Progress, Failure> {
    let record = move |rows: &AgentRows<'_>, position: &mut Position| {
        position.polled = Some(jiff::Timestamp::now());
        position.feed_error = None;
        match fetched {
            Fetched::Unchanged => Ok(Progress::UpToDate),
            Fetched::Page { page, validator } if position.cursor.is_some() => {
                read_forward(rows, position, page, validator)
            }
            Fetched::Page { page, validator } => read_backward(rows, position, page, validator, beginning),
        }
    };
    ledger.commit(position, record).await
}

/// Gives up a walk whose next page is gone. The next one starts from the top again.
pub(super) fn abandon(rows: &AgentRows<'_>, position: &mut Position) -> Result<(), QueryError> {
    if position.walk.take().is_none() {
        return Ok(());
    }
    // If it was the walk that `start: now` begins with, the next one takes its place.
    if position.skip_until.is_some() {
        position.walks -= 1;
    }
    rows.clear_queue()
}

fn read_forward(
    rows: &AgentRows<'_>,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
) -> Result<Progress, QueryError> {
    position.walks += 1;
    let had_changes = !page.changes.is_empty();
    queue_new(rows, page.changes, position.walks, 1, QueueOrder::AsListed)?;
    if page.newer.is_none() || page.newer == position.cursor {
        position.validator = validator;
        return Ok(Progress::UpToDate);
    }
    position.cursor = page.newer;
    position.validator = None;
    Ok(if had_changes { Progress::MorePages } else { Progress::UpToDate })
}

fn read_backward(
    rows: &AgentRows<'_>,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
    beginning: Beginning,
) -> Result<Progress, QueryError> {
    let Page { changes, mut older, newer } = page;
    let newest_on_page = changes.iter().map(|change| change.version.time).max();
    let mut walk = match position.walk.take() {
        Some(Walk { so_far, .. }) => WalkSoFar { pages: so_far.pages + 1, ..so_far },
        None => {
            if beginning == Beginning::Now && position.walks == 0 {
                position.skip_until = Some(newest_on_page.unwrap_or(i64::MAX));
                // With a cursor, older pages are never looked at again, and need not be noted.
                if newer.is_some() {
                    older = None;
                }
            }
            position.walks += 1;
            let newest = newest_on_page.unwrap_or(i64::MIN);
            WalkSoFar { pages: 1, has_met_known: false, newest, cursor: newer, validator, reread_from: None }
        }
    };

    let order = if walk.cursor.is_some() { QueueOrder::AsListed } else { QueueOrder::ByTime };
    let found = queue_new(rows, changes, position.walks, walk.pages, order)?;
    walk.has_met_known |= !found.known_ids.is_empty();
    // Such a rival may have been added at the top since this walk began, and been pushed down to here.
    let doubtful = found.passed_over.into_iter().filter(|time| *time >= walk.newest);
    walk.reread_from = doubtful.chain(walk.reread_from).min();

    let is_past_rereading =
        newest_on_page.is_some_and(|time| position.reread_from.is_none_or(|from| time < from));
    let has_read_enough = walk.has_met_known && found.queued == 0 && is_past_rereading;
    let Some(next) = older.filter(|_| !has_read_enough) else { return Ok(finish(position, walk)) };
    for id in &found.known_ids {
        rows.note_met(id, position.walks)?;
    }
    position.walk = Some(Walk { next, so_far: walk });
    Ok(Progress::MorePages)
}

/// Has the position take over what a complete walk has learnt.
fn finish(position: &mut Position, walk: WalkSoFar) -> Progress {
    // The validator is the first page's. It is of no use for a cursor, and would prevent a rereading.
    let polls_first_page = walk.cursor.is_none() && walk.reread_from.is_none();
    position.validator = walk.validator.filter(|_| polls_first_page);
    position.reread_from = walk.reread_from;
    position.cursor = walk.cursor;
    if position.cursor.is_some() { Progress::MorePages } else { Progress::UpToDate }
}

/// What was on a page.
#[derive(Default)]
struct Found {
    /// How many of its changes were new.
    queued: usize,
    /// The ids whose latest delivered change is on the page.
    known_ids: HashSet<String>,
    /// The times of rivals that were not queued, because their latest was on an earlier page of this walk.
    passed_over: Vec<i64>,
}

/// Queues the changes that are new, which are on page number `page` of walk number `walk`.
fn queue_new(
    rows: &AgentRows<'_>,
    changes: Vec<Change>,
    walk: i64,
    page: u32,
    order: QueueOrder,
) -> Result<Found, QueryError> {
    let mut found = Found::default();
    for change in changes {
        let latest = rows.latest(&change.id)?;
        let was_met_earlier = latest.as_ref().is_some_and(|latest| latest.met_by_walk == walk);
        match Standing::of(change.version, latest.map(|latest| latest.version)) {
            Standing::Same => {
                found.known_ids.insert(change.id);
            }
            Standing::Superseded => {}
            // A rival that is listed below the latest is one that the latest replaced.
            Standing::Rival if found.known_ids.contains(&change.id) => {}
            Standing::Rival if was_met_earlier => found.passed_over.push(change.version.time),
            Standing::Rival | Standing::Newer => {
                rows.enqueue(&Change { page, ..change }, order)?;
                found.queued += 1;
            }
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use sluicegate_store::Store;
    use sluicegate_store::agents::Version;
    use tempfile::TempDir;
    use url::Url;

    use super::*;

    struct Reading {
        ledger: Ledger,
        position: Position,
        _folder: TempDir,
    }

    fn link(name: &str) -> Option<Url> {
        Some(format!("https://cms.test/{name}").parse().unwrap())
    }

    /// A page whose entries have these times, which are their ids too.
    fn page(times: &[i64], older: Option<Url>, newer: Option<Url>) -> Page {
        let change = |&time: &i64| Change {
            id: time.to_string(),
            version: Version { time, deleted: false, hash: 0 },
            xml: String::new(),
            problem: None,
            page: 0,
        };
        Page { changes: times.iter().map(change).collect(), older, newer }
    }

    impl Reading {
        async fn new() -> Self {
            let folder = TempDir::new().unwrap();
            let (ledger, position) =
                Ledger::open(&Store::open(folder.path()).unwrap(), "mirror").await.unwrap();
            Self { ledger, position, _folder: folder }
        }

        async fn read(&mut self, page: Page) -> Progress {
            let fetched = Fetched::Page { page, validator: None };
            record_page(&self.ledger, &mut self.position, fetched, Beginning::Beginning).await.unwrap()
        }

        /// Settles all that is queued, and gives the times in their order.
        async fn deliver(&mut self) -> Vec<i64> {
            let batch = self.ledger.queued().unwrap();
            let times = batch.iter().map(|due| due.change.version.time).collect();
            let settle = move |rows: &AgentRows<'_>, position: &mut Position| {
                batch.iter().try_for_each(|due| rows.settle(due, None, position.walks))
            };
            self.ledger.commit(&mut self.position, settle).await.unwrap();
            times
        }
    }

    #[tokio::test]
    async fn a_later_walk_ends_at_the_first_page_that_has_nothing_new() {
        let mut reading = Reading::new().await;
        assert_eq!(reading.read(page(&[4, 3], link("2"), None)).await, Progress::MorePages);
        assert_eq!(reading.read(page(&[2, 1], None, None)).await, Progress::UpToDate);
        assert_eq!(reading.deliver().await, [1, 2, 3, 4]);

        assert_eq!(reading.read(page(&[5, 4], link("2"), None)).await, Progress::MorePages);
        assert_eq!(reading.read(page(&[3, 2], link("3"), None)).await, Progress::UpToDate);
        assert_eq!(reading.deliver().await, [5]);
    }

    #[tokio::test]
    async fn a_cursor_is_followed_forward_in_the_order_of_its_pages() {
        let mut reading = Reading::new().await;
        assert_eq!(reading.read(page(&[1], None, link("after-1"))).await, Progress::MorePages);
        assert_eq!(reading.deliver().await, [1]);
        assert_eq!(reading.read(page(&[2, 3], None, link("after-2"))).await, Progress::MorePages);
        assert_eq!(reading.deliver().await, [3, 2]);
        assert_eq!(reading.read(page(&[], None, None)).await, Progress::UpToDate);
        assert_eq!(reading.position.cursor, link("after-2"));
    }

    #[tokio::test]
    async fn an_abandoned_walk_leaves_nothing_to_deliver_out_of_order() {
        let mut reading = Reading::new().await;
        reading.read(page(&[4, 3], link("gone"), None)).await;
        reading.ledger.commit(&mut reading.position, abandon).await.unwrap();
        assert!(reading.position.walk.is_none());
        assert_eq!(reading.deliver().await, [0; 0]);
    }
}
