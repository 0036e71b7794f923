//! Copies lines one at a time, and knows nothing of lists.

use sluicegate_sdk::{Input, Output, Result, activity};

#[activity]
fn copy_text(mut input: Input<str>, mut output: Output<str>) -> Result {
    while let Some(line) = input.read()? {
        output.write(line)?;
    }
    Ok(())
}
