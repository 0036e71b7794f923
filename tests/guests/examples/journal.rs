//! Appends `SAY ATTEMPT KEY` to `work/journal`, and writes `say` as its output.
//!
//! It waits while `work/hold-SAY` exists, and fails with the kind of error that `work/fail-SAY` holds.

use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use sluicegate_sdk::{Error, Output, Result, activity, config, context};

#[config]
struct Config {
    say: String,
    /// It fails with a temporary error before this attempt.
    #[serde(default)]
    works_from: u32,
    retry_after_ms: Option<u64>,
}

#[activity]
fn journal(config: Config, mut output: Output<str>) -> Result {
    let (say, attempt) = (&config.say, context::attempt());
    let line = format!("{say} {attempt} {}\n", context::idempotency_key());
    File::options().create(true).append(true).open("work/journal")?.write_all(line.as_bytes())?;
    context::info(format_args!("saying {say}"));
    while fs::exists(format!("work/hold-{say}")).unwrap_or(false) {
        std::thread::sleep(Duration::from_millis(5));
    }
    let busy = Error::temporary("busy", "try later")
        .retry_after(Duration::from_millis(config.retry_after_ms.unwrap_or(0)));
    match fs::read_to_string(format!("work/fail-{say}")).as_deref() {
        Ok("user") => Err(Error::user("bad", format_args!("{say}-is-bad"))),
        Ok("temporary") => Err(busy),
        Ok(_) => Err(Error::processing("broken", format_args!("{say}-is-broken"))),
        Err(_) if attempt < config.works_from => Err(busy),
        Err(_) => output.write(say),
    }
}
