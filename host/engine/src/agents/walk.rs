//! Reading a feed, one page and one commit at a time, so that a crash or an outage costs one page.
//!
//! New changes appear at the top and push the rest down. So whatever lies below a change that an
//! earlier walk read was read by that walk too, and a walk can end at a page with nothing new.

use std::collections::HashSet;

use sluicegate_runtime::{Digest, Failure};
use url::Url;

use super::atom::Page;
use super::fetch::Fetcher;
use super::standing::Standing;
use sluicegate_store::QueryError;
use sluicegate_store::agents::{AgentRows, Change, Ledger, Position, QueueOrder, Validator, Walk};

/// After this many pages in a row that repeat earlier ones, links that never repeat are a loop too.
const MOST_REPEATS: u32 = 1000;

/// What one poll has come across, so that it cannot go round for ever.
#[derive(Default)]
pub(super) struct Trail {
    links: HashSet<i64>,
    contents: HashSet<i64>,
    repeats: u32,
}

impl Trail {
    /// Notes a page, and takes away its links to where the poll has been.
    fn cut_loops(&mut self, url: &Url, page: &mut Page) {
        let short = |url: &Url| Digest::of(url.as_str().as_bytes()).short();
        let content = page.changes.iter().fold(0_i64, |sum, change| sum.wrapping_add(change.version.hash));
        self.links.insert(short(url));
        self.repeats = if self.contents.insert(content) { 0 } else { self.repeats + 1 };
        let is_loop = |link: &mut Url| self.repeats >= MOST_REPEATS || self.links.contains(&short(link));
        page.older.take_if(is_loop);
        if self.links.len() > 1 {
            page.newer.take_if(is_loop);
        }
    }
}

/// A page that has been fetched for a position, or `None` where it has not changed.
pub(super) struct Fetched(Option<(Page, Option<Validator>)>);

/// Fetches the page that comes next.
pub(super) async fn fetch(
    fetcher: &Fetcher,
    position: &Position,
    trail: &mut Trail,
) -> Result<Fetched, Failure> {
    let (url, known) = match &position.walk {
        Some(walk) => (&walk.next, None),
        None => (position.cursor.as_ref().unwrap_or(&fetcher.feed), position.validator.as_ref()),
    };
    let mut fetched = fetcher.page(url, known).await?;
    fetched.iter_mut().for_each(|(page, _)| trail.cut_loops(url, page));
    Ok(Fetched(fetched))
}

/// Queues what is new on a page and moves the position. It says whether there is more to read.
pub(super) async fn absorb(
    ledger: &Ledger,
    position: &mut Position,
    fetched: Fetched,
    from_now: bool,
) -> Result<bool, Failure> {
    ledger
        .commit(position, move |rows, position| {
            (position.polled, position.feed_error) = (Some(jiff::Timestamp::now()), None);
            let Some((page, validator)) = fetched.0 else { return Ok(false) };
            if position.cursor.is_some() {
                forward(rows, position, page, validator)
            } else {
                backward(rows, position, page, validator, from_now)
            }
        })
        .await
}

/// Gives up a walk whose next page is gone. The next one starts from the top again.
pub(super) fn abandon(rows: &AgentRows<'_>, position: &mut Position) -> Result<(), QueryError> {
    if position.walk.take().is_none() {
        return Ok(());
    }
    // If it was the walk that `start: now` begins with, the next one takes its place.
    position.walks -= i64::from(position.skip_until.is_some());
    rows.clear_queue()
}

fn forward(
    rows: &AgentRows<'_>,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
) -> Result<bool, QueryError> {
    position.walks += 1;
    let (has_changes, newer) =
        (!page.changes.is_empty(), page.newer.filter(|newer| Some(newer) != position.cursor.as_ref()));
    queue_new(rows, position.walks, page.changes, 1, QueueOrder::AsListed)?;
    position.validator = validator.filter(|_| newer.is_none());
    Ok(newer.map(|newer| position.cursor = Some(newer)).is_some() && has_changes)
}

fn backward(
    rows: &AgentRows<'_>,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
    from_now: bool,
) -> Result<bool, QueryError> {
    let Page { changes, mut older, newer } = page;
    let latest_time = changes.iter().map(|change| change.version.time).max();
    let (pages, mut has_met_known, newest, mut reread_from, cursor, validator) = match position.walk.take() {
        Some(walk) => {
            (walk.pages + 1, walk.has_met_known, walk.newest, walk.reread_from, walk.cursor, walk.validator)
        }
        None => {
            if from_now && position.walks == 0 {
                // With a cursor, older pages are never looked at again, and need not be noted.
                position.skip_until = Some(latest_time.unwrap_or(i64::MAX));
                older.take_if(|_| newer.is_some());
            }
            position.walks += 1;
            (1, false, latest_time.unwrap_or(i64::MIN), None, newer, validator)
        }
    };
    let order = if cursor.is_none() { QueueOrder::ByTime } else { QueueOrder::AsListed };
    let Found { new, met, passed_over } = queue_new(rows, position.walks, changes, pages, order)?;
    has_met_known |= !met.is_empty();
    // It may have been added at the top since this walk began, and been pushed down to here.
    reread_from = passed_over.into_iter().filter(|time| *time >= newest).chain(reread_from).min();
    if has_met_known
        && new == 0
        && latest_time.is_some_and(|time| position.reread_from.is_none_or(|reread_from| time < reread_from))
    {
        older = None;
    }
    if let Some(next) = older {
        met.iter().try_for_each(|id| rows.note_met(id, position.walks))?;
        position.walk = Some(Walk { next, pages, has_met_known, newest, cursor, validator, reread_from });
        return Ok(true);
    }
    position.reread_from = reread_from;
    (position.validator, position.cursor) =
        (validator.filter(|_| cursor.is_none() && reread_from.is_none()), cursor);
    Ok(position.cursor.is_some())
}

#[derive(Default)]
struct Found {
    new: usize,
    /// The ids whose latest is on the page.
    met: HashSet<String>,
    /// The times of rivals that were not queued, because their latest was on an earlier page.
    passed_over: Vec<i64>,
}

/// Queues the changes that are new.
fn queue_new(
    rows: &AgentRows<'_>,
    walk: i64,
    changes: Vec<Change>,
    page: u32,
    order: QueueOrder,
) -> Result<Found, QueryError> {
    let mut found = Found::default();
    for change in changes {
        let latest = rows.latest(&change.id)?;
        let was_met_earlier = latest.as_ref().is_some_and(|latest| latest.met_by_walk == walk);
        match Standing::of(change.version, latest.map(|latest| latest.version)) {
            Standing::Same => drop(found.met.insert(change.id)),
            Standing::Superseded => {}
            // A rival that is listed below the latest is one that the latest replaced.
            Standing::Rival if found.met.contains(&change.id) => {}
            Standing::Rival if was_met_earlier => found.passed_over.push(change.version.time),
            Standing::Rival | Standing::Newer => {
                rows.enqueue(&Change { page, ..change }, order)?;
                found.new += 1;
            }
        }
    }
    Ok(found)
}
