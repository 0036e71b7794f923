//! `bench_work::upper`, as an activity.

use sluicegate_sdk::{Input, Output, Result, activity};

#[activity]
fn upper_ascii(mut input: Input<str>, mut output: Output<str>) -> Result {
    while let Some(line) = input.read()? {
        output.write_edited(line, str::make_ascii_uppercase)?;
    }
    Ok(())
}
