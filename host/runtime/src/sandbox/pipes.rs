//! The contract's `pipes` interface.
//!
//! It is written out, not generated, so that a batch is copied once on the way in and once on the
//! way out: straight from the writer's memory, and straight from the queue to the reader's.

use std::sync::Arc;

use encoding_rs::mem::{encode_latin1_lossy, is_str_latin1};
use sluicegate_workflow::{Code, Failure};
use wasmtime::component::{ComponentType, Lift, Linker, Resource, ResourceType, WasmList, WasmStr};
use wasmtime::{AsContext, StoreContextMut};

use super::Guest;
use super::bindings::errors::Fault;
use super::bindings::pipes::{self as contract, Reader, Writer};
use super::bindings::stage;
use crate::pipes::{Batch, BatchView, Mark, NodeId, OutputId, PipeError, PipeId, PipeSet, PipeWriter};

/// One activity's ends of its pipes. A reader's handle holds its pipe's number, and a writer's
/// its index in `writers`.
pub(crate) struct GuestPipes {
    pipe_set: Arc<PipeSet>,
    node: NodeId,
    pub(crate) writers: Vec<PipeWriter>,
    max_batch: usize,
}

impl GuestPipes {
    pub(crate) fn new(pipe_set: &Arc<PipeSet>, node: NodeId, max_batch: usize) -> Self {
        let writers = pipe_set.layout.nodes[node]
            .outputs
            .iter()
            .map(|output| PipeWriter::new(pipe_set, *output))
            .collect();
        Self { pipe_set: pipe_set.clone(), node, writers, max_batch }
    }

    /// The readers that `run` is given.
    pub(crate) fn input_handles(&self) -> Vec<stage::Input> {
        let layout = &self.pipe_set.layout;
        let handle = |&pipe: &PipeId| stage::Input {
            port: layout.pipes[pipe].port.clone(),
            pipe: Resource::new_own(pipe as u32),
        };
        layout.nodes[self.node].inputs.iter().map(handle).collect()
    }

    /// The writers that `run` is given.
    pub(crate) fn output_handles(&self) -> Vec<stage::Output> {
        let layout = &self.pipe_set.layout;
        let handle = |(index, &output): (usize, &OutputId)| stage::Output {
            port: layout.outputs[output].port.clone(),
            pipe: Resource::new_own(index as u32),
        };
        layout.nodes[self.node].outputs.iter().enumerate().map(handle).collect()
    }
}

/// A batch that is still in its writer's memory.
#[derive(ComponentType, Lift)]
#[component(record)]
struct GuestBatch {
    data: WasmList<u8>,
    ends: WasmList<u32>,
    marks: Vec<Mark>,
}

type Store<'a> = StoreContextMut<'a, Guest>;

/// What a call gives back. The outer error traps the guest, and the inner one is shown to it.
type Reply<T> = wasmtime::Result<(Result<T, contract::PipeError>,)>;

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut pipes = linker.instance("sluicegate:activity/pipes@1.0.0")?;
    // The host owns every pipe, so dropping a handle does nothing.
    pipes.resource("reader", ResourceType::host::<Reader>(), |_, _| Ok(()))?;
    pipes.resource("writer", ResourceType::host::<Writer>(), |_, _| Ok(()))?;
    pipes.func_wrap_async("[method]reader.read", |store, (reader,)| Box::new(read(store, reader)))?;
    pipes.func_wrap("[method]reader.close", |store, (reader,)| close(store, &reader))?;
    pipes.func_wrap_async("[method]writer.write", |store, (writer, batch): (_, GuestBatch)| {
        Box::new(write(store, writer, BatchData::InGuest(batch.data), batch.ends, batch.marks))
    })?;
    pipes.func_wrap("[method]writer.finish", |store, (writer,)| finish(store, &writer))?;
    pipes.func_wrap_async("select", |store, (readers,)| Box::new(select(store, readers)))?;

    let mut spelled_pipes = linker.instance("sluicegate:activity/spelled-pipes@1.0.0")?;
    spelled_pipes.func_wrap_async("write", |store, (writer, data, ends, marks)| {
        Box::new(write_spelled(store, writer, data, ends, marks))
    })
}

async fn read(mut store: Store<'_>, reader: Resource<Reader>) -> Reply<Option<Arc<Batch>>> {
    reply(pipes_of(&mut store)?.pipe_set.read(reader.rep() as PipeId).await)
}

fn close(mut store: Store<'_>, reader: &Resource<Reader>) -> wasmtime::Result<()> {
    pipes_of(&mut store)?.pipe_set.close(reader.rep() as PipeId);
    Ok(())
}

async fn select(mut store: Store<'_>, readers: Vec<Resource<Reader>>) -> Reply<u32> {
    let pipes = pipes_of(&mut store)?;
    let ids: Vec<PipeId> = readers.iter().map(|reader| reader.rep() as PipeId).collect();
    let selected = pipes.pipe_set.select(pipes.node, &ids).await;
    reply(selected.map(|index| index as u32))
}

enum BatchData {
    InGuest(WasmList<u8>),
    Decoded(Vec<u8>),
}

async fn write(
    mut store: Store<'_>,
    handle: Resource<Writer>,
    data: BatchData,
    ends: WasmList<u32>,
    marks: Vec<Mark>,
) -> Reply<()> {
    // The batch borrows the store, so the writers are taken out of it meanwhile.
    let mut writers = std::mem::take(&mut pipes_of(&mut store)?.writers);
    let writer = &mut writers[handle.rep() as usize];
    let max_batch = pipes_of(&mut store)?.max_batch;
    // The guest is suspended in this call, so its memory stays as it was checked.
    let batch = BatchView {
        data: match &data {
            BatchData::InGuest(bytes) => bytes.as_le_slice(store.as_context()),
            BatchData::Decoded(bytes) => bytes,
        },
        ends: ends.as_le_slice(store.as_context()),
        marks: &marks,
    };
    let written = async {
        writer.check(batch, max_batch)?;
        writer.wait_for_room().await?;
        writer.push(batch)
    }
    .await;
    pipes_of(&mut store)?.writers = writers;
    reply(written)
}

/// A write whose bytes are spelled as a string, with one character for each byte.
async fn write_spelled(
    store: Store<'_>,
    handle: Resource<Writer>,
    data: WasmStr,
    ends: WasmList<u32>,
    marks: Vec<Mark>,
) -> Reply<()> {
    let spelled = data.to_str(&store)?;
    wasmtime::ensure!(is_str_latin1(&spelled), "it spelled a byte with a character above U+00FF");
    let bytes = encode_latin1_lossy(&spelled).into_owned();
    write(store, handle, BatchData::Decoded(bytes), ends, marks).await
}

fn finish(mut store: Store<'_>, handle: &Resource<Writer>) -> Reply<()> {
    reply(pipes_of(&mut store)?.writers[handle.rep() as usize].finish())
}

fn pipes_of<'a>(store: &'a mut Store<'_>) -> wasmtime::Result<&'a mut GuestPipes> {
    match &mut store.data_mut().pipes {
        Some(pipes) => Ok(pipes),
        None => Err(Failure::of(Code::PipeMisused, "it has no pipes in this call").into()),
    }
}

fn reply<T>(result: Result<T, PipeError>) -> Reply<T> {
    Ok((result.map_err(for_guest),))
}

fn for_guest(error: PipeError) -> contract::PipeError {
    match error {
        PipeError::Closed => contract::PipeError::Closed,
        PipeError::Terminated => contract::PipeError::Terminated,
        PipeError::Io(failure) => contract::PipeError::Io(Fault {
            code: failure.code.to_string(),
            message: failure.message.clone(),
            causes: Vec::new(),
            details: None,
        }),
    }
}
