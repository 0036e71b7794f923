//! Packed batches: looking into one, checking one from a guest, and building new ones.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use wasmtime::component::{ComponentType, Lower};

use crate::limits;
pub(crate) use crate::sandbox::bindings::pipes::{Mark, Marker};

/// The size at which a batch is cut, so that a reader never has to take in much at once.
const TARGET: usize = 192 << 10;
/// What a batch or a marker is counted as, on top of its bytes, so that tiny ones fill a pipe too.
const OVERHEAD: usize = 128;

const MOST_SPARE: usize = 32;

/// Buffers of the target size, for reuse. They are filled on one thread and dropped on another, for
/// which the system's allocator keeps giving pages back and faulting them in again.
static SPARE: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// The contract's `batch`, in the host's memory.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Batch {
    pub(crate) data: Vec<u8>,
    pub(crate) ends: Vec<u32>,
    pub(crate) marks: Vec<Mark>,
}

impl Drop for Batch {
    fn drop(&mut self) {
        recycle(mem::take(&mut self.data));
    }
}

fn recycle(mut buffer: Vec<u8>) {
    if buffer.capacity() == TARGET {
        buffer.clear();
        let mut spare = SPARE.lock();
        if spare.len() < MOST_SPARE {
            spare.push(buffer);
        }
    }
}

/// A batch that may still be in a guest's memory.
#[derive(Clone, Copy)]
pub(crate) struct BatchView<'a> {
    pub(crate) data: &'a [u8],
    pub(crate) ends: &'a [u32],
    pub(crate) marks: &'a [Mark],
}

/// The blocks between two markers.
#[derive(Clone, Copy)]
pub(crate) struct Segment<'a> {
    data: &'a [u8],
    start: usize,
    pub(crate) ends: &'a [u32],
}

impl Batch {
    pub(crate) fn view(&self) -> BatchView<'_> {
        BatchView { data: &self.data, ends: &self.ends, marks: &self.marks }
    }
}

impl<'a> BatchView<'a> {
    /// How much of a pipe it takes up.
    pub(crate) fn weight(self) -> usize {
        let marks: usize = self.marks.iter().map(mark_weight).sum();
        OVERHEAD + self.data.len() + size_of_val(self.ends) + marks
    }

    /// The blocks as bytes, each followed by a line feed.
    pub(crate) fn joined(self) -> Vec<Arc<Batch>> {
        Segment { data: self.data, start: 0, ends: self.ends }.joined()
    }

    /// Each run of blocks, with the marker that follows it.
    pub(crate) fn segments(self) -> impl Iterator<Item = (Segment<'a>, Option<&'a Mark>)> {
        let mut first = 0;
        self.marks.iter().map(Some).chain([None]).map(move |mark| {
            let last = mark.map_or(self.ends.len(), |mark| mark.after as usize);
            let start = self.ends[..first].last().map_or(0, |end| *end as usize);
            (Segment { data: self.data, start, ends: &self.ends[mem::replace(&mut first, last)..last] }, mark)
        })
    }

    /// Checks all that the contract says of a batch. Nothing else may be called until it passes.
    pub(crate) fn check(self, is_text: bool) -> Result<(), &'static str> {
        // No early exit, so that the loop becomes vector code.
        if !self.ends.iter().zip(self.ends.iter().skip(1)).fold(true, |sorted, (a, b)| sorted & (a <= b)) {
            return Err("its `ends` go backwards");
        }
        if self.ends.last().map_or(0, |end| *end as usize) != self.data.len() {
            return Err("its last end is not the length of its `data`");
        }
        let past_end = self.marks.last().is_some_and(|mark| mark.after as usize > self.ends.len());
        if past_end || !self.marks.is_sorted_by_key(|mark| mark.after) {
            return Err("its `marks` are out of order or past its last block");
        }
        if self.marks.iter().any(|mark| mark.label.as_ref().is_some_and(|label| label.len() > limits::LABEL))
        {
            return Err("a label is longer than 4 KiB");
        }
        if is_text && !self.data.is_ascii() {
            let whole = |text: &str| self.ends.iter().all(|end| text.is_char_boundary(*end as usize));
            if !simdutf8::basic::from_utf8(self.data).is_ok_and(whole) {
                return Err("a block of text is not valid UTF-8");
            }
        }
        Ok(())
    }
}

fn mark_weight(mark: &Mark) -> usize {
    OVERHEAD + mark.label.as_ref().map_or(0, String::len)
}

impl<'a> Segment<'a> {
    /// The bytes of all its blocks, end to end.
    pub(crate) fn bytes(self) -> &'a [u8] {
        &self.data[self.start..self.ends.last().map_or(self.start, |end| *end as usize)]
    }

    /// Its blocks as bytes, each followed by a line feed.
    pub(crate) fn joined(self) -> Vec<Arc<Batch>> {
        let mut packer = Packer::expecting(self.bytes().len() + self.ends.len());
        packer.lines(self);
        packer.into_batches()
    }

    pub(crate) fn blocks(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = self.start;
        self.ends.iter().map(move |end| &self.data[mem::replace(&mut start, *end as usize)..*end as usize])
    }
}

/// Builds batches of a moderate size.
#[derive(Default)]
pub(crate) struct Packer {
    full: Vec<Arc<Batch>>,
    data: Vec<u8>,
    ends: Vec<u32>,
    marks: Vec<Mark>,
    /// The weight of all but `data`.
    extra: usize,
    /// How many more bytes are expected, so that `data` is allocated once.
    expected: usize,
}

impl Packer {
    pub(crate) fn expecting(bytes: usize) -> Self {
        Self { expected: bytes, ..Self::default() }
    }

    /// Makes room for `bytes` more, in a new batch if this one is full.
    #[inline]
    fn reserve(&mut self, bytes: usize) {
        if self.data.capacity() - self.data.len() < bytes || self.data.len() + self.extra >= TARGET {
            self.make_room(bytes);
        }
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) {
        if self.data.len() + self.extra + bytes > TARGET {
            self.cut();
        }
        if self.data.capacity() == 0 && bytes <= TARGET && self.expected >= TARGET / 4 {
            self.data = SPARE.lock().pop().unwrap_or_else(|| Vec::with_capacity(TARGET));
            self.ends.reserve(1024);
        }
        self.data.reserve(bytes.max(self.expected.min(TARGET).saturating_sub(self.data.len())));
    }

    #[inline]
    pub(crate) fn block(&mut self, block: &[u8]) {
        self.reserve(block.len());
        self.data.extend_from_slice(block);
        self.ends.push(self.data.len() as u32);
        self.extra += size_of::<u32>();
    }

    /// Adds a block that has been gathered already, without copying it if it is large.
    pub(crate) fn owned_block(&mut self, block: Vec<u8>) {
        if block.len() < TARGET {
            return self.block(&block);
        }
        self.cut();
        self.ends.push(block.len() as u32);
        self.data = block;
    }

    /// Adds the blocks of a segment as they are.
    pub(crate) fn blocks(&mut self, segment: Segment<'_>) {
        let bytes = segment.bytes();
        if bytes.len() + size_of_val(segment.ends) > TARGET {
            return segment.blocks().for_each(|block| self.block(block));
        }
        self.reserve(bytes.len());
        let (from, to) = (segment.start as u32, self.data.len() as u32);
        self.data.extend_from_slice(bytes);
        self.ends.extend(segment.ends.iter().map(|end| end - from + to));
        self.extra += size_of_val(segment.ends);
    }

    /// The next marker or cut ends the block that it adds to.
    #[inline]
    fn line(&mut self, line: &[u8]) {
        self.reserve(line.len() + 1);
        self.data.extend_from_slice(line);
        self.data.push(b'\n');
    }

    /// Adds the blocks of a segment as bytes, each followed by a line feed.
    pub(crate) fn lines(&mut self, segment: Segment<'_>) {
        segment.blocks().for_each(|block| self.line(block));
    }

    pub(crate) fn mark(&mut self, mark: &Mark) {
        self.reserve(0);
        self.end_lines();
        self.extra += mark_weight(mark);
        self.marks.push(Mark { after: self.ends.len() as u32, ..mark.clone() });
    }

    pub(crate) fn into_batches(mut self) -> Vec<Arc<Batch>> {
        self.cut();
        self.full
    }

    fn end_lines(&mut self) {
        if self.ends.last().map_or(0, |end| *end as usize) < self.data.len() {
            self.ends.push(self.data.len() as u32);
        }
    }

    fn cut(&mut self) {
        self.end_lines();
        if self.ends.is_empty() && self.marks.is_empty() {
            return;
        }
        self.expected = self.expected.saturating_sub(self.data.len());
        // A pipe counts bytes in use, so a batch must not hold on to many more.
        if self.data.len() < self.data.capacity() / 4 {
            let snug = self.data.clone();
            recycle(mem::replace(&mut self.data, snug));
        }
        let (data, ends, marks) =
            (mem::take(&mut self.data), mem::take(&mut self.ends), mem::take(&mut self.marks));
        self.full.push(Arc::new(Batch { data, ends, marks }));
        self.extra = 0;
    }
}
