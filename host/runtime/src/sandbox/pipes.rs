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
use crate::pipes::{BatchView, Mark, NodeId, PipeError, PipeSet, PipeWriter};

/// One activity's ends of its pipes. A reader's handle holds its pipe's number, and a writer's
/// the index of its outlet.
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

    /// The arguments of `run`.
    pub(crate) fn handles(&self) -> (Vec<stage::Input>, Vec<stage::Output>) {
        let (layout, node) = (&self.pipe_set.layout, &self.pipe_set.layout.nodes[self.node]);
        let input = |pipe: &usize| stage::Input {
            port: layout.pipes[*pipe].port.clone(),
            pipe: Resource::new_own(*pipe as u32),
        };
        let output = |(output, index): (&usize, u32)| stage::Output {
            port: layout.outputs[*output].port.clone(),
            pipe: Resource::new_own(index),
        };
        (node.inputs.iter().map(input).collect(), node.outputs.iter().zip(0..).map(output).collect())
    }
}

/// A batch that is still in its writer's memory.
#[derive(ComponentType, Lift)]
#[component(record)]
struct Written {
    data: WasmList<u8>,
    ends: WasmList<u32>,
    marks: Vec<Mark>,
}

type Store<'a> = StoreContextMut<'a, Guest>;

pub(super) fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    let mut pipes = linker.instance("sluicegate:activity/pipes@1.0.0")?;
    // The host owns every pipe, so dropping a handle does nothing.
    pipes.resource("reader", ResourceType::host::<Reader>(), |_, _| Ok(()))?;
    pipes.resource("writer", ResourceType::host::<Writer>(), |_, _| Ok(()))?;
    pipes.func_wrap_async(
        "[method]reader.read",
        |mut store: Store<'_>, (reader,): (Resource<Reader>,)| {
            Box::new(async move { answer(ends(&mut store)?.pipe_set.read(reader.rep() as usize).await) })
        },
    )?;
    pipes.func_wrap("[method]reader.close", |mut store: Store<'_>, (reader,): (Resource<Reader>,)| {
        ends(&mut store)?.pipe_set.close(reader.rep() as usize);
        Ok(())
    })?;
    pipes.func_wrap_async(
        "[method]writer.write",
        |store: Store<'_>, (writer, batch): (Resource<Writer>, Written)| {
            Box::new(write(store, writer, Data::InGuest(batch.data), batch.ends, batch.marks))
        },
    )?;
    pipes.func_wrap("[method]writer.finish", |mut store: Store<'_>, (writer,): (Resource<Writer>,)| {
        answer(ends(&mut store)?.writers[writer.rep() as usize].finish())
    })?;
    pipes.func_wrap_async("select", |mut store: Store<'_>, (readers,): (Vec<Resource<Reader>>,)| {
        Box::new(async move {
            let (ends, pipes) =
                (ends(&mut store)?, readers.iter().map(|reader| reader.rep() as usize).collect::<Vec<_>>());
            answer(ends.pipe_set.select(ends.node, &pipes).await.map(|index| index as u32))
        })
    })?;
    linker.instance("sluicegate:activity/spelled-pipes@1.0.0")?.func_wrap_async(
        "write",
        |store: Store<'_>, (writer, data, ends, marks): (Resource<Writer>, WasmStr, _, _)| {
            Box::new(async move {
                let spelled = data.to_str(&store)?;
                wasmtime::ensure!(is_str_latin1(&spelled), "it spelled a byte with a character above U+00FF");
                let bytes = encode_latin1_lossy(&spelled).into_owned();
                write(store, writer, Data::Decoded(bytes), ends, marks).await
            })
        },
    )
}

enum Data {
    InGuest(WasmList<u8>),
    Decoded(Vec<u8>),
}

async fn write(
    mut store: Store<'_>,
    writer: Resource<Writer>,
    data: Data,
    block_ends: WasmList<u32>,
    marks: Vec<Mark>,
) -> wasmtime::Result<(Result<(), contract::PipeError>,)> {
    let mut taken = std::mem::take(&mut ends(&mut store)?.writers);
    let (writer, max_batch) = (&mut taken[writer.rep() as usize], ends(&mut store)?.max_batch);
    // The guest is suspended in this call, so its memory stays as it was checked.
    let view = BatchView {
        data: match &data {
            Data::InGuest(bytes) => bytes.as_le_slice(store.as_context()),
            Data::Decoded(bytes) => bytes,
        },
        ends: block_ends.as_le_slice(store.as_context()),
        marks: &marks,
    };
    let written = async {
        writer.check(view, max_batch)?;
        writer.wait_for_room().await?;
        writer.push(view)
    };
    let written = written.await;
    ends(&mut store)?.writers = taken;
    answer(written)
}

fn ends<'a>(store: &'a mut Store<'_>) -> wasmtime::Result<&'a mut GuestPipes> {
    Ok(store
        .data_mut()
        .ends
        .as_mut()
        .ok_or_else(|| Failure::of(Code::PipeMisused, "it has no pipes in this call"))?)
}

fn answer<T>(result: Result<T, PipeError>) -> wasmtime::Result<(Result<T, contract::PipeError>,)> {
    Ok((result.map_err(|error| match error {
        PipeError::Closed => contract::PipeError::Closed,
        PipeError::Terminated => contract::PipeError::Terminated,
        PipeError::Io(failure) => {
            let (code, message) = (failure.code.to_string(), failure.message.clone());
            contract::PipeError::Io(Fault { code, message, causes: Vec::new(), details: None })
        }
    }),))
}
