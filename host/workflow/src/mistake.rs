//! A failure that is about one part of a file, before its line has been looked up.

use crate::{Code, Failure, Pointer, Source};

/// What a check finds. Checks work on parsed values, so they know the part but not its line.
#[derive(Debug)]
pub(crate) struct Mistake {
    pub(crate) at: Pointer,
    pub(crate) failure: Failure,
}

impl Mistake {
    pub(crate) fn new(at: Pointer, failure: Failure) -> Self {
        Self { at, failure }
    }

    /// A mistake with the code `invalid-workflow` and no hint.
    pub(crate) fn invalid(at: Pointer, message: impl Into<String>) -> Self {
        Self::new(at, invalid(message))
    }

    /// The failure, with the line of `source` that it is about.
    pub(crate) fn locate_in(self, source: &Source) -> Failure {
        source.locate(&self.at, self.failure)
    }
}

/// A failure with the code `invalid-workflow`.
pub(crate) fn invalid(message: impl Into<String>) -> Failure {
    Failure::of(Code::InvalidWorkflow, message)
}
