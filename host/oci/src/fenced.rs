//! Pulling from a registry for a tenant: with no credentials, and from granted origins alone.
//!
//! A registry can send a client anywhere, for a token or for a blob, and the library that pulls for
//! the machine's own user would follow it.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{ACCEPT, LOCATION, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use sluicegate_workflow::{Code, Failure, Grants, Origin};
use url::Url;

use sluicegate_runtime::{Network, Size};

const MOST_HOPS: usize = 6;
const PULL_TIME: Duration = Duration::from_secs(300);

pub(super) struct Fenced<'a> {
    pub(super) network: &'a Network,
    pub(super) grants: &'a Grants,
    pub(super) token: OnceLock<String>,
}

impl Fenced<'_> {
    /// What is at `first`, up to just past `limit`.
    pub(super) async fn get(&self, first: &Url, accept: &str, limit: Size) -> Result<Vec<u8>, Failure> {
        let mut url = first.clone();
        for _ in 0..MOST_HOPS {
            let token = self.token.get().filter(|_| Origin::of(&url) == Origin::of(first));
            let response = self.send(&url, accept, token).await?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            match (response.status(), header(LOCATION).and_then(|to| url.join(to).ok())) {
                (status, _) if status.is_success() => return body(response, limit).await,
                (status, Some(next)) if status.is_redirection() => url = next,
                (StatusCode::UNAUTHORIZED, _) if self.token.get().is_none() => {
                    let realm = header(WWW_AUTHENTICATE).and_then(realm).ok_or_else(|| refused(&response))?;
                    let answer =
                        body(self.send(&realm, "application/json", None).await?, Size::mib(1)).await?;
                    let answer: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
                    let token = answer["token"].as_str().or(answer["access_token"].as_str());
                    self.token.get_or_init(|| token.unwrap_or_default().to_owned());
                }
                _ => return Err(refused(&response)),
            }
        }
        Err(Failure::of(Code::RegistryRefused, "the registry redirects too often"))
    }

    async fn send(&self, url: &Url, accept: &str, token: Option<&String>) -> Result<Response, Failure> {
        let request = self.network.client(url, self.grants, false).map_err(|mut failure| {
            failure.hints =
                vec!["ask the operator to grant it, or upload the component with `deploy`".to_owned()];
            failure
        })?;
        let request = request.get(url.clone()).header(ACCEPT, accept).timeout(PULL_TIME);
        token
            .iter()
            .fold(request, |request, token| request.bearer_auth(token))
            .send()
            .await
            .map_err(unreachable)
    }
}

/// Where a `Bearer` challenge says that a token is to be had.
fn realm(challenge: &str) -> Option<Url> {
    let challenges = http_auth::parse_challenges(challenge).ok()?;
    let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
    let (realms, query): (Vec<_>, Vec<_>) = bearer
        .params
        .iter()
        .map(|(key, value)| (*key, value.to_unescaped()))
        .partition(|(key, _)| *key == "realm");
    Url::parse_with_params(&realms.first()?.1, query).ok()
}

async fn body(mut response: Response, limit: Size) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    while bytes.len() <= limit.bytes()
        && let Some(chunk) = response.chunk().await.map_err(unreachable)?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

fn unreachable(error: reqwest::Error) -> Failure {
    Network::refusal(&error).unwrap_or_else(|| {
        Failure::of(Code::RegistryUnavailable, "cannot reach the registry").because(&error.without_url())
    })
}

fn refused(response: &Response) -> Failure {
    let message = format!("the registry answered {}", response.status());
    match response.status().as_u16() {
        429 | 500.. => Failure::of(Code::RegistryUnavailable, message),
        _ => Failure::of(Code::RegistryRefused, message)
            .hint("a server pulls without credentials; `deploy` uploads with yours"),
    }
}
