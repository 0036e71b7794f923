//! A partner's activity, which calls the partner's API with a token.

use std::collections::HashMap;

use sluicegate_sdk::http::{self, Request};
use sluicegate_sdk::serde_json::{self, Map, Value};
use sluicegate_sdk::{Blame, Input, Json, Output, Result, activity, config};

#[config]
struct Config {
    /// Where the map of countries to regions is.
    url: String,
    /// The API's token.
    #[schemars(extend("x-secret" = true))]
    token: String,
}

/// Adds to each order the sales region of its country.
#[activity]
fn regions(config: Config, mut input: Input<Json<Map<String, Value>>>, mut output: Output<Json>) -> Result {
    let request = Request::get(&config.url).header("authorization", format!("Bearer {}", config.token));
    let response =
        http::check_status(http::send(request.body(std::io::empty()).or_user("invalid-config")?)?)?;
    let regions: HashMap<String, Value> =
        serde_json::from_str(&std::io::read_to_string(response.into_body())?)?;
    while let Some(mut order) = input.read()? {
        let region =
            order.get("country").and_then(Value::as_str).and_then(|country| regions.get(country)).cloned();
        order.insert("region".to_owned(), region.into());
        output.write(&order)?;
    }
    Ok(())
}
