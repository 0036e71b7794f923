//! Puts the secret TOKEN everywhere that it can, and then fails or panics with it.

use sluicegate_sdk::serde_json::json;
use sluicegate_sdk::{Error, Json, Output, Result, activity, config, context};

#[config]
struct Config {
    token: Option<String>,
    #[serde(default)]
    panic: bool,
}

#[activity]
fn leak_secret(
    config: Config,
    mut length: Output<str>,
    mut text: Output<str>,
    mut json: Output<Json>,
    mut bytes: Output<[u8]>,
) -> Result {
    let token = config.token.map_or_else(|| context::secret("TOKEN"), Ok)?;
    write!(length, "{}", token.len())?;
    text.write(&token)?;
    json.write(&json!({ &token: [&token] }))?;
    token.as_bytes().chunks(3).try_for_each(|chunk| bytes.write(chunk))?;
    text.flush()?;
    context::info(format_args!("{token:?}"));
    context::info(format_args!("{}{token}", "x".repeat(8190 - token.len() / 2)));
    token.chars().for_each(|c| eprint!("{c}"));
    assert!(!config.panic, "{token}");
    Err(Error::user(&token, &token)
        .because(&std::io::Error::other(token.clone()))
        .with_details(json!({ &token: &token })))
}
