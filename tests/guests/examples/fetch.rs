//! Calls a URL `times` times, and writes each status and body. With `hold`, it reads none of them.

use sluicegate_sdk::http::{self, Request};
use sluicegate_sdk::{Output, Result, activity, config};

#[config]
struct Config {
    url: String,
    times: Option<u32>,
    body: Option<String>,
    #[serde(default)]
    hold: bool,
}

#[activity]
fn fetch(config: Config, mut output: Output<str>) -> Result {
    let mut held = Vec::new();
    for _ in 0..config.times.unwrap_or(1) {
        let request =
            Request::builder().method(if config.body.is_some() { "POST" } else { "GET" }).uri(&config.url);
        let response = http::send(request.body(config.body.as_deref().unwrap_or_default().as_bytes())?)?;
        if config.hold {
            held.push(response);
        } else {
            write!(
                output,
                "{} {}",
                response.status().as_u16(),
                std::io::read_to_string(response.into_body())?
            )?;
        }
    }
    Ok(())
}
