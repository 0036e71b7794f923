//! Fetching a page of a feed, over HTTP or from a file, under the agent's grants.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use reqwest::header::{self, HeaderMap};
use reqwest::{Response, StatusCode};
use sluicegate_runtime::advanced::Vault;
use sluicegate_runtime::{Code, Failure, Grants, Network, Runtime, Size};
use sluicegate_store::agents::Validator;
use sluicegate_workflow::{Agent, Auth, Credential, Destination, Origin, Pointer};
use tokio::io::AsyncReadExt;
use url::Url;

use super::atom::{self, Page};

const LARGEST_PAGE: Size = Size::mib(256);
/// A page is held and parsed in one piece, outside any sandbox.
const LARGEST_HOSTED_PAGE: Size = Size::mib(16);
const PAGE_TIME: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 10;
/// A time of change is no proof that nothing else has changed until its second is over.
const SETTLED: Duration = Duration::from_secs(2);

pub(super) struct Fetcher {
    runtime: Runtime,
    pub(super) feed: Url,
    /// The agent's own, and the feed's origin.
    grants: Grants,
    /// Where the pages of a feed in a file may be.
    folders: Vec<PathBuf>,
    auth: Option<Auth>,
    vault: Vault,
    largest: Size,
}

fn unreachable(url: &Url) -> Failure {
    Failure::of(Code::FeedUnreachable, format!("cannot read {url}"))
}

fn too_large(url: &Url, largest: Size) -> Failure {
    Failure::of(Code::PageTooLarge, format!("{url} is larger than {largest}"))
}

/// The agent's own grants and the feed's origin, if the runtime's policy covers them and the feed.
pub(super) fn granted(runtime: &Runtime, agent: &Agent) -> Result<Grants, Failure> {
    let (mut grants, source) = (agent.file().allow.clone(), agent.source());
    runtime
        .permit(&grants, &source.folder)
        .map_err(|failure| source.locate(&Pointer::default().child("allow"), failure))?;
    let origin = Origin::of(agent.feed()).map(Destination::Origin);
    let path = Path::new(&agent.file().feed);
    let folder =
        origin.is_none().then(|| match path.parent().filter(|_| !agent.file().feed.contains("://")) {
            Some(folder) if path.file_name().is_some() => folder.display().to_string(),
            _ => "/".to_owned(),
        });
    let feed =
        Grants { net: origin.into_iter().collect(), read: folder.into_iter().collect(), ..Grants::default() };
    runtime
        .permit(&feed, &source.folder)
        .map_err(|failure| source.locate(&Pointer::default().child("feed"), failure))?;
    grants.net.extend(feed.net);
    Ok(grants)
}

impl Fetcher {
    pub(super) fn new(runtime: &Runtime, agent: &Agent) -> Result<Self, Failure> {
        let (feed, grants, auth) =
            (agent.feed().clone(), granted(runtime, agent)?, agent.file().auth.clone());
        let largest = if runtime.policy().is_some() { LARGEST_HOSTED_PAGE } else { LARGEST_PAGE };
        let own = feed.to_file_path().ok().and_then(|path| Some(path.parent()?.to_owned()));
        let granted = grants.read.iter().map(|folder| agent.source().folder.join(folder));
        let folders = own.map(|own| granted.chain([own]).collect()).unwrap_or_default();
        let secrets: Vec<&String> = auth.iter().flat_map(Auth::secrets).collect();
        let vault = Vault::open(&**runtime.secrets(), secrets.iter().copied());
        secrets.iter().try_for_each(|name| vault.require(name).map(drop))?;
        Ok(Self { runtime: runtime.clone(), feed, grants, folders, auth, vault, largest })
    }

    /// The page at `url`, unless `known` shows that it has not changed.
    pub(super) async fn page(
        &self,
        url: &Url,
        known: Option<&Validator>,
    ) -> Result<Option<(Page, Option<Validator>)>, Failure> {
        let fetch = async {
            if url.scheme() == "file" {
                self.file(url, known).await
            } else {
                self.http(url.clone(), known).await
            }
        };
        let late =
            |_| unreachable(url).hint(format!("a page must arrive within {} seconds", PAGE_TIME.as_secs()));
        tokio::time::timeout(PAGE_TIME, fetch)
            .await
            .map_err(late)
            .flatten()
            .map_err(|failure| self.vault.clean(failure))
    }

    async fn file(
        &self,
        url: &Url,
        known: Option<&Validator>,
    ) -> Result<Option<(Page, Option<Validator>)>, Failure> {
        let failed = |error: std::io::Error| unreachable(url).because(&error);
        // A tenant is told neither where a path outside its folders leads, nor whether it exists.
        let is_confined = self.runtime.policy().is_some();
        let outside = || {
            let url = if is_confined { "a file" } else { url.as_str() };
            Failure::of(
                Code::NotGranted,
                format!("the feed links to {url}, which is missing or outside its folder"),
            )
            .hint("to permit it, add that folder to `allow.read`")
        };
        let path = url.to_file_path().ok().filter(|_| !self.folders.is_empty()).ok_or_else(outside)?;
        let real = path
            .canonicalize()
            .map_err(|error| if is_confined && *url != self.feed { outside() } else { failed(error) })?;
        if *url != self.feed
            && !self
                .folders
                .iter()
                .flat_map(|folder| folder.canonicalize())
                .any(|folder| real.starts_with(folder))
        {
            return Err(outside());
        }
        let file = tokio::fs::File::open(real).await.map_err(failed)?;
        let metadata = file.metadata().await.map_err(failed)?;
        let modified = metadata.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > SETTLED));
        let validator = modified.map(|time| Validator::Modified(format!("{time:?} {}", metadata.len())));
        if validator.is_some() && validator.as_ref() == known {
            return Ok(None);
        } else if metadata.len() > self.largest.0 {
            return Err(too_large(url, self.largest));
        }
        let mut bytes = Vec::new();
        file.take(self.largest.0).read_to_end(&mut bytes).await.map_err(failed)?;
        Ok(Some((atom::parse(&atom::decode(&bytes, None)?, url)?, validator)))
    }

    async fn http(
        &self,
        mut url: Url,
        known: Option<&Validator>,
    ) -> Result<Option<(Page, Option<Validator>)>, Failure> {
        for _ in 0..=MOST_REDIRECTS {
            let mut response = self.request(&url, known).await?;
            let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
            if status == StatusCode::NOT_MODIFIED && known.is_some() {
                return Ok(None);
            } else if let Some(target) = text(&headers, header::LOCATION).filter(|_| status.is_redirection())
            {
                url = url.join(target).map_err(|error| unreachable(&url).because(&error))?;
                continue;
            } else if !status.is_success() {
                return Err(refusal(&url, status, &headers));
            }
            let mut bytes = Vec::new();
            while let Some(chunk) =
                response.chunk().await.map_err(|error| unreachable(&url).because(&error.without_url()))?
            {
                bytes.extend_from_slice(&chunk);
                if bytes.len() > self.largest.bytes() {
                    return Err(too_large(&url, self.largest));
                }
            }
            let kind = text(&headers, header::CONTENT_TYPE).and_then(|kind| kind.parse::<mime::Mime>().ok());
            let charset =
                kind.as_ref().and_then(|kind| kind.get_param(mime::CHARSET)).map(|name| name.as_str());
            return Ok(Some((atom::parse(&atom::decode(&bytes, charset)?, &url)?, validator(&headers))));
        }
        Err(unreachable(&url).hint("it redirects too often"))
    }

    async fn request(&self, url: &Url, known: Option<&Validator>) -> Result<Response, Failure> {
        let mut request = self.runtime.network().client(url, &self.grants, true)?.get(url.clone());
        request = request.header(header::ACCEPT, "application/atom+xml, application/xml;q=0.9, */*;q=0.1");
        request = request.header(header::USER_AGENT, concat!("sluicegate/", env!("CARGO_PKG_VERSION")));
        let reveal = |credential: &Credential| match credential {
            Credential::Secret { secret } => self.vault.require(secret).map(str::to_owned),
            Credential::Plain(text) => Ok(text.clone()),
        };
        request = match self.auth.as_ref().filter(|_| Origin::of(url) == Origin::of(&self.feed)) {
            Some(Auth::Bearer(token)) => request.bearer_auth(reveal(token)?.trim()),
            Some(Auth::Basic { user, password }) => {
                request.basic_auth(reveal(user)?, Some(reveal(password)?))
            }
            None => request,
        };
        request = match known {
            Some(Validator::Tag(tag)) => request.header(header::IF_NONE_MATCH, tag),
            Some(Validator::Modified(time)) => request.header(header::IF_MODIFIED_SINCE, time),
            None => request,
        };
        request.send().await.map_err(|error| {
            Network::refusal(&error).unwrap_or_else(|| unreachable(url).because(&error.without_url()))
        })
    }
}

fn text(headers: &HeaderMap, name: header::HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn date(headers: &HeaderMap, name: header::HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(text(headers, name)?).ok()
}

fn validator(headers: &HeaderMap) -> Option<Validator> {
    let now = date(headers, header::DATE).unwrap_or_else(SystemTime::now);
    let settled = date(headers, header::LAST_MODIFIED).filter(|time| *time + SETTLED <= now);
    let modified =
        || settled.and(text(headers, header::LAST_MODIFIED)).map(|time| Validator::Modified(time.to_owned()));
    text(headers, header::ETAG).map(|tag| Validator::Tag(tag.to_owned())).or_else(modified)
}

fn refusal(url: &Url, status: StatusCode, headers: &HeaderMap) -> Failure {
    let message = format!("{url} answered {status}");
    match status.as_u16() {
        408 | 429 | 500.. => {
            let seconds = text(headers, header::RETRY_AFTER)
                .and_then(|seconds| seconds.trim().parse().ok())
                .map(Duration::from_secs);
            let wait = seconds
                .or_else(|| date(headers, header::RETRY_AFTER)?.duration_since(SystemTime::now()).ok());
            let mut failure = Failure::of(Code::FeedUnavailable, message);
            failure.retry_after_ms = wait.map(|wait| wait.as_millis().try_into().unwrap_or(u64::MAX));
            failure
        }
        401 | 403 => Failure::of(Code::FeedRefused, message).hint("check the credentials in `auth`"),
        404 | 410 => Failure::of(Code::FeedNotFound, message),
        _ => Failure::of(Code::FeedRefused, message),
    }
}
