//! The format of a batch: looking into one, and checking one from a guest.
//!
//! A batch is three arrays. `data` holds the bytes of all its blocks end to end, and `ends` holds the
//! offset at which each block ends. `marks` holds the list markers, each with the number of blocks
//! that come before it. The blocks `ab` and `c`, with the second in a list, look like this:
//!
//! ```text
//! data   abc
//! ends   2, 3
//! marks  list-begin after 1, list-end after 2
//! ```

use std::mem;
use std::sync::Arc;

use wasmtime::component::{ComponentType, Lower};

use super::packer::{self, Packer};
use crate::Content;
use crate::limits;
pub(crate) use crate::sandbox::bindings::pipes::{Mark, Marker};

/// What a batch or a marker is counted as, on top of its bytes, so that tiny ones fill a pipe too.
const OVERHEAD: usize = 128;

/// The contract's `batch`, in the host's memory.
#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Batch {
    pub(crate) data: Vec<u8>,
    pub(crate) ends: Vec<u32>,
    pub(crate) marks: Vec<Mark>,
}

impl Batch {
    pub(crate) fn view(&self) -> BatchView<'_> {
        BatchView { data: &self.data, ends: &self.ends, marks: &self.marks }
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        packer::recycle(mem::take(&mut self.data));
    }
}

/// A batch that may still be in a guest's memory.
#[derive(Clone, Copy)]
pub(crate) struct BatchView<'a> {
    pub(crate) data: &'a [u8],
    pub(crate) ends: &'a [u32],
    pub(crate) marks: &'a [Mark],
}

impl<'a> BatchView<'a> {
    /// How much of a pipe it takes up.
    pub(crate) fn weight(self) -> usize {
        let marks: usize = self.marks.iter().map(mark_weight).sum();
        OVERHEAD + self.data.len() + size_of_val(self.ends) + marks
    }

    /// The blocks as bytes, each followed by a line feed. The markers are left out.
    pub(crate) fn to_lines(self) -> Vec<Arc<Batch>> {
        Segment { data: self.data, start: 0, ends: self.ends }.to_lines()
    }

    /// Each run of blocks, with the marker that follows it. Only the last has none.
    pub(crate) fn segments(self) -> impl Iterator<Item = (Segment<'a>, Option<&'a Mark>)> {
        let mut first_block = 0;
        self.marks.iter().map(Some).chain([None]).map(move |mark| {
            let end_block = mark.map_or(self.ends.len(), |mark| mark.after as usize);
            let start = last_end(&self.ends[..first_block]);
            let ends = &self.ends[first_block..end_block];
            first_block = end_block;
            (Segment { data: self.data, start, ends }, mark)
        })
    }

    /// Checks all that the contract says of a batch of `content`. Until it passes, the methods that
    /// look at blocks may panic.
    pub(crate) fn check(self, content: Content) -> Result<(), &'static str> {
        // There is no early exit, so that the loop becomes vector code.
        let neighbours = self.ends.iter().zip(self.ends.iter().skip(1));
        if !neighbours.fold(true, |sorted, (end, next)| sorted & (end <= next)) {
            return Err("its `ends` go backwards");
        }
        if last_end(self.ends) != self.data.len() {
            return Err("its last end is not the length of its `data`");
        }
        let past_end = self.marks.last().is_some_and(|mark| mark.after as usize > self.ends.len());
        if past_end || !self.marks.is_sorted_by_key(|mark| mark.after) {
            return Err("its `marks` are out of order or past its last block");
        }
        if self.marks.iter().any(|mark| label_length(mark) > limits::LABEL) {
            return Err("a label is longer than 4 KiB");
        }
        if content != Content::Bytes && !self.is_each_block_utf8() {
            return Err("a block of text is not valid UTF-8");
        }
        Ok(())
    }

    fn is_each_block_utf8(self) -> bool {
        if self.data.is_ascii() {
            return true;
        }
        let Ok(text) = simdutf8::basic::from_utf8(self.data) else { return false };
        self.ends.iter().all(|end| text.is_char_boundary(*end as usize))
    }
}

/// The blocks between two markers.
#[derive(Clone, Copy)]
pub(crate) struct Segment<'a> {
    /// The data of the whole batch, which `start` and `ends` are offsets in.
    data: &'a [u8],
    pub(super) start: usize,
    pub(crate) ends: &'a [u32],
}

impl<'a> Segment<'a> {
    /// The bytes of all its blocks, end to end.
    pub(crate) fn bytes(self) -> &'a [u8] {
        let end = self.ends.last().map_or(self.start, |end| *end as usize);
        &self.data[self.start..end]
    }

    /// Its blocks as bytes, each followed by a line feed.
    pub(crate) fn to_lines(self) -> Vec<Arc<Batch>> {
        let mut packer = Packer::expecting(self.bytes().len() + self.ends.len());
        packer.lines(self);
        packer.into_batches()
    }

    pub(crate) fn blocks(self) -> impl Iterator<Item = &'a [u8]> {
        let mut start = self.start;
        self.ends.iter().map(move |&end| {
            let block = &self.data[start..end as usize];
            start = end as usize;
            block
        })
    }
}

/// Where the last of some blocks ends, or 0 if there are none.
#[inline]
pub(super) fn last_end(ends: &[u32]) -> usize {
    ends.last().map_or(0, |end| *end as usize)
}

pub(super) fn mark_weight(mark: &Mark) -> usize {
    OVERHEAD + label_length(mark)
}

fn label_length(mark: &Mark) -> usize {
    mark.label.as_ref().map_or(0, String::len)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mark(after: u32) -> Mark {
        Mark { after, marker: Marker::ListBegin, label: None }
    }

    #[test]
    fn markers_part_the_blocks_into_segments() {
        let batch = BatchView { data: b"abc", ends: &[2, 2, 3], marks: &[mark(2), mark(2)] };
        let segments: Vec<Vec<&[u8]>> =
            batch.segments().map(|(segment, _)| segment.blocks().collect()).collect();
        assert_eq!(segments, [vec![&b"ab"[..], b""], vec![], vec![b"c"]]);
    }

    #[test]
    fn offsets_that_do_not_describe_the_data_are_refused() {
        let refusal = |ends: &[u32], marks: &[Mark]| {
            BatchView { data: b"abc", ends, marks }.check(Content::Bytes).unwrap_err()
        };
        assert!(refusal(&[2, 1, 3], &[]).contains("backwards"));
        assert!(refusal(&[2], &[]).contains("last end"));
        assert!(refusal(&[3], &[mark(2)]).contains("`marks`"));
        assert!(refusal(&[3], &[mark(1), mark(0)]).contains("`marks`"));
    }

    #[test]
    fn only_bytes_may_be_cut_inside_a_character() {
        let batch = BatchView { data: "é".as_bytes(), ends: &[1, 2], marks: &[] };
        assert!(batch.check(Content::Bytes).is_ok());
        assert!(batch.check(Content::Text).is_err());
    }
}
