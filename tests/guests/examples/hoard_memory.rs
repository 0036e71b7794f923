//! Allocates `mib` mebibytes, or without end.

use sluicegate_sdk::{Result, activity, config};

#[config]
struct Config {
    mib: Option<usize>,
}

#[activity]
fn hoard_memory(config: Config) -> Result {
    for _ in 0..config.mib.unwrap_or(usize::MAX) {
        std::hint::black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
    }
    Ok(())
}
