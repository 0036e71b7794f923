//! The shapes of answers.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sluicegate_runtime::Failure;

use super::ask::bad_request;
use super::problem::Problem;

const USUAL_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 1000;

pub(super) type Reply = Result<Response, Problem>;

pub(super) fn json(value: impl Serialize) -> Reply {
    Ok(axum::Json(value).into_response())
}

pub(super) fn stored_status(is_new: bool) -> StatusCode {
    if is_new { StatusCode::CREATED } else { StatusCode::OK }
}

pub(super) fn stored((is_new, value): (bool, impl Serialize)) -> Reply {
    Ok((stored_status(is_new), axum::Json(value)).into_response())
}

pub(super) fn nothing((): ()) -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// Which part of a list to give.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Paging {
    /// The `next` of the page before.
    #[serde(default)]
    pub(super) after: String,
    /// How many to give: 50 unless it is set, and at most 1000.
    limit: Option<u32>,
}

/// A part of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub(super) struct Page<T> {
    items: Vec<T>,
    /// What to pass as `after` for more. It is null on the last page.
    next: Option<String>,
}

impl Paging {
    /// `read` gives as many items as it is asked for, and `key` is where a list goes on after one.
    pub(super) fn page<T>(
        &self,
        read: impl FnOnce(&str, u32) -> Result<Vec<T>, Failure>,
        key: impl Fn(&T) -> String,
    ) -> Result<Page<T>, Failure> {
        let limit = Some(self.limit.unwrap_or(USUAL_PAGE)).filter(|limit| (1..=LARGEST_PAGE).contains(limit));
        let limit = limit.ok_or_else(|| bad_request(format!("`limit` is from 1 to {LARGEST_PAGE}")))?;
        let mut items = tokio::task::block_in_place(|| read(&self.after, limit + 1))?;
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        Ok(Page { next: items.last().filter(|_| has_more).map(key), items })
    }
}
