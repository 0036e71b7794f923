//! From what the command line names to a workflow and its variables.

use std::path::Path;

use serde_json::{Map, Value};
use sluicegate_runtime::{Activity, Code, Failure, Grants, Size, Span, Variables, Workflow};
use sluicegate_workflow::template::{append, literal};
use sluicegate_workflow::{Agent, Destination, Source};

#[derive(clap::Args)]
pub struct Target {
    /// A workflow file, a perform document, a .wasm file, or the name of a standard activity.
    #[arg(value_name = "FILE|NAME")]
    name: String,
    #[command(flatten)]
    variables: VariableArgs,
    /// The longest that the run may take, such as 30s.
    #[arg(long)]
    timeout: Option<Span>,
    #[command(flatten)]
    activity: ActivityArgs,
}

#[derive(clap::Args)]
pub struct VariableArgs {
    /// Set a variable of the workflow.
    #[arg(long = "var", value_name = "K=V", value_parser = assignment)]
    assignments: Vec<(String, String)>,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For one activity")]
struct ActivityArgs {
    /// Set a key of its configuration. The value takes the type that the schema asks for.
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    with: Vec<(String, String)>,
    #[command(flatten)]
    allow: GrantArgs,
    /// The most memory that it may use [default: 256MiB].
    #[arg(long)]
    memory: Option<Size>,
    /// The most processor time that it may use.
    #[arg(long)]
    cpu: Option<Span>,
    /// The most that it may write to disk.
    #[arg(long)]
    disk: Option<Size>,
    /// The largest line or JSON value that it may be sent [default: 16MiB].
    #[arg(long)]
    max_block: Option<Size>,
}

#[derive(clap::Args, Default, PartialEq)]
pub struct GrantArgs {
    /// Grant a folder to read.
    #[arg(long, value_name = "FOLDER")]
    allow_read: Vec<String>,
    /// Grant a folder to read and write.
    #[arg(long, value_name = "FOLDER")]
    allow_write: Vec<String>,
    /// Grant an origin, such as https://api.example.com.
    #[arg(long, value_name = "ORIGIN")]
    allow_net: Vec<Destination>,
    /// Grant a secret, which is read from the environment variable of that name.
    #[arg(long, value_name = "NAME", visible_alias = "allow-secret")]
    allow_secrets: Vec<String>,
}

impl GrantArgs {
    pub fn grants(&self) -> Grants {
        let Self { allow_read, allow_write, allow_net, allow_secrets } = self;
        Grants {
            read: allow_read.clone(),
            write: allow_write.clone(),
            net: allow_net.clone(),
            secrets: allow_secrets.clone(),
        }
    }
}

pub fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

impl VariableArgs {
    pub fn values(&self) -> Variables {
        self.assignments.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect()
    }
}

impl Target {
    /// Whether it names one activity and not a workflow file.
    pub fn is_activity(&self) -> bool {
        let name = self.name.split('@').next().unwrap_or_default();
        let is_bare = !name.contains(['/', '.']) && !Path::new(name).is_file();
        is_bare || name.to_lowercase().ends_with(".wasm") || name.contains("://")
    }

    /// What it names on a server, and the values for its variables.
    pub fn deployed(&self) -> Result<(&str, Variables), Failure> {
        if self.activity != ActivityArgs::default() || self.timeout.is_some() {
            return Err(Failure::of(
                Code::InvalidArguments,
                "a workflow on a server has its own settings, grants and limits",
            )
            .hint("pass values to it with `--var`"));
        }
        Ok((&self.name, self.variables.values()))
    }

    /// The agent that it names, if its file is an agent's.
    pub fn agent(&self) -> Option<Result<Agent, Failure>> {
        if self.is_activity() {
            return None;
        }
        let source = Source::read(self.name.as_ref()).ok()?;
        // Most workflows do not have the word at all, and need not be parsed twice.
        (source.text.contains("feed") && Agent::is_meant(&source)).then(|| Agent::read(&self.name))
    }

    pub fn workflow(&self) -> Result<(Workflow, Variables), Failure> {
        if self.is_activity() {
            return Ok((self.filter()?, self.variables.values()));
        }
        let advise = |failure: Failure| {
            if self.agent().is_some() {
                failure.hint("this is an agent's file, for `sluicegate agent run`")
            } else {
                failure
            }
        };
        let mut workflow = Workflow::read(&self.name).map_err(advise)?;
        if workflow.is_perform_document() && self.activity.with.is_empty() {
            workflow = workflow.with_each_activity(|activity| self.activity.allot(activity))?;
        } else if self.activity != ActivityArgs::default() {
            return Err(Failure::of(
                Code::InvalidArguments,
                "`--with`, `--allow-…` and the limits are for one activity",
            )
            .hint("a workflow file has its own `with` and `allow`; pass values to it with `--var`"));
        }
        let variables = workflow.typed(self.variables.values());
        Ok((self.timeout.into_iter().fold(workflow, Workflow::with_timeout), variables))
    }

    fn filter(&self) -> Result<Workflow, Failure> {
        let mut with = Map::new();
        for (key, value) in &self.activity.with {
            insert(&mut with, key, literal(value));
        }
        let mut activity = Activity {
            component: self.name.clone(),
            with: Some(with),
            is_untyped: true,
            timeout: self.timeout,
            ..Activity::default()
        };
        self.activity.allot(&mut activity);
        Workflow::of([activity])
    }
}

impl ActivityArgs {
    /// Gives an activity the grants and the limits.
    fn allot(&self, activity: &mut Activity) {
        activity.allow = self.allow.grants();
        (activity.cpu, activity.memory, activity.disk, activity.max_block) =
            (self.cpu, self.memory, self.disk, self.max_block);
    }
}

/// Sets `a.b` as the key `b` of the map `a`. A key that is given again becomes a list.
fn insert(config: &mut Map<String, Value>, key: &str, value: Value) {
    let Some((outer, inner)) = key.split_once('.') else { return append(config, key, value) };
    match config.entry(outer).or_insert_with(|| Map::new().into()) {
        Value::Object(map) => insert(map, inner, value),
        _ => drop(config.insert(key.to_owned(), value)),
    }
}
