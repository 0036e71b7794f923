//! One HTTP call, with its redirects.

use std::collections::BTreeMap;
use std::io::{self, Read};

use sluicegate_sdk::http::{self, Method, Request, StatusCode, header};
use sluicegate_sdk::{Blame, Description, Error, Result, config, context};
use url::Url;

const MOST_REDIRECTS: usize = 10;
/// A body up to this size is sent with its length, and can be sent again after a redirect.
const LARGEST_KEPT_BODY: u64 = 8 << 20;

/// The configuration of `http-get` and `http-post`.
#[config]
pub struct Call {
    /// The URL. `allow.net` must grant its origin.
    url: String,
    /// Headers to send. They are not sent on to another origin.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    /// A token for the `Authorization` header, as `{ secret: NAME }`.
    #[schemars(extend("x-secret" = true))]
    bearer: Option<String>,
}

impl Call {
    fn url(&self) -> Result<Url> {
        let url = Url::parse(&self.url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        url.ok_or_else(|| Error::user("invalid-config", "`url` is an http or https URL, without credentials"))
    }

    /// Declares the origin as a need.
    pub fn fit(&self, description: &mut Description) -> Result {
        description.needs.net.push(self.url()?.origin().ascii_serialization());
        Ok(())
    }

    /// Makes the call, and streams the response's body to `output`.
    pub fn send(&self, mut method: Method, mut body: impl Read, output: &mut impl io::Write) -> Result {
        let mut start = Vec::new();
        let is_whole =
            (&mut body).take(LARGEST_KEPT_BODY).read_to_end(&mut start)? < LARGEST_KEPT_BODY as usize;
        let (first, mut url) = (self.url()?, self.url()?);
        for _ in 0..=MOST_REDIRECTS {
            let mut request = self.request(&method, &url, url.origin() == first.origin());
            let content: Box<dyn Read> =
                if method == Method::GET { Box::new(io::empty()) } else { Box::new(start.chain(&mut body)) };
            if method == Method::POST && is_whole {
                request = request.header(header::CONTENT_LENGTH, start.len());
            }
            let response = http::send(request.body(content).or_user("invalid-request")?)?;
            let location =
                response.headers().get(header::LOCATION).and_then(|location| location.to_str().ok());
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok(io::copy(
                    &mut io::BufReader::with_capacity(64 << 10, http::check_status(response)?.into_body()),
                    output,
                )
                .map(drop)?);
            };
            url = url.join(location).or_user("invalid-redirect")?;
            // Only "see other" says that the body was taken. Browsers drop it after a 301 or a 302 too.
            if response.status() == StatusCode::SEE_OTHER {
                method = Method::GET;
            } else if method == Method::POST && !is_whole {
                return Err(Error::user(
                    "invalid-redirect",
                    format_args!("the body is too large to send again; post it to {url}"),
                ));
            }
        }
        Err(Error::user(
            "invalid-redirect",
            format_args!("it was redirected more than {MOST_REDIRECTS} times"),
        ))
    }

    fn request(&self, method: &Method, url: &Url, is_trusted: bool) -> http::Builder {
        let mut headers = BTreeMap::from([(
            "user-agent".to_owned(),
            concat!("sluicegate/", env!("CARGO_PKG_VERSION")).to_owned(),
        )]);
        headers.extend(
            (method == Method::POST).then(|| ("idempotency-key".to_owned(), context::idempotency_key())),
        );
        headers.extend(
            self.bearer
                .iter()
                .filter(|_| is_trusted)
                .map(|token| ("authorization".to_owned(), format!("Bearer {}", token.trim()))),
        );
        let own = self.headers.iter().map(|(name, value)| (name.to_lowercase(), value.clone()));
        headers.extend(own.filter(|(name, _)| is_trusted || name == "content-type"));
        headers
            .into_iter()
            .fold(Request::builder().method(method).uri(url.as_str()), |request, (name, value)| {
                request.header(name, value)
            })
    }
}
