//! Activities that are Rust code in the host, for work that a guest cannot do.
//!
//! A native activity implements [`NativeActivity`] and is given to
//! [`Builder::native`](crate::Builder::native). Workflows then name it in `use`, as they name a
//! standard activity. It gets the same pipes, configuration check, timeout and report as a
//! component does. The SQL and mail connectors are written on this module alone.
//!
//! It is not sandboxed. Nothing bounds its memory, and nothing stops it from opening a file, so it
//! has to keep to its [grants](Context::grants) by itself. It is stopped by being dropped while it
//! waits, so it must not compute for long or block between two `await`s.

mod context;
mod pipes;
pub(crate) mod stash;

use std::sync::Arc;

pub use async_trait::async_trait;
use bytes::Bytes;
use serde::de::DeserializeOwned;
use sluicegate_workflow::{Code, Failure, Grants};

pub use self::context::Context;
pub use self::pipes::{Batch, BatchBuilder, Input, Item, Output};
use crate::budget::Demand;
use crate::pipes::PipeError;
use crate::{Description, Digest};

/// An activity that runs in the host. One value serves all runs, any number of them at once.
#[async_trait]
pub trait NativeActivity: Send + Sync + 'static {
    /// What `use` calls it.
    fn name(&self) -> &str;

    /// Its ports, and the schema of its configuration.
    fn describe(&self) -> Description;

    /// Checks a configuration that has passed the schema, and says what it must be granted.
    ///
    /// This is called before the run, when `[secret NAME]` still stands in place of each secret.
    fn check(&self, _config: &str) -> Result<Grants, Failure> {
        Ok(Grants::default())
    }

    /// Does the work. `config` is the JSON of the workflow's `with`.
    ///
    /// Returning `Ok` finishes the outputs. After an error, no reader takes them for complete.
    async fn run(&self, config: &str, context: &Context) -> Result<(), Error>;
}

/// Why a native activity, or one of its calls on a pipe, ends early. Passing it on with `?` does the
/// right thing in each case.
#[derive(Debug)]
pub enum Error {
    /// Nothing reads the output any more. Returning this ends the activity with success, unless
    /// another of its outputs is unfinished and still being read. That fails it with `output-cut-short`.
    Closed,
    /// Something else has failed or stopped the pipeline.
    Terminated,
    /// The activity has failed.
    Failed(Failure),
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Error {
    fn of_pipe(error: PipeError) -> Self {
        match error {
            PipeError::Closed => Self::Closed,
            PipeError::Terminated => Self::Terminated,
            PipeError::Io(failure) => Self::Failed(failure),
        }
    }
}

/// Reads a configuration into the activity's own type. If it does not fit, that is a user error.
pub fn parse_config<T: DeserializeOwned>(config: &str) -> Result<T, Failure> {
    serde_json::from_str(config).map_err(|error| Failure::of(Code::InvalidConfig, error.to_string()))
}

/// How the text begins that a recorded run stores for a native activity. It is part of the stored formats.
pub(crate) const PLACEHOLDER: &str = "sluicegate connector ";

/// A native activity that a runtime has been given. Cloning it is cheap.
#[derive(Clone)]
pub struct Native {
    pub(crate) activity: Arc<dyn NativeActivity>,
}

impl Native {
    /// What is set aside for each one as its pipeline starts.
    pub(crate) const DEMAND: Demand = Demand { instances: 0, memory: 16 << 20 };

    pub(crate) fn new(activity: impl NativeActivity) -> Self {
        Self { activity: Arc::new(activity) }
    }

    /// Adds those that every runtime has, unless one of `natives` takes the name.
    pub(crate) fn with_built_in(mut natives: Vec<Self>) -> Vec<Self> {
        for built_in in [Self::new(stash::StorePut), Self::new(stash::StoreGet)] {
            if natives.iter().all(|native| native.name() != built_in.name()) {
                natives.push(built_in);
            }
        }
        natives
    }

    /// What `use` calls it.
    pub fn name(&self) -> &str {
        self.activity.name()
    }

    /// What a recorded run stores in place of a `.wasm` file.
    pub(crate) fn placeholder(&self) -> Bytes {
        [PLACEHOLDER, self.name()].concat().into()
    }

    /// What a recorded run or a pin knows it by. It depends on the name alone.
    pub fn digest(&self) -> Digest {
        Digest::of(&self.placeholder())
    }
}

#[cfg(test)]
mod tests;
