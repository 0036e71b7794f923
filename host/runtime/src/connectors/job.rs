//! What a connector has while it runs: its pipes, its grants and the way to the network.

use std::sync::Arc;

use sluicegate_workflow::Failure;
use tokio::net::TcpStream;
use url::Url;

use crate::Runtime;
use crate::pipes::{Batch, Ending, Hub, NodeId, Outlet, Packer, PipeError, PipeId};
use crate::sandbox::Scope;

/// Why a connector ends early.
pub(crate) enum Stop {
    Pipe(PipeError),
    Failed(Failure),
}

impl From<PipeError> for Stop {
    fn from(error: PipeError) -> Self {
        Self::Pipe(error)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

pub(crate) struct Job {
    pub(super) scope: Arc<Scope>,
    pub(super) runtime: Runtime,
    hub: Arc<Hub>,
    node: NodeId,
}

pub(super) struct Reader(Arc<Hub>, PipeId);

pub(super) struct Writer(Outlet);

impl Job {
    pub(crate) fn new(scope: &Arc<Scope>, runtime: &Runtime, hub: &Arc<Hub>, node: NodeId) -> Self {
        Self { scope: scope.clone(), runtime: runtime.clone(), hub: hub.clone(), node }
    }

    /// Its one input.
    pub(super) fn reader(&self) -> Reader {
        Reader(self.hub.clone(), self.hub.layout.nodes[self.node].inputs[0])
    }

    /// The output of that name, if it is connected.
    pub(super) fn writer(&self, port: &str) -> Option<Writer> {
        let layout = &self.hub.layout;
        let output =
            layout.nodes[self.node].outputs.iter().find(|output| layout.outputs[**output].port == port)?;
        Some(Writer(Outlet::new(&self.hub, *output)))
    }

    /// Its first output, which wiring always connects.
    pub(super) fn output(&self) -> Writer {
        Writer(Outlet::new(&self.hub, self.hub.layout.nodes[self.node].outputs[0]))
    }

    pub(super) async fn connect(&self, url: &Url) -> Result<TcpStream, Failure> {
        self.runtime.network().connect(url, &self.scope.allowance.grants).await
    }

    pub(crate) fn ending(&self, result: Result<(), Stop>) -> Ending {
        match result {
            Ok(()) | Err(Stop::Pipe(PipeError::Closed)) => Ending::Returned,
            Err(Stop::Pipe(PipeError::Terminated)) => Ending::Terminated,
            Err(Stop::Pipe(PipeError::Io(failure)) | Stop::Failed(failure)) => {
                Ending::Failed(self.scope.setting.vault.clean(failure))
            }
        }
    }
}

// Native code has no epochs, so it gives way to the supervisor at each batch.

impl Reader {
    pub(super) async fn read(&self) -> Result<Option<Arc<Batch>>, PipeError> {
        tokio::task::yield_now().await;
        self.0.read(self.1).await
    }
}

impl Writer {
    pub(super) async fn write(&mut self, packer: Packer) -> Result<(), PipeError> {
        for batch in packer.into_batches() {
            tokio::task::yield_now().await;
            self.0.room().await?;
            self.0.push(batch.view())?;
        }
        Ok(())
    }

    pub(super) async fn write_block(&mut self, block: &(impl AsRef<[u8]> + ?Sized)) -> Result<(), PipeError> {
        let mut packer = Packer::default();
        packer.block(block.as_ref());
        self.write(packer).await
    }

    pub(super) fn finish(mut self) -> Result<(), PipeError> {
        self.0.finish()
    }
}
