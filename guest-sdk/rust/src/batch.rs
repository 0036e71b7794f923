//! Whole batches, for an activity that passes data on without looking at each block.

use std::marker::PhantomData;

use crate::bindings::pipes;
use crate::{Blame, Result};

/// Blocks and markers, still packed, to be passed on with [`Output::write_batch`](crate::Output::write_batch).
pub struct Batch<C: ?Sized> {
    pub(crate) packed: pipes::Batch,
    content: PhantomData<C>,
}

impl<C: ?Sized> Batch<C> {
    pub(crate) fn new(packed: pipes::Batch) -> Self {
        Self { packed, content: PhantomData }
    }
}

impl Batch<str> {
    /// Changes each record where it lies, which is the fastest way to change one without changing
    /// its length: `batch.edit(str::make_ascii_uppercase)`.
    #[inline]
    pub fn edit(&mut self, mut edit: impl FnMut(&mut str)) -> Result {
        let text = simdutf8::basic::from_utf8_mut(&mut self.packed.data).or_user("invalid-utf8")?;
        let mut start = 0;
        for &end in &self.packed.ends {
            let end = end as usize;
            edit(&mut text[start..end]);
            start = end;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing;

    #[test]
    fn an_edit_sees_each_record_by_itself() {
        let mut batch = testing::input::<str>(["one", "two"]).read_batch().unwrap().unwrap();
        batch.edit(|record| record[..1].make_ascii_uppercase()).unwrap();
        assert_eq!(batch.packed.data, b"OneTwo");
    }
}
