//! Copies `count` lines and returns.

use sluicegate_sdk::{Input, Output, Result, activity, config};

#[config]
struct Config {
    count: u64,
}

#[activity]
fn take(config: Config, mut input: Input<str>, mut output: Output<str>) -> Result {
    for _ in 0..config.count {
        let Some(line) = input.read()? else { break };
        output.write(line)?;
    }
    Ok(())
}
