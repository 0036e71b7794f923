//! What a native activity has while it runs: its pipes, its grants and the way to the network.

use std::path::Path;
use std::sync::Arc;

use sluicegate_workflow::{Code, Failure, Grants};
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use url::Url;

use super::stash::Stash;
use super::{Error, Input, Output};
use crate::pipes::{Ending, NodeId, PipeSet, PipeWriter};
use crate::sandbox::ActivityState;
use crate::{Level, Network, Policy, Progress, Runtime};

/// One run of a native activity.
pub struct Context {
    activity: Arc<ActivityState>,
    runtime: Runtime,
    pipe_set: Arc<PipeSet>,
    node: NodeId,
    /// One for each of the node's outputs, in the same order.
    writers: Vec<Mutex<PipeWriter>>,
}

impl Context {
    pub(crate) fn new(
        activity: &Arc<ActivityState>,
        runtime: &Runtime,
        pipe_set: &Arc<PipeSet>,
        node: NodeId,
    ) -> Self {
        let outputs = &pipe_set.layout.nodes[node].outputs;
        let writers = outputs.iter().map(|output| Mutex::new(PipeWriter::new(pipe_set, *output))).collect();
        Self {
            activity: activity.clone(),
            runtime: runtime.clone(),
            pipe_set: pipe_set.clone(),
            node,
            writers,
        }
    }

    /// The pipe that feeds an input of [`Arity::One`](crate::Arity::One).
    pub fn input(&self, port: &str) -> Result<Input<'_>, Failure> {
        self.inputs(port).next().ok_or_else(|| no_such_port("input", port))
    }

    /// The pipes that feed an input, of which an optional one may have none.
    pub fn inputs(&self, port: &str) -> impl Iterator<Item = Input<'_>> {
        let layout = &self.pipe_set.layout;
        layout.nodes[self.node]
            .inputs
            .iter()
            .filter(move |pipe| layout.pipes[**pipe].port == port)
            .map(|pipe| Input::new(&self.pipe_set, *pipe))
    }

    /// The stream of an output of [`Arity::One`](crate::Arity::One).
    pub fn output(&self, port: &str) -> Result<Output<'_>, Failure> {
        self.outputs(port).next().ok_or_else(|| no_such_port("output", port))
    }

    /// The streams of an output, of which an optional one has none unless something reads it.
    pub fn outputs(&self, port: &str) -> impl Iterator<Item = Output<'_>> {
        let layout = &self.pipe_set.layout;
        layout.nodes[self.node]
            .outputs
            .iter()
            .zip(&self.writers)
            .filter(move |(output, _)| layout.outputs[**output].port == port)
            .map(|(_, writer)| Output::new(writer))
    }

    /// What the workflow's `allow` gives it. Its folders are relative to [`folder`](Self::folder).
    pub fn grants(&self) -> &Grants {
        &self.activity.settings.grants
    }

    /// The folder that the workflow's paths are relative to.
    pub fn folder(&self) -> &Path {
        &self.activity.settings.folder
    }

    /// The policy of its tenant or its worker, if the runtime is confined.
    pub fn policy(&self) -> Option<&Policy> {
        self.activity.run.account.policy.as_ref()
    }

    /// A key that is the same for each attempt at this piece of work, and different for all others.
    pub fn idempotency_key(&self) -> String {
        self.activity.idempotency_key()
    }

    /// Whether there may be another attempt with the same idempotency key, as in a recorded run.
    pub fn may_be_repeated(&self) -> bool {
        self.activity.run.may_be_repeated
    }

    /// Adds a line to the run's log, with the run's secrets hidden.
    pub fn log(&self, level: Level, message: &str) {
        self.activity.log(level, message);
    }

    /// Shows in the report how much is done, in a unit of the activity's own.
    pub fn progress(&self, done: u64) {
        self.activity.set_progress(Progress { done, total: None });
    }

    /// Connects to the origin of `url`, if `allow.net` grants it and its addresses.
    pub async fn connect(&self, url: &Url) -> Result<TcpStream, Failure> {
        self.network().connect(url, self.grants()).await
    }

    /// The runtime's way out of the process, for its TLS settings and its HTTP clients.
    pub fn network(&self) -> &Network {
        self.runtime.network()
    }

    /// A function for blocking work on another thread to call often. It blocks whenever the tenant has
    /// had its turn on the processors, so that such work gets no more of them than a guest would.
    pub fn pacer(&self) -> impl FnMut() + Send + use<> {
        self.runtime.executor().pacer()
    }

    pub(super) fn stash(&self) -> Option<&dyn Stash> {
        self.activity.run.stash.as_deref()
    }

    /// Finishes the outputs if the activity has succeeded, and says how it ended.
    pub(crate) fn end(self, result: Result<(), Error>) -> Ending {
        match result {
            Ok(()) | Err(Error::Closed) => {
                let mut writers: Vec<PipeWriter> = self.writers.into_iter().map(Mutex::into_inner).collect();
                // An error here has been recorded as the activity's own.
                let _ = PipeWriter::finish_on_return(&mut writers);
                Ending::Returned
            }
            Err(Error::Terminated) => Ending::Terminated,
            Err(Error::Failed(failure)) => Ending::Failed(self.activity.run.vault.clean(failure)),
        }
    }
}

fn no_such_port(side: &str, port: &str) -> Failure {
    Failure::of(Code::PipeMisused, format!("it has no {side} `{port}` that is connected"))
}
