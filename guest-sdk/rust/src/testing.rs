//! Calls an activity as a plain function, under `cargo test`, with pipes that are in memory.
//!
//! ```
//! # use sluicegate_sdk::{Input, Output, Result, testing};
//! # fn upper(mut input: Input<str>, mut output: Output<str>) -> Result {
//! #     while let Some(line) = input.read()? { output.write(&line.to_uppercase())?; }
//! #     Ok(())
//! # }
//! let (output, written) = testing::output();
//! upper(testing::input(["a", "b"]), output).unwrap();
//! assert_eq!(written.blocks(), ["A", "B"]);
//! ```

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::rc::Rc;

use crate::bindings::pipes::{Batch, Mark, Marker, PipeError, Reader};
use crate::transport::{Sink, Source, empty_batch};
use crate::write_buffer::{self, SharedBuffer};
use crate::{Content, Input, Item, Output};

thread_local! {
    static SECRETS: RefCell<HashMap<String, String>> = RefCell::default();
}

/// An input that holds these blocks. For a JSON port, each is the text of one value.
pub fn input<C: Content + ?Sized>(blocks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Input<C> {
    input_with_lists(blocks.into_iter().map(Item::Block))
}

/// An input that holds these blocks and list markers.
pub fn input_with_lists<C: Content + ?Sized>(
    items: impl IntoIterator<Item = Item<impl AsRef<[u8]>>>,
) -> Input<C> {
    memory_input(vec![pack(items)], Ending::Complete)
}

/// An input that holds these blocks and is then cut off by a failure elsewhere.
pub fn terminated_input<C: Content + ?Sized>(blocks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Input<C> {
    let batch = pack(blocks.into_iter().map(Item::Block));
    memory_input(vec![batch], Ending::Terminated)
}

/// An output, and the way to see what is written to it.
pub fn output<C: ?Sized>() -> (Output<C>, Written) {
    let batches = Rc::new(RefCell::new(Vec::new()));
    let buffer = write_buffer::register(Box::new(RecordingSink { batches: batches.clone() }));
    (Output::new(buffer.clone()), Written { buffer, batches })
}

/// An output whose reader has closed it.
pub fn closed_output<C: ?Sized>() -> Output<C> {
    Output::new(write_buffer::register(Box::new(ClosedSink)))
}

/// Grants a secret to the activities that this test calls.
pub fn set_secret(name: &str, value: &str) {
    SECRETS.with_borrow_mut(|secrets| secrets.insert(name.to_owned(), value.to_owned()));
}

pub(crate) fn secret(name: &str) -> Option<String> {
    SECRETS.with_borrow(|secrets| secrets.get(name).cloned())
}

/// What was written to an [`output`]. Looking at it finishes the output.
pub struct Written {
    buffer: SharedBuffer,
    batches: Rc<RefCell<Vec<Batch>>>,
}

impl Written {
    /// The blocks, as text.
    pub fn blocks(&self) -> Vec<String> {
        let mut blocks = Vec::new();
        for item in self.items() {
            if let Item::Block(block) = item {
                blocks.push(block);
            }
        }
        blocks
    }

    /// The blocks, as text, and the list markers.
    pub fn items(&self) -> Vec<Item<String>> {
        let mut items = Vec::new();
        let mut input = memory_input::<[u8]>(self.finish(), Ending::Complete);
        while let Ok(Some(item)) = input.read_item() {
            items.push(match item {
                Item::Block(bytes) => Item::Block(String::from_utf8_lossy(bytes).into_owned()),
                Item::ListBegin(label) => Item::ListBegin(label),
                Item::ListEnd => Item::ListEnd,
            });
        }
        items
    }

    /// The bytes of all blocks, end to end.
    pub fn bytes(&self) -> Vec<u8> {
        self.finish().into_iter().flat_map(|batch| batch.data).collect()
    }

    fn finish(&self) -> Vec<Batch> {
        self.buffer.borrow_mut().finish().expect("an output in memory cannot fail");
        self.batches.borrow().clone()
    }
}

fn pack(items: impl IntoIterator<Item = Item<impl AsRef<[u8]>>>) -> Batch {
    let mut batch = empty_batch();
    for item in items {
        let after = batch.ends.len() as u32;
        match item {
            Item::Block(block) => {
                batch.data.extend_from_slice(block.as_ref());
                batch.ends.push(batch.data.len() as u32);
            }
            Item::ListBegin(label) => batch.marks.push(Mark { after, marker: Marker::ListBegin, label }),
            Item::ListEnd => batch.marks.push(Mark { after, marker: Marker::ListEnd, label: None }),
        }
    }
    batch
}

fn memory_input<C: Content + ?Sized>(batches: Vec<Batch>, ending: Ending) -> Input<C> {
    Input::new("input", Box::new(MemorySource { batches: batches.into(), ending }))
}

/// What a read gives after the last batch.
enum Ending {
    Complete,
    Terminated,
}

struct MemorySource {
    batches: VecDeque<Batch>,
    ending: Ending,
}

impl Source for MemorySource {
    fn read(&mut self) -> Result<Option<Batch>, PipeError> {
        if let Some(batch) = self.batches.pop_front() {
            return Ok(Some(batch));
        }
        match self.ending {
            Ending::Complete => Ok(None),
            Ending::Terminated => Err(PipeError::Terminated),
        }
    }

    fn close(&mut self) {}

    fn reader(&self) -> Option<&Reader> {
        None
    }
}

struct RecordingSink {
    batches: Rc<RefCell<Vec<Batch>>>,
}

impl Sink for RecordingSink {
    fn write(&mut self, batch: &Batch) -> Result<(), PipeError> {
        self.batches.borrow_mut().push(batch.clone());
        Ok(())
    }

    fn finish(&mut self) -> Result<(), PipeError> {
        Ok(())
    }
}

struct ClosedSink;

impl Sink for ClosedSink {
    fn write(&mut self, _: &Batch) -> Result<(), PipeError> {
        Err(PipeError::Closed)
    }

    fn finish(&mut self) -> Result<(), PipeError> {
        Ok(())
    }
}

// The rest is for the SDK's own tests, which also care where one batch ends and the next begins.

#[cfg(test)]
pub(crate) fn input_in_batches<C: Content + ?Sized>(
    batches: impl IntoIterator<Item = Vec<Item<&'static str>>>,
) -> Input<C> {
    memory_input(batches.into_iter().map(pack).collect(), Ending::Complete)
}

#[cfg(test)]
pub(crate) fn begin<T>(label: &str) -> Item<T> {
    Item::ListBegin(Some(label.to_owned()))
}

#[cfg(test)]
impl Written {
    /// The batches that have been sent so far. It neither flushes nor finishes the output.
    pub(crate) fn sent(&self) -> Vec<Batch> {
        self.batches.borrow().clone()
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.buffer.borrow().state == write_buffer::PipeState::Finished
    }
}
