//! Setting bad records aside.

use std::fmt::Display;

use serde::Serialize;

use crate::bindings::manifest::Arity;
use crate::export::Port;
use crate::{Json, Output, Place, Result};

/// An optional output of `{ record, error, source, line }`. Unless it is connected, the first bad
/// record fails the activity.
pub struct Rejects {
    output: Option<Output<Json>>,
    count: u64,
    /// How many records it takes before the activity fails. It starts at [`Rejects::usual_limit`].
    pub limit: u64,
}

#[derive(Serialize)]
struct Reject<'a, R: ?Sized> {
    record: &'a R,
    error: String,
    source: Option<&'a str>,
    line: u64,
}

impl Rejects {
    /// The limit, unless it is changed.
    pub const fn usual_limit() -> u64 {
        1000
    }

    /// For a test: rejects that go to `output`, or that are not connected.
    pub fn new(mut output: Option<Output<Json>>) -> Self {
        output.iter_mut().for_each(Output::refuse_markers);
        Self { output, count: 0, limit: Self::usual_limit() }
    }

    /// Sets a record aside, with what is wrong with it and where it came from.
    pub fn add(
        &mut self,
        record: &(impl Serialize + ?Sized),
        error: impl Display,
        place: Place<'_>,
    ) -> Result {
        let Some(output) = self.output.as_mut().filter(|output| !output.is_closed()) else {
            return Err(place.error("bad-record", error));
        };
        self.count += 1;
        if self.count > self.limit {
            return Err(place.error(
                "too-many-rejects",
                format_args!("{error}; that is more than {} bad records", self.limit),
            ));
        }
        output.write(&Reject { record, error: error.to_string(), source: place.source, line: place.line })
    }
}

impl Port for Rejects {
    type End = Output<Json>;
    const ARITY: Arity = Arity::Optional;

    fn from_ends(mut ends: Vec<Output<Json>>) -> Option<Self> {
        Some(Self::new(ends.pop()))
    }
}
