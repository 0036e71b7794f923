//! Runs on a server: starting, following and stopping them.

mod follow;
mod run;

use reqwest::Method;
use sluicegate_engine::StopMode;
use sluicegate_runtime::{Failure, Report};

pub use self::follow::follow;
pub use self::run::{Outcome, run};
use super::Client;

/// Asks the server to stop a run, and gives the run's whole id.
pub async fn stop(client: &Client, id: &str, mode: StopMode) -> Result<String, Failure> {
    let request =
        client.request(Method::POST, &["runs", id, "stop"]).query(&[("now", mode == StopMode::Now)]);
    let report: Report = Client::fetch_json(request).await?;
    Ok(report.id)
}

/// What a file or a reference to a registry is called on a server, unless it is given a name: the last
/// part of its path, without its pin, and without its tag or else its extension.
pub fn default_name(reference: &str) -> &str {
    let path = reference.split_once('@').map_or(reference, |(path, _pin)| path);
    let last_part = path.rsplit_once('/').map_or(path, |(_folder, last_part)| last_part);
    if let Some((name, _tag)) = last_part.split_once(':') {
        return name;
    }
    last_part.rsplit_once('.').map_or(last_part, |(name, _extension)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_default_name_has_no_folder_extension_tag_or_pin() {
        assert_eq!(default_name("nightly"), "nightly");
        assert_eq!(default_name("../flows.d/nightly.v2.yaml"), "nightly.v2");
        assert_eq!(default_name("upper.wasm@sha256:00ff"), "upper");
        assert_eq!(default_name("oci://example.com:5000/team/upper:1.0@sha256:00ff"), "upper");
    }
}
