//! Building batches of a moderate size, out of buffers that are reused.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;

use super::batch::{Batch, Mark, Segment, last_end, mark_weight};

/// The size at which a batch is cut, so that a reader never has to take in much at once.
const TARGET_SIZE: usize = 192 << 10;

const MOST_SPARE_BUFFERS: usize = 32;

/// Buffers of the target size, for reuse. They are filled on one thread and dropped on another, for
/// which the system's allocator keeps giving pages back and faulting them in again.
static SPARE_BUFFERS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Keeps a buffer for reuse, if it has the usual size and there are not enough already.
pub(super) fn recycle(mut buffer: Vec<u8>) {
    if buffer.capacity() == TARGET_SIZE {
        buffer.clear();
        let mut spare = SPARE_BUFFERS.lock();
        if spare.len() < MOST_SPARE_BUFFERS {
            spare.push(buffer);
        }
    }
}

/// Takes blocks and markers, and begins a new batch whenever the current one is full. A block is
/// never split, so a large one makes a large batch.
#[derive(Default)]
pub(crate) struct Packer {
    finished: Vec<Arc<Batch>>,
    data: Vec<u8>,
    ends: Vec<u32>,
    marks: Vec<Mark>,
    /// The weight of `ends` and `marks`.
    overhead: usize,
    /// How many more bytes are expected, so that `data` is allocated once.
    expected: usize,
}

impl Packer {
    pub(crate) fn expecting(bytes: usize) -> Self {
        Self { expected: bytes, ..Self::default() }
    }

    #[inline]
    pub(crate) fn block(&mut self, block: &[u8]) {
        self.reserve(block.len());
        self.data.extend_from_slice(block);
        self.ends.push(self.data.len() as u32);
        self.overhead += size_of::<u32>();
    }

    /// Adds a block that has been gathered already, without copying it if it is large.
    pub(crate) fn owned_block(&mut self, block: Vec<u8>) {
        if block.len() < TARGET_SIZE {
            self.block(&block);
            return;
        }
        self.finish_batch();
        self.ends.push(block.len() as u32);
        self.data = block;
    }

    /// Adds the blocks of a segment as they are, in one copy if they fit in a batch.
    pub(crate) fn blocks(&mut self, segment: Segment<'_>) {
        let bytes = segment.bytes();
        if bytes.len() + size_of_val(segment.ends) > TARGET_SIZE {
            for block in segment.blocks() {
                self.block(block);
            }
            return;
        }
        self.reserve(bytes.len());
        let old_start = segment.start as u32;
        let new_start = self.data.len() as u32;
        self.data.extend_from_slice(bytes);
        self.ends.extend(segment.ends.iter().map(|end| end - old_start + new_start));
        self.overhead += size_of_val(segment.ends);
    }

    /// Adds the blocks of a segment as bytes, each followed by a line feed. The lines make one block,
    /// which ends at the next marker or with the batch.
    pub(crate) fn lines(&mut self, segment: Segment<'_>) {
        for line in segment.blocks() {
            self.reserve(line.len() + 1);
            self.data.extend_from_slice(line);
            self.data.push(b'\n');
        }
    }

    /// Adds a marker after the blocks so far, whatever its own `after` says.
    pub(crate) fn mark(&mut self, mark: &Mark) {
        self.reserve(0);
        self.end_lines();
        self.overhead += mark_weight(mark);
        self.marks.push(Mark { after: self.ends.len() as u32, ..mark.clone() });
    }

    pub(crate) fn into_batches(mut self) -> Vec<Arc<Batch>> {
        self.finish_batch();
        self.finished
    }

    /// Makes room for `bytes` more, in a new batch if this one is full.
    #[inline]
    fn reserve(&mut self, bytes: usize) {
        if self.data.capacity() - self.data.len() < bytes || self.data.len() + self.overhead >= TARGET_SIZE {
            self.make_room(bytes);
        }
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) {
        if self.data.len() + self.overhead + bytes > TARGET_SIZE {
            self.finish_batch();
        }
        let suits_spare_buffer = bytes <= TARGET_SIZE && self.expected >= TARGET_SIZE / 4;
        if self.data.capacity() == 0 && suits_spare_buffer {
            self.data = SPARE_BUFFERS.lock().pop().unwrap_or_else(|| Vec::with_capacity(TARGET_SIZE));
            self.ends.reserve(1024);
        }
        let still_expected = self.expected.min(TARGET_SIZE).saturating_sub(self.data.len());
        self.data.reserve(bytes.max(still_expected));
    }

    /// Ends the block that [`lines`](Self::lines) has been adding to, if there is one.
    fn end_lines(&mut self) {
        if last_end(&self.ends) < self.data.len() {
            self.ends.push(self.data.len() as u32);
        }
    }

    fn finish_batch(&mut self) {
        self.end_lines();
        if self.ends.is_empty() && self.marks.is_empty() {
            return;
        }
        self.expected = self.expected.saturating_sub(self.data.len());
        // A pipe counts bytes in use, so a batch must not hold on to many more.
        if self.data.len() < self.data.capacity() / 4 {
            let exact = self.data.clone();
            recycle(mem::replace(&mut self.data, exact));
        }
        self.finished.push(Arc::new(Batch {
            data: mem::take(&mut self.data),
            ends: mem::take(&mut self.ends),
            marks: mem::take(&mut self.marks),
        }));
        self.overhead = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_blocks_are_spread_over_batches_of_the_target_size() {
        let mut packer = Packer::expecting(500_000);
        for _ in 0..5000 {
            packer.block(&[b'x'; 100]);
        }
        let batches = packer.into_batches();
        assert_eq!(batches.len(), 3);
        assert!(batches.iter().all(|batch| batch.data.len() <= TARGET_SIZE));
        assert_eq!(batches.iter().map(|batch| batch.ends.len()).sum::<usize>(), 5000);
    }

    #[test]
    fn a_large_owned_block_is_not_copied() {
        let block = vec![0; TARGET_SIZE + 1];
        let address = block.as_ptr();
        let mut packer = Packer::default();
        packer.block(b"before");
        packer.owned_block(block);
        assert_eq!(packer.into_batches()[1].data.as_ptr(), address);
    }

    #[test]
    fn a_nearly_empty_batch_does_not_keep_a_large_buffer() {
        let mut packer = Packer::expecting(TARGET_SIZE);
        packer.block(b"tiny");
        assert_eq!(packer.into_batches()[0].data.capacity(), 4);
    }
}
