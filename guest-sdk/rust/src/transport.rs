//! The two ends of a pipe: the host's in the sandbox, and ones in memory under `cargo test`.
//!
//! Inputs and outputs hold these as trait objects. The indirect call is made once for a batch, so it
//! costs nothing that matters, and the author's function has the same signature in both places.

use crate::bindings::pipes::{Batch, PipeError, Reader, Writer};
use crate::{Error, ErrorKind};

/// Where an input gets its batches. The methods are those of the contract's `reader`.
pub(crate) trait Source {
    fn read(&mut self) -> Result<Option<Batch>, PipeError>;
    fn close(&mut self);
    /// The host's handle, for `select`. A source without one never waits.
    fn reader(&self) -> Option<&Reader>;
}

/// Where an output sends its batches. The methods are those of the contract's `writer`.
pub(crate) trait Sink {
    fn write(&mut self, batch: &Batch) -> Result<(), PipeError>;
    fn finish(&mut self) -> Result<(), PipeError>;
}

impl Source for Reader {
    fn read(&mut self) -> Result<Option<Batch>, PipeError> {
        Reader::read(self)
    }

    fn close(&mut self) {
        Reader::close(self);
    }

    fn reader(&self) -> Option<&Reader> {
        Some(self)
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &Batch) -> Result<(), PipeError> {
        Writer::write(self, batch)
    }

    fn finish(&mut self) -> Result<(), PipeError> {
        Writer::finish(self)
    }
}

pub(crate) const fn empty_batch() -> Batch {
    Batch { data: Vec::new(), ends: Vec::new(), marks: Vec::new() }
}

pub(crate) fn from_pipe_error(error: PipeError) -> Error {
    match error {
        PipeError::Closed => Error::new(ErrorKind::Closed, "closed", "nothing reads the output any more"),
        PipeError::Io(fault) => Error::from_fault(ErrorKind::Processing, fault),
        PipeError::Terminated => Error::new(ErrorKind::Terminated, "terminated", "the run is ending"),
    }
}
