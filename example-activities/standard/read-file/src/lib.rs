//! The standard activity `read-file`.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use sluicegate_sdk::{Description, Input, Output, Result, activity, config, context};
use sluicegate_support::files::{blame, folder_of, granted};

#[config]
struct Config {
    /// The file, in a folder that `allow.read` grants. Without it, `paths` names the files.
    path: Option<PathBuf>,
}

fn fit(config: &Config, description: &mut Description) -> Result {
    match &config.path {
        Some(path) => {
            description.needs.read.push(folder_of(path));
            description.remove_port("paths");
        }
        None => description.require_port("paths"),
    }
    Ok(())
}

/// Streams the bytes of a file, or of each file that it is sent the path of.
#[activity(describe = fit)]
fn read_file(
    config: Config,
    /// One path a record.
    paths: Option<Input<str>>,
    /// The bytes. Each file of `paths` is a list, labelled with its path.
    mut output: Output<[u8]>,
) -> Result {
    let Some(mut paths) = paths else { return send(&config.path.unwrap_or_default(), &mut output) };
    let mut is_empty = true;
    while let Some(path) = paths.read()? {
        if !path.trim().is_empty() {
            output.begin_list(Some(path))?;
            send(path.as_ref(), &mut output)?;
            output.end_list()?;
            is_empty = false;
        }
    }
    // An empty stream would read as one empty file. A list with no label says that there is none.
    if is_empty { output.begin_list(None).and_then(|()| output.end_list()) } else { Ok(()) }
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
