//! The standard activity `merge`.

use sluicegate_sdk::{Input, Output, Result, activity, select};

/// Passes on the records of several inputs as they come. A list is kept together.
#[activity]
fn merge(
    /// The streams.
    mut inputs: Vec<Input<str>>,
    /// Their records, each stream's in its own order.
    mut output: Output<str>,
) -> Result {
    while let Some(ready) = select(&mut inputs)? {
        let mut depth = 0;
        while let Some(item) = inputs[ready].read_item()? {
            output.write_item(&item)?;
            depth = item.depth_after(depth);
            if depth == 0 {
                break;
            }
        }
    }
    Ok(())
}
