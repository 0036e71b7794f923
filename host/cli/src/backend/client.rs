//! Requests to a server's HTTP API.
//!
//! A server explains a refusal with a [`Failure`] in the body, and that is passed on as it is. So it is
//! shown, and sets the exit code, just as it would on this machine. Redirects are not followed, which
//! keeps the token and the data with the server that was named.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sluicegate_runtime::{Code, Failure, Report};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PAGE_SIZE: usize = 1000;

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

impl ServerArgs {
    /// Gives a client if a server is named. An empty URL names none, and so overrides the variable.
    pub fn client(&self) -> Result<Option<Client>, Failure> {
        let server = match self.server.as_deref() {
            None | Some("") => return Ok(None),
            Some(server) => server,
        };
        let base = match Url::parse(server) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => {
                let message = format!("`{server}` is not a URL like http://127.0.0.1:7400");
                return Err(Failure::of(Code::InvalidArguments, message));
            }
        };
        let Some(token) = &self.token else {
            return Err(
                Failure::of(Code::Unauthenticated, "a server needs a token").hint("set SLUICEGATE_TOKEN")
            );
        };
        Client::new(base, token.trim()).map(Some)
    }
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
}

/// Why a request did not succeed.
pub struct RequestError {
    pub failure: Failure,
    /// A call that ran and failed comes with its report.
    pub report: Option<Box<Report>>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    /// What to ask for as `after`, unless this is the last page.
    next: Option<String>,
}

impl Client {
    fn new(base: Url, token: &str) -> Result<Self, Failure> {
        let mut builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .redirect(reqwest::redirect::Policy::none());
        if base.scheme() == "http" {
            // Loading the system's certificates takes longer than a call does.
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { http: builder.build().map_err(server_unreachable)?, base, token: token.to_owned() })
    }

    /// Begins a request for `path` under `/v1/`. Each segment is escaped.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        self.http.request(method, url).bearer_auth(&self.token)
    }

    /// Gives the response only if its status is one of success.
    pub async fn send(request: RequestBuilder) -> Result<Response, RequestError> {
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => return Err(RequestError { failure: server_unreachable(error), report: None }),
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = response.bytes().await.unwrap_or_default();
        Err(RequestError::from_response(status, &body))
    }

    /// Sends a request, and parses the response as JSON.
    pub async fn fetch_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Failure> {
        Self::send(request).await?.json().await.map_err(server_unreachable)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<T, Failure> {
        Self::fetch_json(self.request(Method::GET, path)).await
    }

    /// Gets a list that comes in pages: its first `limit` items, or else all of them.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        limit: Option<u32>,
    ) -> Result<Vec<T>, Failure> {
        let mut items = Vec::new();
        let mut after = String::new();
        loop {
            let page_size = match limit {
                Some(limit) => (limit as usize).saturating_sub(items.len()).min(MAX_PAGE_SIZE),
                None => MAX_PAGE_SIZE,
            };
            if page_size == 0 {
                return Ok(items);
            }
            let query = [("after", after), ("limit", page_size.to_string())];
            let page: Page<T> = Self::fetch_json(self.request(Method::GET, path).query(&query)).await?;
            items.extend(page.items);
            match page.next {
                Some(next) => after = next,
                None => return Ok(items),
            }
        }
    }
}

impl RequestError {
    fn from_response(status: StatusCode, body: &[u8]) -> Self {
        /// The report stands beside the fields of the failure.
        #[derive(Deserialize)]
        struct WithReport {
            report: Option<Box<Report>>,
        }
        let failure = serde_json::from_slice(body).unwrap_or_else(|_| {
            Failure::of(
                Code::ServerUnreachable,
                format!("the answer is {status}, and is not from Sluicegate"),
            )
        });
        let report = serde_json::from_slice::<WithReport>(body).ok().and_then(|body| body.report);
        Self { failure, report }
    }
}

impl From<RequestError> for Failure {
    fn from(error: RequestError) -> Self {
        error.failure
    }
}

pub(super) fn server_unreachable(error: reqwest::Error) -> Failure {
    Failure::of(Code::ServerUnreachable, "the server cannot be reached, or broke off").because(&error)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn client(server: &str, token: Option<&str>) -> Result<Option<Client>, Failure> {
        ServerArgs { server: Some(server.into()), token: token.map(String::from) }.client()
    }

    #[test]
    fn a_server_needs_an_http_url_and_a_token() {
        assert!(client("", None).unwrap().is_none());
        assert_eq!(client("localhost:7400", Some("t")).err().unwrap().code, Code::InvalidArguments);
        assert_eq!(client("http://localhost:7400", None).err().unwrap().code, Code::Unauthenticated);
    }

    #[test]
    fn a_path_goes_under_the_servers_own_and_is_escaped() {
        let client = client("http://example.com/proxy/", Some("token\n")).unwrap().unwrap();
        let request = client.request(Method::GET, &["runs", "a/b?c"]).build().unwrap();
        assert_eq!(request.url().as_str(), "http://example.com/proxy/v1/runs/a%2Fb%3Fc");
        assert_eq!(request.headers()["authorization"], "Bearer token");
    }

    #[test]
    fn a_refusal_is_the_servers_own_failure_unless_something_else_answered() {
        let failure = Failure::user("bad-row", "no such column");
        let mut body = json!(failure);
        body["report"] = json!(Report::refused("abc".into(), failure.clone()));
        let error = RequestError::from_response(StatusCode::BAD_REQUEST, body.to_string().as_bytes());
        assert_eq!(error.failure, failure);
        assert_eq!(error.report.unwrap().id, "abc");

        let error = RequestError::from_response(StatusCode::BAD_GATEWAY, b"<html>");
        assert_eq!(error.failure.message, "the answer is 502 Bad Gateway, and is not from Sluicegate");
    }
}
