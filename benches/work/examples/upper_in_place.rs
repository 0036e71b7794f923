//! `bench_work::upper`, as an activity that changes each record where it lies.

use sluicegate_sdk::{Input, Output, Result, activity};

#[activity]
fn upper_in_place(mut input: Input<str>, mut output: Output<str>) -> Result {
    while let Some(mut batch) = input.read_batch()? {
        batch.edit(str::make_ascii_uppercase)?;
        output.write_batch(&batch)?;
    }
    Ok(())
}
