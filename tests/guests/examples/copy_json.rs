//! Copies JSON values without parsing them.

use sluicegate_sdk::{Input, Json, Output, Result, activity};

#[activity]
fn copy_json(mut input: Input<Json>, mut output: Output<Json>) -> Result {
    while let Some(record) = input.read()? {
        output.write_raw(record.as_str())?;
    }
    Ok(())
}
