//! Downloading a page of a feed, with conditional requests.
//!
//! Redirects are followed here and not by the client, so that each one is checked against the grants, and
//! credentials go only to the feed's own origin.

use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap, HeaderName};
use reqwest::{Response, StatusCode};
use sluicegate_runtime::{Code, Failure, Network};
use sluicegate_store::agents::Validator;
use sluicegate_workflow::{Auth, Credential, Origin};
use url::Url;

use super::{Fetched, Fetcher, SETTLING_TIME, unreachable};
use crate::agents::atom;

const MOST_REDIRECTS: usize = 10;

impl Fetcher {
    pub(super) async fn download(&self, mut url: Url, known: Option<&Validator>) -> Result<Fetched, Failure> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.request(&url, known).await?;
            let status = response.status();
            if status == StatusCode::NOT_MODIFIED && known.is_some() {
                return Ok(Fetched::Unchanged);
            }
            if status.is_success() {
                return self.read_page(&url, response).await;
            }
            match text(response.headers(), header::LOCATION) {
                Some(target) if status.is_redirection() => {
                    url = url.join(target).map_err(|error| unreachable(&url).because(&error))?;
                }
                _ => return Err(refusal(&url, status, response.headers())),
            }
        }
        Err(unreachable(&url).hint("it redirects too often"))
    }

    async fn request(&self, url: &Url, known: Option<&Validator>) -> Result<Response, Failure> {
        let client = self.runtime.network().client(url, &self.grants, true)?;
        let mut request = client
            .get(url.clone())
            .header(header::ACCEPT, "application/atom+xml, application/xml;q=0.9, */*;q=0.1")
            .header(header::USER_AGENT, concat!("sluicegate/", env!("CARGO_PKG_VERSION")));
        if Origin::of(url) == Origin::of(&self.feed) {
            request = match &self.auth {
                Some(Auth::Bearer(token)) => request.bearer_auth(self.reveal(token)?.trim()),
                Some(Auth::Basic { user, password }) => {
                    request.basic_auth(self.reveal(user)?, Some(self.reveal(password)?))
                }
                None => request,
            };
        }
        request = match known {
            Some(Validator::Tag(tag)) => request.header(header::IF_NONE_MATCH, tag),
            Some(Validator::Modified(time)) => request.header(header::IF_MODIFIED_SINCE, time),
            None => request,
        };
        request.send().await.map_err(|error| {
            Network::refusal(&error).unwrap_or_else(|| unreachable(url).because(&error.without_url()))
        })
    }

    fn reveal<'a>(&'a self, credential: &'a Credential) -> Result<&'a str, Failure> {
        match credential {
            Credential::Secret { secret } => self.vault.require(secret),
            Credential::Plain(text) => Ok(text),
        }
    }

    async fn read_page(&self, url: &Url, mut response: Response) -> Result<Fetched, Failure> {
        let cut_off = |error: reqwest::Error| unreachable(url).because(&error.without_url());
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(cut_off)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > self.largest_page.bytes() {
                return Err(self.too_large(url));
            }
        }
        let headers = response.headers();
        let media_type = text(headers, header::CONTENT_TYPE).and_then(|text| text.parse::<mime::Mime>().ok());
        let charset = media_type.as_ref().and_then(|media_type| media_type.get_param(mime::CHARSET));
        let xml = atom::decode(&bytes, charset.map(|name| name.as_str()))?;
        Ok(Fetched::Page { page: atom::parse(&xml, url)?, validator: validator(headers) })
    }
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(text(headers, name)?).ok()
}

fn validator(headers: &HeaderMap) -> Option<Validator> {
    if let Some(tag) = text(headers, header::ETAG) {
        return Some(Validator::Tag(tag.to_owned()));
    }
    let now = date(headers, header::DATE).unwrap_or_else(SystemTime::now);
    if date(headers, header::LAST_MODIFIED)? + SETTLING_TIME > now {
        return None;
    }
    Some(Validator::Modified(text(headers, header::LAST_MODIFIED)?.to_owned()))
}

fn refusal(url: &Url, status: StatusCode, headers: &HeaderMap) -> Failure {
    let message = format!("{url} answered {status}");
    match status.as_u16() {
        408 | 429 | 500.. => {
            let mut failure = Failure::of(Code::FeedUnavailable, message);
            failure.retry_after_ms =
                retry_after(headers).map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX));
            failure
        }
        401 | 403 => Failure::of(Code::FeedRefused, message).hint("check the credentials in `auth`"),
        404 | 410 => Failure::of(Code::FeedNotFound, message),
        _ => Failure::of(Code::FeedRefused, message),
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    match text(headers, header::RETRY_AFTER)?.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => date(headers, header::RETRY_AFTER)?.duration_since(SystemTime::now()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use sluicegate_runtime::ErrorKind;

    use super::*;

    fn headers(pairs: &[(HeaderName, &str)]) -> HeaderMap {
        pairs.iter().map(|(name, value)| (name.clone(), value.parse().unwrap())).collect()
    }

    #[test]
    fn a_time_of_change_is_trusted_only_once_it_has_settled() {
        let modified = "Sat, 02 Jan 2027 10:00:00 GMT";
        let at = |now| validator(&headers(&[(header::LAST_MODIFIED, modified), (header::DATE, now)]));
        assert_eq!(at("Sat, 02 Jan 2027 10:00:01 GMT"), None);
        assert_eq!(at("Sat, 02 Jan 2027 10:00:02 GMT"), Some(Validator::Modified(modified.to_owned())));
    }

    #[test]
    fn only_what_a_retry_may_cure_is_temporary() {
        let url = "https://cms.test/feed".parse().unwrap();
        let answer = |status| refusal(&url, status, &headers(&[(header::RETRY_AFTER, "7")]));
        let overloaded = answer(StatusCode::TOO_MANY_REQUESTS);
        assert_eq!((overloaded.kind, overloaded.retry_after_ms), (ErrorKind::Temporary, Some(7000)));
        assert_eq!(answer(StatusCode::GONE).code, Code::FeedNotFound);
        assert_eq!(answer(StatusCode::FORBIDDEN).kind, ErrorKind::User);
    }
}
