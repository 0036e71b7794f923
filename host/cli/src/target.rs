//! From what `run` or `check` is given to a workflow and its variables.
//!
//! The target is either one activity or a file. It is an activity if it ends in `.wasm`, if it is a
//! reference to a registry, or if it is a bare word that names no file in the current folder. A pin such
//! as `@sha256:…` is ignored in deciding this. Anything else is a file: a workflow, a perform document
//! or, for `check`, an agent's file. With `--server`, the target names a deployed workflow instead.
//!
//! One activity is wrapped in a workflow of its own, with its configuration, grants and limits taken from
//! the flags. So from here on there are only workflows. A workflow file has all those in its text, and
//! the flags are refused for it, never ignored. A perform document has no way to state grants and limits,
//! so the flags for them apply to each of its activities.

use std::path::Path;

use serde_json::{Map, Value};
use sluicegate_runtime::{Activity, Code, Failure, Size, Span, Variables, Workflow};
use sluicegate_workflow::template::{append, literal};
use sluicegate_workflow::{Agent, Source};

use crate::arguments::{Assignment, GrantArgs, VariableArgs};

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

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "For one activity")]
struct ActivityArgs {
    /// Set a key of its configuration. The value takes the type that the schema asks for.
    #[arg(long, value_name = "K=V", value_parser = Assignment::parse)]
    with: Vec<Assignment>,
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

/// A workflow, and the values that the command line gives its variables.
pub struct Invocation {
    pub workflow: Workflow,
    pub variables: Variables,
}

pub enum Definition {
    Workflow(Box<Invocation>),
    Agent(Box<Agent>),
}

impl Target {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether it names one activity and not a file of the workflow format.
    pub fn is_activity(&self) -> bool {
        let name = self.name.split('@').next().unwrap_or_default();
        let is_bare_word = !name.contains(['/', '.']) && !Path::new(name).is_file();
        is_bare_word || name.to_lowercase().ends_with(".wasm") || name.contains("://")
    }

    /// Whether its grants come from the `--allow-…` flags. This may read the file again.
    pub fn takes_grant_flags(&self) -> bool {
        self.is_activity()
            || self.workflow().is_ok_and(|invocation| invocation.workflow.is_perform_document())
    }

    /// Gives the variables, which are all that can be set for a workflow on a server.
    pub fn variables_for_server(&self) -> Result<Variables, Failure> {
        if !self.activity.is_empty() || self.timeout.is_some() {
            let message = "a workflow on a server has its own settings, grants and limits";
            return Err(Failure::of(Code::InvalidArguments, message).hint("pass values to it with `--var`"));
        }
        Ok(self.variables.values())
    }

    pub fn workflow(&self) -> Result<Invocation, Failure> {
        if self.is_activity() {
            return self.workflow_of_one_activity();
        }
        self.workflow_from(&Source::read(Path::new(&self.name))?)
    }

    /// As [`workflow`](Self::workflow), for a command that takes an agent's file too.
    pub fn workflow_or_agent(&self) -> Result<Definition, Failure> {
        if self.is_activity() {
            return Ok(Definition::Workflow(Box::new(self.workflow_of_one_activity()?)));
        }
        let source = Source::read(Path::new(&self.name))?;
        if Agent::is_agent_file(&source) {
            return Ok(Definition::Agent(Box::new(Agent::from_source(source, &self.name)?)));
        }
        Ok(Definition::Workflow(Box::new(self.workflow_from(&source)?)))
    }

    fn workflow_from(&self, source: &Source) -> Result<Invocation, Failure> {
        let mut workflow = match Workflow::from_source(source.clone()) {
            Ok(workflow) => workflow,
            Err(failure) if Agent::is_agent_file(source) => {
                return Err(failure.hint("this is an agent's file, for `sluicegate agent run`"));
            }
            Err(failure) => return Err(failure),
        };
        if workflow.is_perform_document() && self.activity.with.is_empty() {
            workflow =
                workflow.with_each_activity(|activity| self.activity.set_grants_and_limits(activity))?;
        } else if !self.activity.is_empty() {
            let message = "`--with`, `--allow-…` and the limits are for one activity";
            let hint = "a workflow file has its own `with` and `allow`; pass values to it with `--var`";
            return Err(Failure::of(Code::InvalidArguments, message).hint(hint));
        }
        let variables = workflow.typed(self.variables.values());
        if let Some(timeout) = self.timeout {
            workflow = workflow.with_timeout(timeout);
        }
        Ok(Invocation { workflow, variables })
    }

    fn workflow_of_one_activity(&self) -> Result<Invocation, Failure> {
        let mut activity = Activity {
            component: self.name.clone(),
            with: Some(self.activity.configuration()),
            // The values are all text, until the activity's schema says what each should be.
            is_untyped: true,
            timeout: self.timeout,
            ..Activity::default()
        };
        self.activity.set_grants_and_limits(&mut activity);
        Ok(Invocation { workflow: Workflow::of([activity])?, variables: self.variables.values() })
    }
}

impl ActivityArgs {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Gives the activity's `with`. A `${…}` in a value stays as it was typed.
    fn configuration(&self) -> Map<String, Value> {
        let mut configuration = Map::new();
        for Assignment { key, value } in &self.with {
            set_nested(&mut configuration, key, literal(value));
        }
        configuration
    }

    fn set_grants_and_limits(&self, activity: &mut Activity) {
        activity.allow = self.allow.grants();
        activity.cpu = self.cpu;
        activity.memory = self.memory;
        activity.disk = self.disk;
        activity.max_block = self.max_block;
    }
}

/// Sets `a.b` as the key `b` of the map `a`. A key that is given again becomes a list.
fn set_nested(map: &mut Map<String, Value>, key: &str, value: Value) {
    let Some((outer, inner)) = key.split_once('.') else {
        append(map, key, value);
        return;
    };
    if let Value::Object(inner_map) = map.entry(outer).or_insert_with(|| Map::new().into()) {
        set_nested(inner_map, inner, value);
    } else {
        // `a` has a value that is not a map. The key is kept whole, for the activity's schema to judge.
        map.insert(key.to_owned(), value);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn target(words: &str) -> Target {
        crate::arguments::parse(words).unwrap()
    }

    #[test]
    fn an_activity_is_told_from_a_file_by_its_name() {
        for name in
            ["read-file", "dir/Upper.WASM", "upper.wasm@sha256:00", "oci://example.com/team/upper:1.0"]
        {
            assert!(target(name).is_activity(), "{name}");
        }
        for name in ["nightly.yaml", "./nightly", "request.xml", "upper.wasm.yaml"] {
            assert!(!target(name).is_activity(), "{name}");
        }
    }

    #[test]
    fn with_makes_maps_and_lists_and_expands_nothing() {
        let target =
            target("x --with a.b=1 --with a.c.secret=KEY --with n=1 --with n=2 --with n.x=3 --with t=${v}");
        assert_eq!(
            json!(target.activity.configuration()),
            json!({ "a": { "b": "1", "c": { "secret": "KEY" } }, "n": ["1", "2"], "n.x": "3", "t": "$${v}" })
        );
    }

    #[test]
    fn flags_that_would_have_no_effect_are_refused() {
        let source = Source::inline("pipeline: [{ use: echo }]");
        assert!(target("a.yaml --timeout 5s").workflow_from(&source).is_ok());
        let failure = target("a.yaml --allow-read data").workflow_from(&source).err().unwrap();
        assert_eq!(failure.code, Code::InvalidArguments);

        assert!(target("nightly --var day=1").variables_for_server().is_ok());
        assert_eq!(
            target("nightly --timeout 5s").variables_for_server().unwrap_err().code,
            Code::InvalidArguments
        );
    }

    #[test]
    fn an_agent_that_is_run_as_a_workflow_gets_a_hint() {
        let source = Source::inline("feed: changes.xml\nuse: mirror.wasm");
        let failure = target("a.yaml").workflow_from(&source).err().unwrap();
        assert_eq!(failure.hints.last().unwrap(), "this is an agent's file, for `sluicegate agent run`");
    }
}
