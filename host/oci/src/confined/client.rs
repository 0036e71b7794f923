//! An HTTP client for registries that checks each hop against the grants.
//!
//! The runtime's clients follow no redirect and reach only the origin that they were made for. So this one
//! follows redirects by itself, and asks the runtime for a client each time.
//!
//! Even a public registry wants a token, and its first answer says where to get one. The token is fetched
//! once, without credentials. It is sent only to the registry's own origin, and not to the storage that
//! the registry redirects to.

use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderName, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use serde_json::Value;
use sluicegate_runtime::Network;
use sluicegate_workflow::{Code, Failure, Grants, Origin, Size};
use url::Url;

const MOST_HOPS: usize = 6;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const LARGEST_TOKEN_RESPONSE: Size = Size::mib(1);

/// A client for the requests of one pull.
pub(super) struct ConfinedClient<'a> {
    network: &'a Network,
    grants: &'a Grants,
    token: Option<String>,
}

impl<'a> ConfinedClient<'a> {
    pub(super) fn new(network: &'a Network, grants: &'a Grants) -> Self {
        Self { network, grants, token: None }
    }

    /// What the registry has at `registry_url`. It stops reading soon after `limit`.
    pub(super) async fn get(
        &mut self,
        registry_url: &Url,
        accept: &str,
        limit: Size,
    ) -> Result<Vec<u8>, Failure> {
        let mut url = registry_url.clone();
        for _ in 0..MOST_HOPS {
            let is_registry = Origin::of(&url) == Origin::of(registry_url);
            let token = if is_registry { self.token.as_deref() } else { None };
            let response = self.send(&url, accept, token).await?;

            let status = response.status();
            if status.is_success() {
                return read_body(response, limit).await;
            }
            if status.is_redirection()
                && let Some(next) = header(&response, LOCATION).and_then(|location| url.join(location).ok())
            {
                url = next;
            } else if status == StatusCode::UNAUTHORIZED
                && self.token.is_none()
                && let Some(token_url) = header(&response, WWW_AUTHENTICATE).and_then(token_url)
            {
                self.token = Some(self.fetch_token(&token_url).await?);
            } else {
                return Err(status_failure(status));
            }
        }
        Err(Failure::of(Code::RegistryRefused, "the registry redirects too often"))
    }

    /// An answer without a token gives an empty one, which the registry then refuses.
    async fn fetch_token(&self, url: &Url) -> Result<String, Failure> {
        let response = self.send(url, "application/json", None).await?;
        let body = read_body(response, LARGEST_TOKEN_RESPONSE).await?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(token.unwrap_or_default().to_owned())
    }

    async fn send(&self, url: &Url, accept: &str, token: Option<&str>) -> Result<Response, Failure> {
        // A digest is of the bytes as they are stored.
        let decompress = false;
        let client = self.network.client(url, self.grants, decompress).map_err(|mut failure| {
            // The usual hint is to add an `allow` line, which would not help here.
            failure.hints =
                vec!["ask the operator to grant it, or upload the component with `deploy`".to_owned()];
            failure
        })?;
        let mut request = client.get(url.clone()).header(ACCEPT, accept).timeout(REQUEST_TIMEOUT);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        request.send().await.map_err(network_failure)
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

/// Where a `Bearer` challenge says to get a token: its `realm`, with its other parameters as the query.
fn token_url(www_authenticate: &str) -> Option<Url> {
    let challenges = http_auth::parse_challenges(www_authenticate).ok()?;
    let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let (_, realm) = bearer.params.iter().find(|(key, _)| *key == "realm")?;
    let others = bearer.params.iter().filter(|(key, _)| *key != "realm");
    Url::parse_with_params(&realm.to_unescaped(), others.map(|(key, value)| (key, value.to_unescaped()))).ok()
}

async fn read_body(mut response: Response, limit: Size) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit.bytes()
        && let Some(chunk) = response.chunk().await.map_err(network_failure)?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn network_failure(error: reqwest::Error) -> Failure {
    if let Some(address_not_granted) = Network::refusal(&error) {
        return address_not_granted;
    }
    // The URL of a blob may hold a signature.
    Failure::of(Code::RegistryUnavailable, "cannot reach the registry").because(&error.without_url())
}

fn status_failure(status: StatusCode) -> Failure {
    let message = format!("the registry answered {status}");
    match status.as_u16() {
        429 | 500.. => Failure::of(Code::RegistryUnavailable, message),
        _ => Failure::of(Code::RegistryRefused, message)
            .hint("a server pulls without credentials; `deploy` uploads with yours"),
    }
}
