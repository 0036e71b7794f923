//! The entries of `allow.net`, as they are written and read.

use std::fmt;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Origin;

/// One entry of `allow.net`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Destination {
    /// An origin that may be called.
    Origin(Origin),
    /// Addresses to which the names of granted origins may resolve. It grants no call by itself.
    Range(IpNet),
}

impl FromStr for Destination {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(range) = text.parse() {
            return Ok(Self::Range(range));
        }
        let refuse = |why: &str| format!("`{text}` is not an origin like `https://api.example.com`: {why}");
        let url = match Url::parse(text) {
            Ok(url) if url.has_host() => url,
            _ => return Err(refuse("it needs a scheme and a host")),
        };
        if !url.username().is_empty() || url.password().is_some() {
            // This message does not repeat the text, since that holds a credential.
            return Err("an origin holds no user name or password; pass those as secrets".to_owned());
        }
        if text.contains('*') {
            return Err(refuse("list each host, without wildcards"));
        }
        if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
            return Err(refuse("a grant covers a whole origin, so leave out the path"));
        }
        Origin::of(&url).map(Self::Origin).ok_or_else(|| refuse("it needs a valid host and port"))
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Origin(origin) => origin.fmt(f),
            Self::Range(range) => range.fmt(f),
        }
    }
}

impl TryFrom<String> for Destination {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_looks_narrower_or_wider_than_an_origin_is_refused() {
        for text in ["a.test", "https://*.a.test", "https://a.test/v1", "https://a.test?key=1"] {
            text.parse::<Destination>().unwrap_err();
        }
        let refusal = "https://me:hunter2@a.test".parse::<Destination>().unwrap_err();
        assert!(!refusal.contains("hunter2"));
    }
}
