//! The standard activity `read-file`.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use sluicegate_sdk::{Description, Output, Result, activity, config, context};
use sluicegate_support::files::{blame, folder_of, granted};

#[config]
struct Config {
    /// The file, in a folder that `allow.read` grants.
    path: PathBuf,
}

fn fit(config: &Config, description: &mut Description) -> Result {
    description.needs.read.push(folder_of(&config.path));
    Ok(())
}

/// Streams the bytes of a file.
#[activity(describe = fit)]
fn read_file(
    config: Config,
    /// The file's bytes.
    mut output: Output<[u8]>,
) -> Result {
    send(&config.path, &mut output)
}

fn send(path: &Path, output: &mut Output<[u8]>) -> Result {
    let path = &granted(path)?;
    let failed = |error| blame("read", path, &error);
    let mut file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_dir() {
        return Err(failed(ErrorKind::IsADirectory.into()));
    }
    let (mut buffer, mut done) = (vec![0; 64 << 10], 0);
    loop {
        let count = file.read(&mut buffer).map_err(failed)?;
        if count == 0 {
            return Ok(());
        }
        output.write(&buffer[..count])?;
        done += count as u64;
        context::progress(done, Some(metadata.len()));
    }
}
