//! Reads each input to its end before it looks at the next.

use sluicegate_sdk::{Input, Output, Result, activity};

#[activity]
fn in_turn(inputs: Vec<Input<str>>, mut output: Output<str>) -> Result {
    for mut input in inputs {
        while let Some(batch) = input.read_batch()? {
            output.write_batch(&batch)?;
        }
    }
    Ok(())
}
