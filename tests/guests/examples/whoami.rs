//! Writes all that it can learn of its surroundings, and its configuration.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use sluicegate_sdk::serde_json::{Value, json};
use sluicegate_sdk::{Json, Output, Result, activity, config, context};

static RUNS: AtomicU32 = AtomicU32::new(0);

#[config]
struct Config {
    text: Option<String>,
    number: Option<u32>,
    flag: Option<bool>,
    list: Option<Vec<String>>,
    any: Option<Value>,
}

#[activity]
fn whoami(config: Config, mut output: Output<Json>) -> Result {
    let folders: Vec<String> =
        wasip2::filesystem::preopens::get_directories().into_iter().map(|(_, name)| name).collect();
    output.write(&json!({
        "config": [config.text, config.number, config.flag, config.list, config.any],
        "runs": RUNS.fetch_add(1, Relaxed) + 1,
        "environment": std::env::vars().count() + std::env::args().count(),
        "stdin": std::io::read_to_string(std::io::stdin())?,
        "folders": folders,
        "attempt": context::attempt(),
        "key": context::idempotency_key(),
    }))
}
