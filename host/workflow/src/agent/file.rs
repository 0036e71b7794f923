//! The keys of an agent's file, as they are written. An editor shows their doc comments.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{Activity, Grants, Size, Span};

/// The keys of an agent's file. It has exactly one of `use` and `pipeline`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an agent, with `feed` and either `use` or `pipeline`")]
#[non_exhaustive]
pub struct AgentFile {
    /// What its position is stored under. Defaults to the file's path.
    pub name: Option<String>,
    /// The URL or the path of an Atom feed.
    pub feed: String,
    /// Credentials, which go to the feed's own origin alone.
    pub auth: Option<Auth>,
    /// Where its first run starts.
    #[serde(default)]
    pub start: Beginning,
    /// The time between polls.
    #[serde(default = "seconds::<10>")]
    pub poll: Span,
    /// The first delay before a temporary failure is tried again. It doubles each time.
    #[serde(default = "seconds::<1>")]
    pub backoff: Span,
    /// The longest that the delay gets.
    #[serde(default = "seconds::<300>")]
    pub max_backoff: Span,
    /// The component that consumes the feed.
    #[serde(rename = "use")]
    pub component: Option<String>,
    /// The component's configuration.
    pub with: Option<Map<String, Value>>,
    /// A pipeline that reads each entry as its input.
    pub pipeline: Option<Vec<Activity>>,
    /// What the component may reach, and where else the feed's links may lead.
    #[serde(default)]
    pub allow: Grants,
    /// The longest that each call, or each run of the pipeline, may take.
    pub timeout: Option<Span>,
    /// The most processor time that each call of the component may use.
    pub cpu: Option<Span>,
    /// The most memory that the component may use.
    pub memory: Option<Size>,
    /// The most that each call of the component may write to disk.
    pub disk: Option<Size>,
}

fn seconds<const COUNT: u64>() -> Span {
    Span(Duration::from_secs(COUNT))
}

/// Where an agent's first run starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Beginning {
    /// With the oldest change in the feed.
    #[default]
    Beginning,
    /// With the first change that is not in the feed yet.
    Now,
}

/// How an agent signs in to its feed.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Auth {
    /// `bearer: { secret: NAME }`
    Bearer(Credential),
    /// `basic: { user: NAME, password: { secret: NAME } }`
    Basic {
        /// The user's name.
        user: Credential,
        /// The password.
        password: Credential,
    },
}

/// A part of a feed's credentials.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "a string or `{ secret: NAME }`")]
pub enum Credential {
    /// The value of a secret.
    Secret {
        /// Its name.
        secret: String,
    },
    /// The text itself, which only a user's name may be.
    Plain(String),
}

impl Auth {
    /// The names of the secrets that it uses.
    pub fn secrets(&self) -> impl Iterator<Item = &String> {
        let credentials = match self {
            Self::Bearer(token) => vec![token],
            Self::Basic { user, password } => vec![user, password],
        };
        credentials.into_iter().filter_map(|credential| match credential {
            Credential::Secret { secret } => Some(secret),
            Credential::Plain(_) => None,
        })
    }

    /// Whether the token or the password is written in the file itself.
    pub(super) fn is_exposed(&self) -> bool {
        let confidential = match self {
            Self::Bearer(token) => token,
            Self::Basic { password, .. } => password,
        };
        matches!(confidential, Credential::Plain(_))
    }
}
