//! Lists, which are given a page at a time.
//!
//! A page goes on from the key of the last item before it, and not from a position. So a client that
//! pages through a list which is changing sees no item twice.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::Failure;

use crate::failures::bad_request;

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 1000;

/// Which part of a list to give.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// The `next` of the page before.
    #[serde(default)]
    after: String,
    /// How many to give: 50 unless it is set, and at most 1000.
    limit: Option<u32>,
}

/// A part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub(crate) struct Page<T> {
    items: Vec<T>,
    /// What to pass as `after` for more. It is null on the last page.
    next: Option<String>,
}

impl Paging {
    /// Makes the page that was asked for. `read(after, limit)` returns up to `limit` items that follow
    /// the key `after`, which is empty for the first page. It may block.
    pub(super) fn page<T>(
        &self,
        read: impl FnOnce(&str, u32) -> Result<Vec<T>, Failure>,
        key: impl Fn(&T) -> String,
    ) -> Result<Page<T>, Failure> {
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(bad_request(format!("`limit` is from 1 to {MAX_LIMIT}")));
        }
        // One item more shows whether there is another page.
        let mut items = tokio::task::block_in_place(|| read(&self.after, limit + 1))?;
        let mut next = None;
        if items.len() > limit as usize {
            items.truncate(limit as usize);
            next = items.last().map(key);
        }
        Ok(Page { items, next })
    }

    /// Makes the page from a whole list, which is in the order of its keys.
    pub(super) fn page_of<T>(&self, all: Vec<T>, key: impl Fn(&T) -> String) -> Result<Page<T>, Failure> {
        let read = |after: &str, limit| {
            Ok(all.into_iter().filter(|item| key(item).as_str() > after).take(limit as usize).collect())
        };
        self.page(read, &key)
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::Code;

    use super::*;

    fn page(after: &str, limit: u32) -> Result<Page<char>, Failure> {
        Paging { after: after.to_owned(), limit: Some(limit) }
            .page_of(vec!['a', 'b', 'c', 'd'], char::to_string)
    }

    #[test]
    fn a_last_page_that_is_full_has_no_next() {
        let first = page("", 2).unwrap();
        assert_eq!(first.items, ['a', 'b']);
        let second = page(&first.next.unwrap(), 2).unwrap();
        assert_eq!(second.items, ['c', 'd']);
        assert_eq!(second.next, None);
    }

    #[test]
    fn a_limit_is_from_1_to_1000() {
        assert!(page("", 1).is_ok() && page("", 1000).is_ok());
        for limit in [0, 1001, u32::MAX] {
            assert_eq!(page("", limit).err().unwrap().code, Code::BadRequest);
        }
    }
}
