//! The standard activity `gzip`.

use std::io;
use std::mem::ManuallyDrop;

use flate2::Compression;
use flate2::write::GzEncoder;
use sluicegate_sdk::{Input, Output, Result, activity, config};

#[config]
struct Config {
    /// From 0, the fastest, to 9, the smallest. The default is 6.
    #[schemars(range(max = 9))]
    level: Option<u32>,
}

/// Compresses bytes, each list by itself.
#[activity]
fn gzip(
    config: Config,
    /// The bytes.
    mut input: Input<[u8]>,
    /// One gzip member for the stream, or for each list.
    mut output: Output<[u8]>,
) -> Result {
    let level = config.level.map_or_else(Compression::default, Compression::new);
    input.for_each_stretch(|mut stretch| {
        // Dropped on the way to an error, it would write the trailer that says that all is there.
        let mut encoder = ManuallyDrop::new(GzEncoder::new(&mut output, level));
        io::copy(&mut stretch, &mut *encoder)?;
        Ok(ManuallyDrop::into_inner(encoder).finish().map(drop)?)
    })
}
