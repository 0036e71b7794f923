//! Setting bad records aside.
//!
//! A bad record either goes to the rejects output or fails the activity. So an output that is known
//! to be closed counts as not connected, where any other output would drop the write.

use std::fmt::Display;

use serde::Serialize;

use crate::bindings::manifest::Arity;
use crate::ports::Port;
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
struct RejectedRecord<'a, R: ?Sized> {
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
        if let Some(output) = &mut output {
            output.refuse_markers();
        }
        Self { output, count: 0, limit: Self::usual_limit() }
    }

    /// Sets a record aside, with what is wrong with it and where it came from.
    pub fn add(
        &mut self,
        record: &(impl Serialize + ?Sized),
        error: impl Display,
        place: Place<'_>,
    ) -> Result {
        let output = match &mut self.output {
            Some(output) if !output.is_closed() => output,
            _ => return Err(place.error("bad-record", error)),
        };
        self.count += 1;
        if self.count > self.limit {
            return Err(place.error(
                "too-many-rejects",
                format_args!("{error}; that is more than {} bad records", self.limit),
            ));
        }
        output.write(&RejectedRecord {
            record,
            error: error.to_string(),
            source: place.source,
            line: place.line,
        })
    }
}

impl Port for Rejects {
    type End = Output<Json>;
    const ARITY: Arity = Arity::Optional;

    fn from_ends(mut ends: Vec<Output<Json>>) -> Option<Self> {
        Some(Self::new(ends.pop()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{self, begin};
    use crate::{Item, Result};

    fn reject(rejects: &mut Rejects) -> Result {
        rejects.add("x", "it is bad", Place::in_text(Some("a.csv"), 2))
    }

    #[test]
    fn records_are_set_aside_up_to_the_limit_and_without_markers() {
        let (output, written) = testing::output();
        let mut rejects = Rejects::new(Some(output));
        rejects.limit = 1;
        testing::input_with_lists::<str>([begin("a.csv"), Item::Block("x")]).read().unwrap();

        reject(&mut rejects).unwrap();
        assert_eq!(reject(&mut rejects).unwrap_err().code(), "too-many-rejects");
        let expected = r#"{"record":"x","error":"it is bad","source":"a.csv","line":2}"#;
        assert_eq!(written.items(), [Item::Block(expected.to_owned())]);
    }

    #[test]
    fn a_bad_record_fails_the_activity_if_nothing_reads_the_rejects() {
        assert_eq!(reject(&mut Rejects::new(None)).unwrap_err().code(), "bad-record");

        let mut closed = testing::closed_output::<Json>();
        closed.write(&1).and_then(|()| closed.flush()).unwrap_err();
        assert_eq!(reject(&mut Rejects::new(Some(closed))).unwrap_err().code(), "bad-record");
    }
}
