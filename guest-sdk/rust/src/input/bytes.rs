//! Reading a bytes input through `std::io`, where the cuts between blocks mean nothing.
//!
//! The blocks of a batch lie end to end, so all those before the next marker are lent out as one
//! slice. There are two readers. The input itself reads across list markers, and so joins all the
//! files of a stream. A [`Stretch`] ends at the next marker, and so reads one file.

use std::io;

use super::{Input, Next};
use crate::Result;
use crate::bindings::pipes::Marker;

/// What a reader does when it comes to a list marker.
#[derive(Clone, Copy)]
enum AtMarker {
    Stop,
    Skip,
}

impl Input<[u8]> {
    /// Calls `each` with every stretch of bytes between list markers, and passes the markers on
    /// as [`read`](Self::read) does. A decoder made inside `each` so starts afresh for each file.
    ///
    /// A stream without lists is one stretch, even if it is empty, and so is an empty list.
    pub fn for_each_stretch(&mut self, mut each: impl FnMut(Stretch<'_>) -> Result) -> Result {
        // Whether the stream or a list has just begun. If it ends here too, it is an empty stretch.
        let mut at_beginning = true;
        loop {
            let has_stretch = match self.peek()? {
                Next::Block => true,
                Next::Marker => at_beginning && self.marks[0].marker == Marker::ListEnd,
                Next::End => at_beginning,
            };
            if has_stretch {
                each(Stretch { input: self })?;
                // Whatever `each` left unread is skipped.
                io::copy(&mut Stretch { input: self }, &mut io::sink())?;
            }
            let Some(mark) = self.take_marker() else { return Ok(()) };
            at_beginning = mark.marker == Marker::ListBegin;
            self.pass_on(&mark)?;
        }
    }

    /// The unread bytes up to the next marker or the end of the batch. They are empty only where
    /// the reader ends.
    fn unread_bytes(&mut self, at_marker: AtMarker) -> Result<&[u8]> {
        loop {
            let next = match at_marker {
                AtMarker::Stop => self.peek()?,
                AtMarker::Skip => self.skip_markers()?,
            };
            if next != Next::Block {
                return Ok(&[]);
            }
            let end = self.ends[self.stop_block - 1] as usize;
            if self.offset < end {
                return Ok(&self.data.bytes()[self.offset..end]);
            }
            // Only empty blocks are left here, and `std::io` would take them for the end.
            self.next_block = self.stop_block;
        }
    }

    fn consume_bytes(&mut self, count: usize) {
        self.offset += count;
        while self.next_block < self.stop_block && self.ends[self.next_block] as usize <= self.offset {
            self.next_block += 1;
        }
    }
}

impl io::BufRead for Input<[u8]> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.unread_bytes(AtMarker::Skip)?)
    }

    fn consume(&mut self, count: usize) {
        self.consume_bytes(count);
    }
}

impl io::Read for Input<[u8]> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

/// The bytes between two list markers. See [`Input::for_each_stretch`].
pub struct Stretch<'a> {
    input: &'a mut Input<[u8]>,
}

impl Stretch<'_> {
    /// The label of the list that it is in, such as a file's path.
    pub fn source(&self) -> Option<&str> {
        self.input.current_label()
    }

    /// Whether it is an empty list without a label, which is how `read-file` says "no files".
    pub fn is_no_file(&mut self) -> Result<bool> {
        let in_unlabelled_list = matches!(self.input.labels.last(), Some(None));
        Ok(in_unlabelled_list && self.input.unread_bytes(AtMarker::Stop)?.is_empty())
    }
}

impl io::BufRead for Stretch<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.input.unread_bytes(AtMarker::Stop)?)
    }

    fn consume(&mut self, count: usize) {
        self.input.consume_bytes(count);
    }
}

impl io::Read for Stretch<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        read_buffered(self, into)
    }
}

fn read_buffered(reader: &mut impl io::BufRead, into: &mut [u8]) -> io::Result<usize> {
    let mut available = reader.fill_buf()?;
    let count = io::Read::read(&mut available, into)?;
    reader.consume(count);
    Ok(count)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::Item::{Block, ListBegin, ListEnd};
    use crate::testing::{self, begin};

    fn map_stretches<T>(mut input: Input<[u8]>, look: impl Fn(Stretch<'_>) -> T) -> Vec<T> {
        let mut seen = Vec::new();
        let outcome = input.for_each_stretch(|stretch| {
            seen.push(look(stretch));
            Ok(())
        });
        outcome.unwrap();
        seen
    }

    fn text(reader: impl Read) -> String {
        io::read_to_string(reader).unwrap()
    }

    #[test]
    fn the_input_reads_across_markers_batches_and_empty_blocks() {
        let input = testing::input_in_batches::<[u8]>([
            vec![begin("a"), Block("x"), ListEnd, Block("")],
            vec![Block("")],
            vec![begin("b"), Block("y"), ListEnd],
        ]);
        assert_eq!(text(input), "xy");
    }

    #[test]
    fn an_empty_stream_is_one_stretch_and_the_gaps_between_lists_are_none() {
        assert_eq!(map_stretches(testing::input([""; 0]), |stretch| text(stretch)), [""]);

        let items = [begin("folder"), begin("a"), Block("x"), ListEnd, begin("b"), ListEnd, ListEnd];
        assert_eq!(map_stretches(testing::input_with_lists(items), |stretch| text(stretch)), ["x", ""]);
    }

    #[test]
    fn what_is_left_unread_does_not_reach_the_next_stretch() {
        let input = testing::input_in_batches([
            vec![begin("a"), Block("12")],
            vec![Block("34"), ListEnd, begin("b"), Block("56"), ListEnd],
        ]);
        assert_eq!(map_stretches(input, |stretch| text(stretch.take(1))), ["1", "5"]);
    }

    #[test]
    fn only_an_empty_list_without_a_label_means_no_file() {
        let items = [ListBegin(None), ListEnd, begin("empty"), ListEnd, ListBegin(None), Block("x"), ListEnd];
        let answers =
            map_stretches(testing::input_with_lists(items), |mut stretch| stretch.is_no_file().unwrap());
        assert_eq!(answers, [true, false, false]);
    }
}
