//! An agent's file: the feed that it follows, and what consumes it.
//!
//! The consumer is one component or a pipeline. A component's keys stand at the top of the file, and are
//! gathered into an [`Activity`]. A pipeline becomes a [`Workflow`] with the agent's source. Either way
//! it goes through a workflow's checks, and a mistake points at a line of the agent's file.

mod file;

use std::path::Path;

use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde_json::Value;
use url::Url;

pub use self::file::{AgentFile, Auth, Beginning, Credential};
use crate::mistake::Mistake;
use crate::{Activity, Failure, Pointer, Source, Span, Step, Workflow, check};

/// What a pipeline that consumes a feed can use as variables.
const ENTRY_VARIABLES: [&str; 4] = ["entry.id", "entry.key", "entry.time", "entry.deleted"];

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
    /// Reads a YAML or JSON file. The agent's default name is the file's real path.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Failure> {
        let path = path.as_ref();
        let source = Source::read(path)?;
        let real_path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        Self::from_source(source, &real_path.to_string_lossy())
    }

    /// Parses a source that has been read already.
    pub fn from_source(source: Source, default_name: &str) -> Result<Self, Failure> {
        let file: AgentFile = source.parse()?;
        let locate = |mistake: Mistake| mistake.locate_in(&source);

        let feed = feed_url(&file.feed, &source.folder).map_err(locate)?;
        check_settings(&file).map_err(locate)?;
        let consumer = match (&file.component, &file.pipeline) {
            (Some(component), None) => {
                let activity = component_consumer(&file, component).map_err(locate)?;
                AgentConsumer::Component(Box::new(activity))
            }
            (None, Some(pipeline)) => {
                let step = pipeline_consumer(&file, pipeline).map_err(locate)?;
                AgentConsumer::Pipeline(Box::new(Workflow::checked(source.clone(), step, &ENTRY_VARIABLES)?))
            }
            _ => return Err(locate(wrong_key("use", "an agent has exactly one of `use` and `pipeline`"))),
        };
        let name = file.name.clone().unwrap_or_else(|| default_name.to_owned());
        Ok(Self { source, file, name, feed, consumer })
    }

    /// Whether a file is meant as an agent's and not as a workflow, which its `feed` key tells.
    pub fn is_agent_file(source: &Source) -> bool {
        // Most workflows do not have the word at all, and need not be parsed twice.
        source.text.contains("feed")
            && source.parse::<IndexMap<String, IgnoredAny>>().is_ok_and(|keys| keys.contains_key("feed"))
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

    /// The keys as they were written, with their defaults.
    pub fn file(&self) -> &AgentFile {
        &self.file
    }

    /// The feed's first page.
    pub fn feed(&self) -> &Url {
        &self.feed
    }

    /// Each distinct `use`, with the place where it first stands.
    pub fn uses(&self) -> IndexMap<&str, Pointer> {
        match &self.consumer {
            AgentConsumer::Component(activity) => {
                IndexMap::from([(activity.component.as_str(), Pointer::default().child("use"))])
            }
            AgentConsumer::Pipeline(workflow) => workflow.uses(),
        }
    }

    /// What consumes the feed.
    pub fn consumer(&self) -> &AgentConsumer {
        &self.consumer
    }
}

/// A mistake in one of the keys at the top of the file.
fn wrong_key(key: &str, message: impl Into<String>) -> Mistake {
    Mistake::invalid(Pointer::default().child(key), message)
}

/// Reads `feed`, which is a URL or a path that is relative to `folder`.
fn feed_url(feed: &str, folder: &Path) -> Result<Url, Mistake> {
    let url = if feed.contains("://") {
        Url::parse(feed.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "file"))
    } else {
        std::path::absolute(folder.join(feed)).ok().and_then(|path| Url::from_file_path(path).ok())
    };
    let url = url.ok_or_else(|| wrong_key("feed", "a feed is an http or https URL, or a path"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(wrong_key("feed", "credentials go in `auth`, and not in the URL"));
    }
    Ok(url)
}

fn check_settings(file: &AgentFile) -> Result<(), Mistake> {
    if file.auth.as_ref().is_some_and(Auth::is_exposed) {
        return Err(wrong_key("auth", "a token or a password is written `{ secret: NAME }`"));
    }
    if file.poll == Span::default() {
        return Err(wrong_key("poll", "`poll` is more than 0"));
    }
    if let Some(name) = &file.name {
        check::check_name("an agent", name)
            .map_err(|failure| Mistake::new(Pointer::default().child("name"), failure))?;
    }
    Ok(())
}

fn component_consumer(file: &AgentFile, component: &str) -> Result<Activity, Mistake> {
    let activity = Activity {
        component: component.to_owned(),
        with: file.with.clone(),
        allow: file.allow.clone(),
        timeout: file.timeout,
        cpu: file.cpu,
        memory: file.memory,
        disk: file.disk,
        ..Activity::default()
    };
    check::check_lone_activity(&activity)?;
    Ok(activity)
}

fn pipeline_consumer(file: &AgentFile, pipeline: &[Activity]) -> Result<Step, Mistake> {
    let component_keys = [
        ("with", file.with.is_some()),
        ("cpu", file.cpu.is_some()),
        ("memory", file.memory.is_some()),
        ("disk", file.disk.is_some()),
    ];
    for (key, is_written) in component_keys {
        if is_written {
            return Err(wrong_key(key, format!("with `pipeline`, `{key}` belongs on each activity")));
        }
    }
    Ok(Step { pipeline: Some(pipeline.to_vec()), timeout: file.timeout, ..Step::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(yaml: &str) -> Result<Agent, Failure> {
        Agent::from_source(Source::inline(yaml), "default")
    }

    #[test]
    fn only_a_pipeline_has_the_variables_of_an_entry() {
        let with = "with: { id: '${entry.id}' }";
        let agent = parse(&format!("{{ feed: feed.xml, pipeline: [{{ use: x, {with} }}] }}")).unwrap();
        assert!(matches!(agent.consumer(), AgentConsumer::Pipeline(_)));
        assert_eq!(agent.feed().scheme(), "file");
        assert_eq!(agent.name(), "default");

        let refusal = parse(&format!("{{ feed: feed.xml, use: x, {with} }}")).unwrap_err();
        assert_eq!(refusal.code, crate::Code::UnknownVariable);
    }

    #[test]
    fn a_mistake_is_refused_at_its_key() {
        for (yaml, expected) in [
            ("use: x\nfeed: https://me:pw@a.test", "credentials go in `auth`"),
            ("use: x\nfeed: ftp://a.test", "a feed is an http or https URL"),
            ("use: x\nauth: { bearer: abc }\nfeed: f", "a token or a password is written"),
            ("use: x\npoll: 0\nfeed: f", "`poll` is more than 0"),
            ("feed: f\ncpu: 1s\npipeline: [{ use: x }]", "with `pipeline`, `cpu` belongs on each activity"),
            ("feed: f\nuse: x\npipeline: [{ use: x }]", "an agent has exactly one of"),
        ] {
            let refusal = parse(yaml).unwrap_err();
            assert!(refusal.message.starts_with(expected), "{refusal}");
            assert_eq!(refusal.location.as_ref().unwrap().line, 2, "{refusal}");
        }
    }
}
