//! Origins, which are the unit in which the network is granted.

use std::fmt;
use std::net::IpAddr;

use url::{Host, Url};

/// A scheme, a host and a port. Two spellings of the same origin are equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    scheme: String,
    host: Host,
    port: u16,
}

impl Origin {
    /// The origin of `url`, if it has a host and its port is given or well known.
    pub fn of(url: &Url) -> Option<Self> {
        let scheme = if url.scheme() == "postgresql" { "postgres" } else { url.scheme() };
        Some(Self {
            scheme: scheme.to_owned(),
            host: Host::parse(url.host_str()?).ok()?,
            port: url.port().or_else(|| usual_port(scheme))?,
        })
    }

    /// The port that was given, or else the usual one of the scheme.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The host, where it is an address and not a name.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// Whether it is this machine, by its very name or address.
    pub fn is_loopback(&self) -> bool {
        self.is_named_localhost() || self.address().is_some_and(|address| address.is_loopback())
    }

    pub(super) fn is_named_localhost(&self) -> bool {
        self.host == Host::Domain("localhost")
    }

    /// The same scheme and port at `address`.
    #[must_use]
    pub fn at(&self, address: IpAddr) -> Self {
        let host = match address {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        Self { host, ..self.clone() }
    }
}

fn usual_port(scheme: &str) -> Option<u16> {
    match scheme {
        "http" => Some(80),
        "https" => Some(443),
        "postgres" => Some(5432),
        "smtp" => Some(25),
        "smtps" => Some(465),
        _ => None,
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme, self.host)?;
        if usual_port(&self.scheme) != Some(self.port) {
            write!(f, ":{}", self.port)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_origin_has_one_spelling() {
        let spell = |url| Origin::of(&Url::parse(url).unwrap()).map(|origin| origin.to_string());
        assert_eq!(spell("postgresql://me@DB.test:5432/shop").unwrap(), "postgres://db.test");
        assert_eq!(spell("https://a.test:8443/path").unwrap(), "https://a.test:8443");
        assert_eq!(spell("unheard-of://a.test"), None);
    }
}
