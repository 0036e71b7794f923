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
use std::collections::HashMap;
use std::rc::Rc;

use crate::bindings::pipes::{Batch, Mark, Marker, PipeError, Reader};
use crate::outbox::{self, Shared};
use crate::transport::{Sink, Source, empty_batch};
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
    Input::new("input", Box::new(Script { batch: Some(pack(items)), cut_off: false }), true)
}

/// An input that holds these blocks and is then cut off by a failure elsewhere.
pub fn terminated_input<C: Content + ?Sized>(blocks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Input<C> {
    let batch = pack(blocks.into_iter().map(Item::Block));
    Input::new("input", Box::new(Script { batch: Some(batch), cut_off: true }), true)
}

/// An output, and the way to see what is written to it.
pub fn output<C: ?Sized>() -> (Output<C>, Written) {
    let batches = Rc::new(RefCell::new(Vec::new()));
    let outbox = outbox::open(Box::new(Recorder(Some(batches.clone()))));
    (Output::new(outbox.clone()), Written { outbox, batches })
}

/// An output whose reader has closed it.
pub fn closed_output<C: ?Sized>() -> Output<C> {
    Output::new(outbox::open(Box::new(Recorder(None))))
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
    outbox: Shared,
    batches: Rc<RefCell<Vec<Batch>>>,
}

impl Written {
    /// The blocks, as text.
    pub fn blocks(&self) -> Vec<String> {
        let block = |item| if let Item::Block(block) = item { Some(block) } else { None };
        self.items().into_iter().filter_map(block).collect()
    }

    /// The blocks, as text, and the list markers.
    pub fn items(&self) -> Vec<Item<String>> {
        let mut items = Vec::new();
        for batch in self.finish() {
            let mut input =
                Input::<[u8]>::new("", Box::new(Script { batch: Some(batch), cut_off: false }), false);
            while let Ok(Some(item)) = input.read_item() {
                items.push(match item {
                    Item::Block(bytes) => Item::Block(String::from_utf8_lossy(bytes).into_owned()),
                    Item::ListBegin(label) => Item::ListBegin(label),
                    Item::ListEnd => Item::ListEnd,
                });
            }
        }
        items
    }

    /// The bytes of all blocks, end to end.
    pub fn bytes(&self) -> Vec<u8> {
        self.finish().into_iter().flat_map(|batch| batch.data).collect()
    }

    fn finish(&self) -> Vec<Batch> {
        self.outbox.borrow_mut().finish().expect("an output in memory cannot fail");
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

struct Script {
    batch: Option<Batch>,
    cut_off: bool,
}

impl Source for Script {
    fn read(&mut self) -> Result<Option<Batch>, PipeError> {
        match self.batch.take() {
            None if self.cut_off => Err(PipeError::Terminated),
            batch => Ok(batch),
        }
    }

    fn close(&mut self) {}

    fn reader(&self) -> Option<&Reader> {
        None
    }
}

struct Recorder(Option<Rc<RefCell<Vec<Batch>>>>);

impl Sink for Recorder {
    fn write(&mut self, batch: &Batch) -> Result<(), PipeError> {
        self.0.as_ref().ok_or(PipeError::Closed)?.borrow_mut().push(batch.clone());
        Ok(())
    }

    fn finish(&mut self) -> Result<(), PipeError> {
        Ok(())
    }
}
