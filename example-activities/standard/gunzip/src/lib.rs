//! The standard activity `gunzip`.

use std::io::{BufRead, Read};

use flate2::bufread::MultiGzDecoder;
use sluicegate_sdk::{Blame, Error, Input, Output, Result, activity};

/// Decompresses gzip, each list by itself. Data that is cut off or damaged is a user error.
#[activity]
fn gunzip(
    /// One or more gzip members.
    mut input: Input<[u8]>,
    /// The bytes.
    mut output: Output<[u8]>,
) -> Result {
    let mut buffer = vec![0; 64 << 10];
    input.for_each_stretch(|mut stretch| {
        if stretch.is_no_file()? {
            return Ok(());
        }
        let name = stretch.source().unwrap_or("the input").to_owned();
        if stretch.fill_buf()?.first().is_some_and(|first| *first != 0x1F) {
            return Err(Error::user("invalid-gzip", format_args!("{name} is not gzip")));
        }
        let name_it = |error: Error| match error.code() {
            "invalid-gzip" => Error::user("invalid-gzip", format_args!("{name} is not whole gzip: {error}")),
            _ => error,
        };
        let mut decoder = MultiGzDecoder::new(stretch);
        loop {
            match decoder.read(&mut buffer).or_user("invalid-gzip").map_err(name_it)? {
                0 => return Ok(()),
                count => output.write(&buffer[..count])?,
            }
        }
    })
}
