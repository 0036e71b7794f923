//! The standard activity `concat`.

use sluicegate_sdk::{Any, Input, Output, Result, activity};

/// Passes on all of each input, one after the other.
#[activity]
fn concat(
    /// The streams, in order.
    inputs: Vec<Input<Any>>,
    /// All of them.
    mut output: Output<Any>,
) -> Result {
    for mut input in inputs {
        while let Some(batch) = input.read_batch()? {
            output.write_batch(&batch)?;
        }
    }
    Ok(())
}
