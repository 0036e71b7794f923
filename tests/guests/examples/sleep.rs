//! Sleeps for `ms`, or for ever, and then copies its input if it has one.

use std::time::Duration;

use sluicegate_sdk::{Any, Input, Output, Result, activity, config};

#[config]
struct Config {
    ms: Option<u32>,
}

#[activity]
fn sleep(config: Config, input: Option<Input<Any>>, mut output: Output<Any>) -> Result {
    std::thread::sleep(Duration::from_millis(config.ms.unwrap_or(u32::MAX).into()));
    let Some(mut input) = input else { return Ok(()) };
    while let Some(batch) = input.read_batch()? {
        output.write_batch(&batch)?;
    }
    Ok(())
}
