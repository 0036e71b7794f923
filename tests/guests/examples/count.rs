//! Writes the numbers from 0, padded to `width`: `to` of them, or without end. Then it may sleep.

use sluicegate_sdk::{Output, Result, activity, config, context};

#[config]
struct Config {
    to: Option<u64>,
    #[serde(default)]
    width: usize,
    #[serde(default)]
    linger: bool,
}

#[activity]
fn count(config: Config, mut output: Output<str>) -> Result {
    let padding = " ".repeat(config.width);
    for number in 0..config.to.unwrap_or(u64::MAX) {
        write!(output, "{number}{padding}")?;
    }
    context::progress(config.to.unwrap_or(0), config.to);
    if config.linger {
        std::thread::sleep(std::time::Duration::from_secs(3600));
    }
    Ok(())
}
