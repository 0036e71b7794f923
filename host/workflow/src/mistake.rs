//! A failure that is about one part of a file, before its line has been looked up.

use crate::{Code, Failure, Pointer, Source};

/// What a check finds. Checks work on parsed values, so they know the part but not its line.
#[derive(Debug)]
pub struct Mistake {
    /// The part that is wrong.
    pub at: Pointer,
    /// What is wrong with it.
    pub failure: Failure,
}

impl Mistake {
    /// A mistake in the part `at`.
    pub fn new(at: Pointer, failure: Failure) -> Self {
        Self { at, failure }
    }

    /// A mistake with the code `invalid-workflow` and no hint.
    pub(crate) fn invalid(at: Pointer, message: impl Into<String>) -> Self {
        Self::new(at, invalid(message))
    }

    /// The same mistake, where the value that was checked is the part `outer` of something larger.
    #[must_use]
    pub fn within(self, outer: &Pointer) -> Self {
        Self::new(outer.join(self.at.as_str()), self.failure)
    }

    /// The failure, with the line of `source` that it is about.
    pub fn locate_in(self, source: &Source) -> Failure {
        source.locate(&self.at, self.failure)
    }
}

/// A failure with the code `invalid-workflow`.
pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure::of(Code::InvalidWorkflow, message)
}
