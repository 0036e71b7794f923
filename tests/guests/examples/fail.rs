//! Copies `after` lines, then returns an error of the given kind.

use std::time::Duration;

use sluicegate_sdk::{Error, Input, Output, Result, activity, config, serde_json::json};

#[config]
struct Config {
    kind: String,
    #[serde(default)]
    after: u64,
    message: Option<String>,
}

#[activity]
fn fail(config: Config, mut input: Input<str>, mut output: Output<str>) -> Result {
    for _ in 0..config.after {
        output.write(input.read()?.unwrap_or_default())?;
    }
    output.flush()?;
    let message = config.message.as_deref().unwrap_or("row 7 is bad");
    let error = match config.kind.as_str() {
        "user" => Error::user("bad-row", message),
        "temporary" => Error::temporary("busy", message).retry_after(Duration::from_millis(1500)),
        _ => Error::processing("broken", message),
    };
    Err(error.because(&"x".parse::<u8>().unwrap_err()).with_details(json!({ "line": 7 })))
}
