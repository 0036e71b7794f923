//! The standard activity `list-remove`.

use sluicegate_sdk::{Any, Input, Output, Result, activity};

/// Takes away all list markers.
#[activity]
fn list_remove(
    /// Blocks in lists.
    mut input: Input<Any>,
    /// The blocks alone.
    mut output: Output<Any>,
) -> Result {
    input.pass_markers(false);
    while let Some(block) = input.read()? {
        output.write(block)?;
    }
    Ok(())
}
