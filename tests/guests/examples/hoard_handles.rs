//! Takes handles of one kind without end.

use std::mem::forget;

use sluicegate_sdk::{Result, activity, config};
use wasip2::filesystem::types::{DescriptorFlags, OpenFlags, PathFlags};
use wasip2::http::types::{Fields, Method, OutgoingRequest};

#[config]
struct Config {
    of: String,
}

#[activity]
fn hoard_handles(config: Config) -> Result {
    let folders = wasip2::filesystem::preopens::get_directories();
    let method = Method::Other("M".repeat(4 << 20));
    loop {
        match config.of.as_str() {
            "files" => {
                let file = folders[0].0.open_at(
                    PathFlags::empty(),
                    "file",
                    OpenFlags::empty(),
                    DescriptorFlags::READ,
                )?;
                // The stream keeps the file open after the descriptor is dropped.
                forget(file.read_via_stream(0)?);
            }
            "listings" => forget(folders[0].0.read_directory()?),
            "requests" => {
                let request = OutgoingRequest::new(Fields::new());
                assert!(request.set_method(&method).is_err(), "the host kept a huge method");
                return Ok(());
            }
            _ => forget(wasip2::clocks::monotonic_clock::subscribe_duration(1)),
        }
    }
}
