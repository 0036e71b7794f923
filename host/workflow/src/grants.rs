//! What an activity may reach: folders, origins and secrets.

use std::fmt;
use std::net::IpAddr;
use std::path::{Component, Path};
use std::str::FromStr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use url::{Host, Url};

use crate::template::as_text;

/// What an activity may reach. Nothing is granted unless it is listed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    /// Folders that it may read, relative to the file. It sees each under the path written here.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany")]
    pub read: Vec<String>,
    /// Folders that it may read and write.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany")]
    pub write: Vec<String>,
    /// Origins that it may call, and address ranges to which their names may resolve.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany")]
    pub net: Vec<Destination>,
    /// Names of the secrets that it may read.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "OneOrMany")]
    pub secrets: Vec<String>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

fn one_or_many<'de, D: Deserializer<'de>, T: FromStr<Err: fmt::Display>>(
    from: D,
) -> Result<Vec<T>, D::Error> {
    let items = match Value::deserialize(from)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    let parse = |item: &Value| match item {
        Value::String(_) | Value::Number(_) => as_text(item).parse::<T>().map_err(|error| error.to_string()),
        _ => Err(format!("a grant is a string, but this is `{item}`")),
    };
    items.iter().map(parse).collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}

impl Grants {
    /// Whether nothing at all is granted.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `origin` may be called.
    pub fn permits(&self, origin: &Origin) -> bool {
        self.net.iter().any(|granted| matches!(granted, Destination::Origin(o) if o == origin))
    }

    /// The non-public addresses at which a granted `origin` may be reached.
    pub fn private_addresses(&self, origin: &Origin) -> Vec<IpNet> {
        let mut ranges: Vec<IpNet> = Vec::new();
        if origin.host == Host::Domain("localhost") {
            ranges.extend(["127.0.0.0/8", "::1/128"].iter().flat_map(|range| range.parse::<IpNet>()));
        }
        ranges.extend(self.net.iter().filter_map(|granted| match granted {
            Destination::Range(range) => Some(*range),
            Destination::Origin(other) if other.port == origin.port => other.address().map(IpNet::from),
            Destination::Origin(_) => None,
        }));
        ranges
    }

    /// The part of `wanted` that these grants do not cover.
    #[must_use]
    pub fn lacking(&self, wanted: &Self) -> Self {
        fn unless<T: Clone>(wanted: &[T], covered: impl Fn(&T) -> bool) -> Vec<T> {
            wanted.iter().filter(|item| !covered(item)).cloned().collect()
        }
        let writable = |path: &String| self.write.iter().any(|folder| holds(folder, path));
        Self {
            read: unless(&wanted.read, |path| {
                writable(path) || self.read.iter().any(|folder| holds(folder, path))
            }),
            write: unless(&wanted.write, writable),
            net: unless(&wanted.net, |destination| self.net.contains(destination)),
            secrets: unless(&wanted.secrets, |name| self.secrets.contains(name)),
        }
    }
}

/// Whether `path` is `folder` or lies in it, going by their spelling alone.
fn holds(folder: &str, path: &str) -> bool {
    let parts = |path| Path::new(path).components().filter(|part| *part != Component::CurDir);
    let mut rest = parts(path);
    parts(folder).all(|part| rest.next() == Some(part))
        && rest.all(|part| matches!(part, Component::Normal(_)))
}

/// Shows the grants as the `allow` line of a workflow file.
impl fmt::Display for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let net: Vec<String> = self.net.iter().map(ToString::to_string).collect();
        let quote = |item: &String| {
            let plain = item.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
            if plain && !item.is_empty() { item.clone() } else { Value::from(item.as_str()).to_string() }
        };
        let keys: Vec<String> =
            [("read", &self.read), ("write", &self.write), ("net", &net), ("secrets", &self.secrets)]
                .iter()
                .filter(|(_, items)| !items.is_empty())
                .map(|(key, items)| {
                    format!(" {key}: [{}]", items.iter().map(quote).collect::<Vec<_>>().join(", "))
                })
                .collect();
        write!(f, "allow: {{{}{}}}", keys.join(","), if keys.is_empty() { "" } else { " " })
    }
}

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
        let url = Url::parse(text)
            .ok()
            .filter(Url::has_host)
            .ok_or_else(|| refuse("it needs a scheme and a host"))?;
        if !url.username().is_empty() || url.password().is_some() {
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

/// A scheme, a host and a port.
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

    /// Its port.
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
        self.host == Host::Domain("localhost") || self.address().is_some_and(|address| address.is_loopback())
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
        if usual_port(&self.scheme) == Some(self.port) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}
