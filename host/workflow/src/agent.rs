//! An agent's file: the feed that it follows, and what consumes it.

use std::path::Path;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};
use url::Url;

use crate::source::invalid;
use crate::template::Misfit;
use crate::{Activity, Failure, Grants, Pointer, Size, Source, Span, Step, Workflow, check};

/// What a pipeline that consumes a feed can use as variables.
const ENTRY_VARIABLES: [&str; 4] = ["entry.id", "entry.key", "entry.time", "entry.deleted"];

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
        let parts = match self {
            Self::Bearer(token) => [Some(token), None],
            Self::Basic { user, password } => [Some(user), Some(password)],
        };
        parts
            .into_iter()
            .flatten()
            .filter_map(|part| if let Credential::Secret { secret } = part { Some(secret) } else { None })
    }
}

/// What consumes an agent's feed.
#[derive(Clone, Debug)]
pub enum AgentConsumer {
    /// One long-lived component.
    Component(Box<Activity>),
    /// A pipeline that runs for each change.
    Pipeline(Box<Workflow>),
}

/// An agent's file that has passed every check that needs no component.
#[derive(Clone, Debug)]
pub struct Agent {
    source: Source,
    file: AgentFile,
    name: String,
    feed: Url,
    consumer: AgentConsumer,
}

impl Agent {
    /// Reads a YAML or JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Failure> {
        let (path, source) = (path.as_ref(), Source::read(path.as_ref())?);
        Self::from_source(source, &path.canonicalize().unwrap_or_else(|_| path.to_owned()).to_string_lossy())
    }

    /// Parses a source that has been read already.
    pub fn from_source(source: Source, default_name: &str) -> Result<Self, Failure> {
        let file: AgentFile = source.parse()?;
        let (feed, consumer) =
            checked(&source, &file).map_err(|(at, failure)| source.locate(&at, failure))?;
        let consumer = match consumer {
            Ok(activity) => AgentConsumer::Component(Box::new(activity)),
            Err(step) => {
                AgentConsumer::Pipeline(Box::new(Workflow::checked(source.clone(), step, &ENTRY_VARIABLES)?))
            }
        };
        Ok(Self {
            name: file.name.clone().unwrap_or_else(|| default_name.to_owned()),
            source,
            file,
            feed,
            consumer,
        })
    }

    /// Whether a file is meant as an agent's and not as a workflow.
    pub fn is_meant(source: &Source) -> bool {
        source.parse::<indexmap::IndexMap<String, IgnoredAny>>().is_ok_and(|keys| keys.contains_key("feed"))
    }

    /// The JSON Schema of the file, for editors.
    pub fn schema() -> Value {
        schemars::schema_for!(AgentFile).to_value()
    }

    /// What its position is stored under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text that it was parsed from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Its keys.
    pub fn file(&self) -> &AgentFile {
        &self.file
    }

    /// The feed's first page.
    pub fn feed(&self) -> &Url {
        &self.feed
    }

    /// Each distinct `use`, with the place where it first stands.
    pub fn uses(&self) -> indexmap::IndexMap<&str, Pointer> {
        match &self.consumer {
            AgentConsumer::Component(activity) => {
                [(&*activity.component, Pointer::default().child("use"))].into()
            }
            AgentConsumer::Pipeline(workflow) => workflow.uses(),
        }
    }

    /// What consumes the feed.
    pub fn consumer(&self) -> &AgentConsumer {
        &self.consumer
    }
}

/// The feed's URL, and the component or else the pipeline that consumes it.
fn checked(source: &Source, file: &AgentFile) -> Result<(Url, Result<Activity, Step>), Misfit> {
    let wrong = |key: &str, message: &str| (Pointer::default().child(key), invalid(message));
    let feed = if file.feed.contains("://") {
        Url::parse(file.feed.trim()).ok().filter(|url| ["http", "https", "file"].contains(&url.scheme()))
    } else {
        std::path::absolute(source.folder.join(&file.feed))
            .ok()
            .and_then(|path| Url::from_file_path(path).ok())
    };
    let feed = feed.ok_or_else(|| wrong("feed", "a feed is an http or https URL, or a path"))?;
    if !feed.username().is_empty() || feed.password().is_some() {
        return Err(wrong("feed", "credentials go in `auth`, and not in the URL"));
    } else if let Some(
        Auth::Bearer(Credential::Plain(_)) | Auth::Basic { password: Credential::Plain(_), .. },
    ) = file.auth
    {
        return Err(wrong("auth", "a token or a password is written `{ secret: NAME }`"));
    } else if file.poll.0.is_zero() {
        return Err(wrong("poll", "`poll` is more than 0"));
    }
    file.name
        .iter()
        .try_for_each(|name| check::check_name("an agent", name))
        .map_err(|failure| (Pointer::default().child("name"), failure))?;

    let AgentFile { with, allow, timeout, cpu, memory, disk, .. } = file.clone();
    let own_keys = [
        ("with", with.is_some()),
        ("cpu", cpu.is_some()),
        ("memory", memory.is_some()),
        ("disk", disk.is_some()),
    ];
    match (&file.component, &file.pipeline, own_keys.iter().find(|(_, present)| *present)) {
        (Some(component), None, _) => {
            let activity = Activity {
                component: component.clone(),
                with,
                allow,
                timeout,
                cpu,
                memory,
                disk,
                ..Activity::default()
            };
            check::check_alone(&activity)?;
            Ok((feed, Ok(activity)))
        }
        (None, Some(_), Some((key, _))) => {
            Err(wrong(key, &format!("with `pipeline`, `{key}` belongs on each activity")))
        }
        (None, Some(pipeline), None) => {
            Ok((feed, Err(Step { pipeline: Some(pipeline.clone()), timeout, ..Step::default() })))
        }
        _ => Err(wrong("use", "an agent has exactly one of `use` and `pipeline`")),
    }
}
