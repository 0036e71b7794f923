//! The ends of pipes, as a native activity holds them.
//!
//! Native code has no epochs to interrupt it, so each read and write first yields. That is where a
//! timeout or another tenant gets its turn, even if the pipe never makes the activity wait.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::Error;
use crate::pipes::{self, Mark, Marker, Packer, PipeId, PipeSet, PipeWriter};

/// The reading end of one pipe.
pub struct Input<'a> {
    pipe_set: &'a PipeSet,
    pipe: PipeId,
}

impl<'a> Input<'a> {
    pub(super) fn new(pipe_set: &'a PipeSet, pipe: PipeId) -> Self {
        Self { pipe_set, pipe }
    }

    /// Waits for more blocks. It gives `None` only if the writer has completed the stream.
    pub async fn read(&self) -> Result<Option<Batch>, Error> {
        tokio::task::yield_now().await;
        let batch = self.pipe_set.read(self.pipe).await.map_err(Error::of_pipe)?;
        Ok(batch.map(|shared| Batch { shared }))
    }
}

/// Blocks and list markers that were read together. Where one batch ends means nothing.
pub struct Batch {
    shared: Arc<pipes::Batch>,
}

/// One thing in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// On a `text` or `json` port, it is valid UTF-8.
    Block(&'a [u8]),
    /// A list begins, with its label if it has one.
    ListBegin(Option<&'a str>),
    /// The innermost list ends.
    ListEnd,
}

impl Batch {
    /// The bytes of all its blocks, end to end. That is all that a `bytes` port needs.
    pub fn bytes(&self) -> &[u8] {
        &self.shared.data
    }

    /// Its blocks and markers, in order.
    pub fn items(&self) -> impl Iterator<Item = Item<'_>> {
        self.shared.view().segments().flat_map(|(segment, mark)| {
            let marker = mark.map(|mark| match mark.marker {
                Marker::ListBegin => Item::ListBegin(mark.label.as_deref()),
                Marker::ListEnd => Item::ListEnd,
            });
            segment.blocks().map(Item::Block).chain(marker)
        })
    }
}

/// Gathers blocks and list markers, so that many can be written at once.
#[derive(Default)]
pub struct BatchBuilder {
    packer: Packer,
}

impl BatchBuilder {
    /// Adds a block.
    #[inline]
    pub fn block(&mut self, block: &[u8]) {
        self.packer.block(block);
    }

    /// Adds a block or a marker, such as one that was read.
    pub fn push(&mut self, item: Item<'_>) {
        let (marker, label) = match item {
            Item::Block(block) => return self.block(block),
            Item::ListBegin(label) => (Marker::ListBegin, label),
            Item::ListEnd => (Marker::ListEnd, None),
        };
        self.packer.mark(&Mark { after: 0, marker, label: label.map(str::to_owned) });
    }
}

/// The writing end of one stream, which any number of activities may read.
pub struct Output<'a> {
    writer: &'a Mutex<PipeWriter>,
}

impl<'a> Output<'a> {
    pub(super) fn new(writer: &'a Mutex<PipeWriter>) -> Self {
        Self { writer }
    }

    /// Waits for room in the pipe, and writes all that has been gathered.
    pub async fn write(&mut self, gathered: BatchBuilder) -> Result<(), Error> {
        let mut writer = self.writer.lock().await;
        for batch in gathered.packer.into_batches() {
            tokio::task::yield_now().await;
            writer.wait_for_room().await.map_err(Error::of_pipe)?;
            // The limit on a batch's size bounds what the host copies out of a guest.
            writer.check(batch.view(), usize::MAX).map_err(Error::of_pipe)?;
            writer.push(batch.view()).map_err(Error::of_pipe)?;
        }
        Ok(())
    }

    /// Writes one block. For many small ones, a [`BatchBuilder`] is much faster.
    pub async fn write_block(&mut self, block: &[u8]) -> Result<(), Error> {
        let mut gathered = BatchBuilder::default();
        gathered.block(block);
        self.write(gathered).await
    }

    /// Declares the stream complete, before the activity returns.
    pub async fn finish(self) -> Result<(), Error> {
        self.writer.lock().await.finish().map_err(Error::of_pipe)
    }
}
