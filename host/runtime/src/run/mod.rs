//! One run of a pipeline: its activities, and the ends of its pipes that the host drives.

mod active;
mod activity;
mod collect;
mod control;
mod driver;
mod streams;
#[cfg(test)]
mod tests;

use std::pin::Pin;
use std::sync::Arc;

pub use control::Control;
use futures_util::future::BoxFuture;
pub use streams::input_failure;
use tokio::io::{AsyncBufRead, AsyncWrite};

use crate::native::stash::{Data, Stash};
use crate::sandbox::Attempt;
use crate::{LogLine, Logger, Pipeline, Report, Secrets};

type Input<'a> = Data<'a>;
type Output<'a> = Pin<Box<dyn AsyncWrite + Send + 'a>>;

/// A run that is being set up. Await it for its [`Report`], which a failed run has too.
///
/// Dropping it while it runs terminates its activities, which still get their time to clean up.
#[must_use = "a run starts only when it is awaited"]
pub struct Run<'a> {
    pipeline: &'a Pipeline,
    input: Option<Input<'a>>,
    output: Option<Output<'a>>,
    is_output_closed: bool,
    control: Option<Control>,
    id: Option<String>,
    attempt: Option<Attempt>,
    secrets: Option<Arc<dyn Secrets>>,
    logger: Option<Logger>,
    stash: Option<Arc<dyn Stash>>,
}

impl<'a> Run<'a> {
    pub(crate) fn new(pipeline: &'a Pipeline) -> Self {
        Self {
            pipeline,
            input: None,
            output: None,
            is_output_closed: false,
            control: None,
            id: None,
            attempt: None,
            secrets: None,
            logger: None,
            stash: None,
        }
    }

    /// The run's input. Without one it is empty. It is not touched unless an activity reads it.
    pub fn input(self, input: impl AsyncBufRead + Send + 'a) -> Self {
        Self { input: Some(Box::pin(input)), ..self }
    }

    /// Where the run's output streams to. Without one it goes into the report.
    ///
    /// A `BrokenPipe` error from it means that no more is wanted, and is no failure.
    pub fn output(self, output: impl AsyncWrite + Send + 'a) -> Self {
        Self { output: Some(Box::pin(output)), ..self }
    }

    /// Closes the run's output before it starts, as if its reader had gone away. Use it to test
    /// how an activity behaves when nothing wants its output.
    pub fn without_output(self) -> Self {
        Self { is_output_closed: true, ..self.output(tokio::io::sink()) }
    }

    /// Lets `control` stop the run and watch it.
    pub fn control(self, control: &Control) -> Self {
        Self { control: Some(control.clone()), ..self }
    }

    /// The run's id, in place of a new one. Give it the id under which you keep your own record
    /// of the run.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Marks this as attempt `number`, from 1, at the piece of work that `key` names. Activities
    /// get the same idempotency keys in each run with the same `key`, so use this when you retry a run.
    pub fn attempt(self, key: impl Into<String>, number: u32) -> Self {
        Self { attempt: Some(Attempt { key: key.into(), number }), ..self }
    }

    /// Where this run's secrets come from, in place of the runtime's.
    pub fn secrets(self, secrets: Arc<dyn Secrets>) -> Self {
        Self { secrets: Some(secrets), ..self }
    }

    /// Where `store-put` and `store-get` keep data. Without one, they fail. A host of plans gives
    /// the same one to every step of a run, so that steps can pass data on.
    pub fn stash(self, stash: Arc<dyn Stash>) -> Self {
        Self { stash: Some(stash), ..self }
    }

    /// Where this run's log lines go, in place of the runtime's.
    pub fn on_log(self, logger: impl Fn(LogLine) + Send + Sync + 'static) -> Self {
        Self { logger: Some(Arc::new(logger)), ..self }
    }
}

impl<'a> IntoFuture for Run<'a> {
    type Output = Report;
    type IntoFuture = BoxFuture<'a, Report>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.drive())
    }
}
