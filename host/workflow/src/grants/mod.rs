//! What an activity may reach: folders, origins and secrets.
//!
//! [`Grants`] is the `allow` key of an activity. The same type says what an activity needs and what an
//! operator permits, and [`Grants::lacking`] compares any two. Nothing is enforced here, and nothing
//! touches the disk or the network: folders are compared by their spelling. The runtime enforces grants
//! where it opens a file or a connection, and deals with links and with what a name resolves to.
//!
//! The network is granted by whole [`Origin`]s. Granting a name does not grant the private addresses to
//! which it may resolve, since whoever controls the name could point it at a service inside. Those have to
//! be listed too, as [`Grants::private_addresses`] describes.

mod destination;
mod origin;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::{Component, Path};
use std::str::FromStr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub use self::destination::Destination;
pub use self::origin::Origin;
use crate::template::as_text;

const LOOPBACK: [IpNet; 2] = [
    IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 0)), 8),
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::LOCALHOST), 128),
];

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

/// Reads a list of grants, of which a single one may be written without the brackets.
fn one_or_many<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    let items = match Value::deserialize(deserializer)? {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    };
    let mut grants = Vec::new();
    for item in &items {
        // A folder may be named `2027`, which YAML reads as a number.
        if !item.is_string() && !item.is_number() {
            return Err(D::Error::custom(format!("a grant is a string, but this is `{item}`")));
        }
        grants.push(as_text(item).parse().map_err(D::Error::custom)?);
    }
    Ok(grants)
}

impl Grants {
    /// Whether nothing at all is granted.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `origin` may be called.
    pub fn permits(&self, origin: &Origin) -> bool {
        self.net.iter().any(|entry| matches!(entry, Destination::Origin(granted) if granted == origin))
    }

    /// The non-public addresses at which a granted `origin` may be reached: loopback if it is named
    /// `localhost`, the granted ranges, and the addresses that are granted as origins with the same port.
    pub fn private_addresses(&self, origin: &Origin) -> Vec<IpNet> {
        let mut ranges = Vec::new();
        if origin.is_named_localhost() {
            ranges.extend(LOOPBACK);
        }
        for entry in &self.net {
            match entry {
                Destination::Range(range) => ranges.push(*range),
                Destination::Origin(granted) => {
                    if granted.port() == origin.port()
                        && let Some(address) = granted.address()
                    {
                        ranges.push(address.into());
                    }
                }
            }
        }
        ranges
    }

    /// The part of `wanted` that these grants do not cover.
    #[must_use]
    pub fn lacking(&self, wanted: &Self) -> Self {
        let mut lacking = wanted.clone();
        lacking.read.retain(|path| !self.may_read(path));
        lacking.write.retain(|path| !self.may_write(path));
        lacking.net.retain(|destination| !self.net.contains(destination));
        lacking.secrets.retain(|name| !self.secrets.contains(name));
        lacking
    }

    fn may_read(&self, path: &str) -> bool {
        self.may_write(path) || self.read.iter().any(|folder| is_within(path, folder))
    }

    fn may_write(&self, path: &str) -> bool {
        self.write.iter().any(|folder| is_within(path, folder))
    }
}

/// Whether `path` is `folder` or lies in it, going by their spelling alone.
fn is_within(path: &str, folder: &str) -> bool {
    let mut rest = components(path);
    for expected in components(folder) {
        if rest.next() != Some(expected) {
            return false;
        }
    }
    // A `..` or a root in what remains would lead out of the folder again.
    rest.all(|component| matches!(component, Component::Normal(_)))
}

fn components(path: &str) -> impl Iterator<Item = Component<'_>> {
    Path::new(path).components().filter(|component| *component != Component::CurDir)
}

/// Shows the grants as the `allow` line of a workflow file.
impl fmt::Display for Grants {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.write_str("allow: {}");
        }
        let net: Vec<String> = self.net.iter().map(ToString::to_string).collect();
        let lists = [("read", &self.read), ("write", &self.write), ("net", &net), ("secrets", &self.secrets)];
        let mut entries = Vec::new();
        for (key, items) in lists {
            if !items.is_empty() {
                let items: Vec<String> = items.iter().map(|item| yaml_string(item)).collect();
                entries.push(format!("{key}: [{}]", items.join(", ")));
            }
        }
        write!(f, "allow: {{ {} }}", entries.join(", "))
    }
}

/// `text` as an item of a YAML list, in quotes unless it is plain.
fn yaml_string(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn grants(allow: Value) -> Grants {
        serde_json::from_value(allow).unwrap()
    }

    #[test]
    fn a_folder_grant_covers_only_what_is_spelled_as_inside_it() {
        let covers = |folder, path| {
            grants(json!({ "read": folder })).lacking(&grants(json!({ "read": path }))).is_empty()
        };
        for (folder, path) in [("data", "./data/a"), (".", "data"), ("/", "/a"), ("../a", "../a/b")] {
            assert!(covers(folder, path), "{folder} {path}");
        }
        for (folder, path) in [("data", "database"), ("data", "data/../b"), (".", "/a"), (".", "..")] {
            assert!(!covers(folder, path), "{folder} {path}");
        }
    }

    #[test]
    fn what_is_lacking_is_shown_as_a_line_to_paste() {
        let granted = grants(json!({ "read": "in", "write": "out" }));
        let wanted = grants(json!({ "read": ["in", "out"], "write": "in", "net": "https://a.test" }));
        assert_eq!(
            granted.lacking(&wanted).to_string(),
            r#"allow: { write: [in], net: ["https://a.test"] }"#
        );
        assert_eq!(granted.lacking(&granted).to_string(), "allow: {}");
    }

    #[test]
    fn a_name_reaches_only_the_private_addresses_that_are_listed_for_its_port() {
        let granted = grants(json!({ "net": ["10.1.0.0/16", "http://10.2.0.1", "http://10.3.0.1:81"] }));
        let ranges = |url: &str| {
            let origin = Origin::of(&url.parse().unwrap()).unwrap();
            granted.private_addresses(&origin).iter().map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(ranges("http://a.test"), ["10.1.0.0/16", "10.2.0.1/32"]);
        assert_eq!(ranges("http://localhost:82"), ["127.0.0.0/8", "::1/128", "10.1.0.0/16"]);
    }
}
