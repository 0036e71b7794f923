//! Copies lines from whichever input has one.

use sluicegate_sdk::{Input, Output, Result, activity, select};

#[activity]
fn first_come(mut inputs: Vec<Input<str>>, mut output: Output<str>) -> Result {
    while let Some(index) = select(&mut inputs)? {
        output.write(inputs[index].read()?.unwrap_or_default())?;
    }
    Ok(())
}
