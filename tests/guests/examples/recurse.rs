//! Recurses without end, on wasmtime's stack or on the one in linear memory.

use std::hint::black_box;

use sluicegate_sdk::{Result, activity, config};

#[config]
struct Config {
    big_frames: bool,
}

fn descend<const FRAME: usize>(depth: u32) -> u32 {
    let frame = [depth as u8; FRAME];
    if FRAME > 0 {
        black_box(&frame);
    }
    if depth == u32::MAX { 0 } else { descend::<FRAME>(depth + 1).rotate_left(3) ^ depth }
}

#[activity]
fn recurse(config: Config) -> Result {
    black_box(if config.big_frames { descend::<2048>(0) } else { descend::<0>(0) });
    Ok(())
}
