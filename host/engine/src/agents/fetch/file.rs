//! Reading a page of a feed from a file.

use std::path::{Path, PathBuf};

use sluicegate_runtime::{Code, Failure};
use sluicegate_store::agents::Validator;
use tokio::io::AsyncReadExt;
use url::Url;

use super::{Fetched, Fetcher, SETTLING_TIME, unreachable};
use crate::agents::atom;

impl Fetcher {
    pub(super) async fn read_file(&self, url: &Url, known: Option<&Validator>) -> Result<Fetched, Failure> {
        let failed = |error: std::io::Error| unreachable(url).because(&error);
        let file = tokio::fs::File::open(self.permitted_path(url)?).await.map_err(failed)?;
        let metadata = file.metadata().await.map_err(failed)?;
        let settled =
            metadata.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > SETTLING_TIME));
        let validator = settled.map(|time| Validator::Modified(format!("{time:?} {}", metadata.len())));
        if validator.is_some() && validator.as_ref() == known {
            return Ok(Fetched::Unchanged);
        }
        if metadata.len() > self.largest_page.0 {
            return Err(self.too_large(url));
        }
        let mut bytes = Vec::new();
        file.take(self.largest_page.0).read_to_end(&mut bytes).await.map_err(failed)?;
        Ok(Fetched::Page { page: atom::parse(&atom::decode(&bytes, None)?, url)?, validator })
    }

    /// Where a page really is, if it is the feed's first page or is in a folder that its links may lead to.
    fn permitted_path(&self, url: &Url) -> Result<PathBuf, Failure> {
        // A tenant is told neither where a path outside its folders leads, nor whether it exists.
        let is_confined = self.runtime.policy().is_some();
        let outside = || {
            let page = if is_confined { "a file" } else { url.as_str() };
            let message = format!("the feed links to {page}, which is missing or outside its folder");
            Failure::of(Code::NotGranted, message).hint("to permit it, add that folder to `allow.read`")
        };
        let is_linked = *url != self.feed;
        let path = url.to_file_path().ok().filter(|_| !self.folders.is_empty()).ok_or_else(outside)?;
        match path.canonicalize() {
            Ok(real) if is_linked && !self.is_in_folders(&real) => Err(outside()),
            Ok(real) => Ok(real),
            Err(_) if is_linked && is_confined => Err(outside()),
            Err(error) => Err(unreachable(url).because(&error)),
        }
    }

    fn is_in_folders(&self, real: &Path) -> bool {
        self.folders.iter().any(|folder| folder.canonicalize().is_ok_and(|folder| real.starts_with(folder)))
    }
}
