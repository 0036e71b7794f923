//! Reading a feed, one page and one commit at a time, so that a crash or an outage costs one page.
//!
//! New changes appear at the top and push the rest down. So whatever lies below a change that an
//! earlier walk read was read by that walk too, and a walk can end at a page with nothing new.

use std::collections::HashSet;

use rusqlite::Connection;
use sluicegate_runtime::{Digest, Failure};
use url::Url;

use super::atom::Page;
use super::change::{Change, Standing};
use super::fetch::{Fetcher, Validator};
use super::ledger::{Ledger, Rows};
use super::position::{Position, Walk};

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
        .commit(position, move |db, agent, position| {
            (position.polled, position.feed_error) = (Some(jiff::Timestamp::now()), None);
            let Some((page, validator)) = fetched.0 else { return Ok(false) };
            if position.cursor.is_some() {
                forward(db, agent, position, page, validator)
            } else {
                backward(db, agent, position, page, validator, from_now)
            }
        })
        .await
}

/// Gives up a walk whose next page is gone. The next one starts from the top again.
pub(super) fn abandon(db: &Connection, agent: Rows, position: &mut Position) -> rusqlite::Result<()> {
    if position.walk.take().is_none() {
        return Ok(());
    }
    // If it was the walk that `start: now` begins with, the next one takes its place.
    position.walks -= i64::from(position.floor.is_some());
    agent.clear_queue(db)
}

fn forward(
    db: &Connection,
    agent: Rows,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
) -> rusqlite::Result<bool> {
    position.walks += 1;
    let (has_changes, newer) =
        (!page.changes.is_empty(), page.newer.filter(|newer| Some(newer) != position.cursor.as_ref()));
    queue_new(db, agent, position.walks, page.changes, 1, false)?;
    position.validator = validator.filter(|_| newer.is_none());
    Ok(newer.map(|newer| position.cursor = Some(newer)).is_some() && has_changes)
}

fn backward(
    db: &Connection,
    agent: Rows,
    position: &mut Position,
    page: Page,
    validator: Option<Validator>,
    from_now: bool,
) -> rusqlite::Result<bool> {
    let Page { changes, mut older, newer } = page;
    let (pages, mut anchored, cursor, validator) = match position.walk.take() {
        Some(walk) => (walk.pages + 1, walk.anchored, walk.cursor, walk.validator),
        None => {
            if from_now && position.walks == 0 {
                // With a cursor, older pages are never looked at again, and need not be noted.
                position.floor =
                    Some(changes.iter().map(|change| change.version.time).max().unwrap_or(i64::MAX));
                older.take_if(|_| newer.is_some());
            }
            position.walks += 1;
            (1, false, newer, validator)
        }
    };
    let was_empty = changes.is_empty();
    let (new, met) = queue_new(db, agent, position.walks, changes, pages, cursor.is_none())?;
    anchored |= !met.is_empty();
    if anchored && new == 0 && !was_empty {
        match position.overscan.checked_sub(1) {
            Some(left) => position.overscan = left,
            None => older = None,
        }
    }
    if let Some(next) = older {
        met.iter().try_for_each(|id| agent.meet(db, id, position.walks))?;
        position.walk = Some(Walk { next, pages, anchored, cursor, validator });
        return Ok(true);
    }
    (position.pages, position.overscan) = (pages, 0);
    (position.validator, position.cursor) = (validator.filter(|_| cursor.is_none()), cursor);
    Ok(position.cursor.is_some())
}

/// Queues the changes that are new. It returns their count, and the ids whose latest it met.
fn queue_new(
    db: &Connection,
    agent: Rows,
    walk: i64,
    changes: Vec<Change>,
    page: u32,
    by_time: bool,
) -> rusqlite::Result<(usize, HashSet<String>)> {
    let (mut new, mut met) = (0, HashSet::new());
    for change in changes {
        let latest = agent.latest(db, &change.id)?;
        // A rival that is listed below the latest is one that the latest replaced.
        let is_below_latest =
            latest.as_ref().is_some_and(|latest| latest.met == walk) || met.contains(&change.id);
        match change.version.against(latest.map(|latest| latest.version)) {
            Standing::Same => drop(met.insert(change.id)),
            Standing::Superseded => {}
            Standing::Rival if is_below_latest => {}
            Standing::Rival | Standing::Newer => {
                agent.enqueue(db, &Change { page, ..change }, by_time)?;
                new += 1;
            }
        }
    }
    Ok((new, met))
}
