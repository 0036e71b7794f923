//! The standard activity `write-file`.

use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use sluicegate_sdk::{Description, Input, Result, activity, config};
use sluicegate_support::files::{Draft, blame, folder_of};

#[config]
struct Config {
    /// The file, in a folder that `allow.write` grants.
    path: PathBuf,
}

fn fit(config: &Config, description: &mut Description) -> Result {
    description.needs.write.push(folder_of(&config.path));
    Ok(())
}

/// Writes a file. The target is replaced in one step, and only after complete input.
#[activity(describe = fit)]
fn write_file(
    config: Config,
    /// The file's bytes.
    mut input: Input<[u8]>,
) -> Result {
    draft(&config.path, &mut input)?.commit()
}

fn draft(path: &Path, input: &mut impl BufRead) -> Result<Draft> {
    let (draft, mut file) = Draft::create(path)?;
    let failed = |error| blame("write", path, &error);
    loop {
        let bytes = input.fill_buf()?;
        if bytes.is_empty() {
            file.sync_all().map_err(failed)?;
            return Ok(draft);
        }
        file.write_all(bytes).map_err(failed)?;
        let count = bytes.len();
        input.consume(count);
    }
}
