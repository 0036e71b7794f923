//! Fetching a page of a feed, over HTTP or from a file, under the agent's grants.

mod file;
mod http;

use std::path::{Path, PathBuf};
use std::time::Duration;

use sluicegate_runtime::advanced::Vault;
use sluicegate_runtime::{Code, Failure, Grants, Runtime, Size};
use sluicegate_store::agents::Validator;
use sluicegate_workflow::{Agent, Auth, Destination, Origin, Pointer};
use url::Url;

use super::atom::Page;

const LARGEST_PAGE: Size = Size::mib(256);
/// A page is held and parsed in one piece, outside any sandbox, so a tenant's has to be smaller.
const LARGEST_HOSTED_PAGE: Size = Size::mib(16);
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);
/// A page's time of change is given in seconds, so it proves that nothing else has changed only once it is this old.
const SETTLING_TIME: Duration = Duration::from_secs(2);

pub(super) struct Fetcher {
    runtime: Runtime,
    pub(super) feed: Url,
    /// The agent's own, and the feed's origin.
    grants: Grants,
    /// Where the pages of a feed in a file may be. A feed on the web may link to no file.
    folders: Vec<PathBuf>,
    auth: Option<Auth>,
    vault: Vault,
    largest_page: Size,
}

#[expect(clippy::large_enum_variant, reason = "only one exists at a time")]
pub(super) enum Fetched {
    /// The page is as it was when it gave the validator that was sent.
    Unchanged,
    Page {
        page: Page,
        validator: Option<Validator>,
    },
}

impl Fetcher {
    pub(super) fn new(runtime: &Runtime, agent: &Agent) -> Result<Self, Failure> {
        let grants = check_grants(runtime, agent)?;
        let mut folders = Vec::new();
        if let Ok(path) = agent.feed().to_file_path()
            && let Some(own_folder) = path.parent()
        {
            folders.extend(grants.read.iter().map(|folder| agent.source().folder.join(folder)));
            folders.push(own_folder.to_owned());
        }

        let auth = agent.file().auth.clone();
        let secrets: Vec<&String> = auth.iter().flat_map(Auth::secrets).collect();
        let vault = Vault::open(&**runtime.secrets(), secrets.iter().copied());
        for name in secrets {
            vault.require(name)?;
        }
        let largest_page = if runtime.policy().is_some() { LARGEST_HOSTED_PAGE } else { LARGEST_PAGE };
        Ok(Self {
            runtime: runtime.clone(),
            feed: agent.feed().clone(),
            grants,
            folders,
            auth,
            vault,
            largest_page,
        })
    }

    /// The page at `url`, unless `known` shows that it has not changed.
    pub(super) async fn fetch(&self, url: &Url, known: Option<&Validator>) -> Result<Fetched, Failure> {
        let fetch = async {
            match url.scheme() {
                "file" => self.read_file(url, known).await,
                _ => self.download(url.clone(), known).await,
            }
        };
        let fetched = tokio::time::timeout(PAGE_TIMEOUT, fetch).await.unwrap_or_else(|_| {
            Err(unreachable(url)
                .hint(format!("a page must arrive within {} seconds", PAGE_TIMEOUT.as_secs())))
        });
        fetched.map_err(|failure| self.vault.clean(failure))
    }

    fn too_large(&self, url: &Url) -> Failure {
        Failure::of(Code::PageTooLarge, format!("{url} is larger than {}", self.largest_page))
    }
}

fn unreachable(url: &Url) -> Failure {
    Failure::of(Code::FeedUnreachable, format!("cannot read {url}"))
}

/// Checks that the runtime's policy covers the agent's grants and its feed. It gives those grants, with
/// the feed's origin added.
pub(super) fn check_grants(runtime: &Runtime, agent: &Agent) -> Result<Grants, Failure> {
    let source = agent.source();
    let permit = |grants: &Grants, key: &str| {
        runtime
            .permit(grants, &source.folder)
            .map_err(|failure| source.locate(&Pointer::default().child(key), failure))
    };
    let mut grants = agent.file().allow.clone();
    permit(&grants, "allow")?;

    let for_feed = match Origin::of(agent.feed()) {
        Some(origin) => Grants { net: vec![Destination::Origin(origin)], ..Grants::default() },
        None => Grants { read: vec![folder_of(&agent.file().feed)], ..Grants::default() },
    };
    permit(&for_feed, "feed")?;
    grants.net.extend(for_feed.net);
    Ok(grants)
}

/// The folder that a feed in a file needs, as a grant would name it. What is not a plain path to a file
/// could be anywhere, and so needs the root.
fn folder_of(feed: &str) -> String {
    let path = Path::new(feed);
    match path.parent() {
        Some(folder) if path.file_name().is_some() && !feed.contains("://") => folder.display().to_string(),
        _ => "/".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_feed_that_is_no_plain_path_needs_the_root() {
        assert_eq!(folder_of("logs/feed.atom"), "logs");
        assert_eq!(folder_of("logs/.."), "/");
        assert_eq!(folder_of("file:///logs/feed.atom"), "/");
    }
}
