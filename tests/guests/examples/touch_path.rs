//! Does one thing to a path, with no checks of its own.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom, Write};

use sluicegate_sdk::{Output, Result, activity, config};

#[config]
struct Config {
    how: String,
    path: String,
}

#[activity]
fn touch_path(config: Config, mut output: Output<str>) -> Result {
    let path = &config.path;
    match config.how.as_str() {
        "read" => output.write(&fs::read_to_string(path)?)?,
        "write" => fs::write(path, "written")?,
        "remove" => fs::remove_file(path)?,
        "link" => wasip2::filesystem::preopens::get_directories()[0].0.symlink_at("../secret", path)?,
        "fill" => drop(std::io::copy(&mut std::io::repeat(7), &mut File::create(path)?)?),
        "append" => drop(std::io::copy(
            &mut std::io::repeat(7),
            &mut File::options().create(true).append(true).open(path)?,
        )?),
        "stretch" => File::create(path)?.set_len(1 << 30)?,
        "skip" => {
            let mut file = File::create(path)?;
            file.seek(SeekFrom::Start(1 << 30))?;
            file.write_all(b"far")?;
        }
        _ => (0..100_000).try_for_each(|number| fs::create_dir(format!("{path}{number}")))?,
    }
    Ok(())
}
