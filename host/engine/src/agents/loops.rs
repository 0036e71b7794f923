//! Keeping a poll from going round a feed's links for ever.

use std::collections::HashSet;

use sluicegate_runtime::Digest;
use url::Url;

use super::atom::Page;

/// After this many pages in a row that repeat earlier ones, links that never repeat are a loop too.
const MOST_REPEATS: u32 = 1000;

/// The pages that one poll has read, by short hashes of their URLs and of their contents.
#[derive(Default)]
pub(super) struct LoopGuard {
    urls: HashSet<i64>,
    contents: HashSet<i64>,
    repeats_in_a_row: u32,
}

impl LoopGuard {
    /// Notes a page, and takes away its links to where the poll has been.
    pub(super) fn visit(&mut self, url: &Url, page: &mut Page) {
        self.urls.insert(hash(url));
        let content = page.changes.iter().fold(0_i64, |sum, change| sum.wrapping_add(change.version.hash));
        let is_new = self.contents.insert(content);
        self.repeats_in_a_row = if is_new { 0 } else { self.repeats_in_a_row + 1 };

        if self.leads_back(page.older.as_ref()) {
            page.older = None;
        }
        // A cursor with nothing new may well link to itself, and is the place to poll the next time.
        let is_first_page = self.urls.len() == 1;
        if !is_first_page && self.leads_back(page.newer.as_ref()) {
            page.newer = None;
        }
    }

    fn leads_back(&self, link: Option<&Url>) -> bool {
        link.is_some_and(|link| self.repeats_in_a_row >= MOST_REPEATS || self.urls.contains(&hash(link)))
    }
}

fn hash(url: &Url) -> i64 {
    Digest::of(url.as_str().as_bytes()).short()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many empty pages are read, where `next` gives the number of the page that each links to.
    fn pages_read(next: impl Fn(u32) -> u32) -> u32 {
        let url = |number: u32| format!("https://cms.test/{number}").parse::<Url>().unwrap();
        let mut guard = LoopGuard::default();
        let mut number = 0;
        for count in 1.. {
            let mut page = Page { older: Some(url(next(number))), ..Page::default() };
            guard.visit(&url(number), &mut page);
            if page.older.is_none() {
                return count;
            }
            number = next(number);
        }
        unreachable!()
    }

    #[test]
    fn a_circle_of_links_ends() {
        assert_eq!(pages_read(|number| (number + 1) % 3), 3);
    }

    #[test]
    fn endless_new_links_to_the_same_content_end() {
        assert_eq!(pages_read(|number| number + 1), MOST_REPEATS + 1);
    }
}
