//! Requests to a server.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::{Code, Failure, Report};
use url::Url;

#[derive(clap::Args)]
#[command(next_help_heading = "On a server")]
pub struct ServerArgs {
    /// The server's URL, such as http://127.0.0.1:7400.
    #[arg(long, value_name = "URL", env = "SLUICEGATE_SERVER")]
    server: Option<String>,
    /// The tenant's token. The variable keeps it out of the list of processes.
    #[arg(long, env = "SLUICEGATE_TOKEN", hide_env_values = true)]
    token: Option<String>,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
}

/// What a server says when it refuses a request, or a call fails.
pub struct Problem {
    pub failure: Failure,
    pub report: Option<Box<Report>>,
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        problem.failure
    }
}

impl ServerArgs {
    pub fn client(&self) -> Result<Option<Client>, Failure> {
        let Some(server) = self.server.as_ref().filter(|server| !server.is_empty()) else { return Ok(None) };
        let base = Url::parse(server).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base = base.ok_or_else(|| {
            Failure::of(Code::InvalidArguments, format!("`{server}` is not a URL like http://127.0.0.1:7400"))
        })?;
        let token = self.token.clone().ok_or_else(|| {
            Failure::of(Code::Unauthenticated, "a server needs a token").hint("set SLUICEGATE_TOKEN")
        })?;
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(30))
            .redirect(reqwest::redirect::Policy::none());
        // Loading the system's certificates takes longer than a call does.
        let http = if base.scheme() == "http" { http.tls_certs_only([]) } else { http };
        Ok(Some(Client { http: http.build().map_err(unreachable)?, base, token: token.trim().to_owned() }))
    }
}

pub(super) fn unreachable(error: reqwest::Error) -> Failure {
    Failure::of(Code::ServerUnreachable, "the server cannot be reached, or broke off").because(&error)
}

impl Client {
    /// A request to `/v1/` and then `path`.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut segments| _ = segments.pop_if_empty().push("v1").extend(path));
        self.http.request(method, url).bearer_auth(&self.token)
    }

    pub async fn send(request: RequestBuilder) -> Result<Response, Problem> {
        #[derive(Deserialize)]
        struct WithReport {
            report: Option<Box<Report>>,
        }
        let bare = |failure| Problem { failure, report: None };
        let response = request.send().await.map_err(|error| bare(unreachable(error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.unwrap_or_default();
        let foreign = |_| {
            Failure::of(
                Code::ServerUnreachable,
                format!("the answer is {status}, and is not from Sluicegate"),
            )
        };
        let report = serde_json::from_slice(&body).ok().and_then(|WithReport { report }| report);
        Err(Problem { failure: serde_json::from_slice(&body).unwrap_or_else(foreign), report })
    }

    pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
        Self::send(request).await?.json().await.map_err(unreachable)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Failure> {
        Self::json(self.request(Method::GET, path)).await
    }

    /// Up to `limit` items of a list that comes in pages.
    pub async fn list<T: DeserializeOwned>(&self, path: &[&str], limit: u32) -> Result<Vec<T>, Failure> {
        #[derive(Deserialize)]
        struct Page<T> {
            items: Vec<T>,
            next: Option<String>,
        }
        let (mut items, mut after) = (Vec::new(), Some(String::new()));
        while let (Some(from), wanted @ 1..) = (after, limit as usize - items.len()) {
            let request = self
                .request(Method::GET, path)
                .query(&[("after", from), ("limit", wanted.min(1000).to_string())]);
            let page: Page<T> = Self::json(request).await?;
            items.extend(page.items);
            after = page.next;
        }
        Ok(items)
    }
}
