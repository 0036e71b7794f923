//! A driver for unit tests, which names steps and tells of commands in words.

use serde_json::Value;
use sluicegate_workflow::{Failure, Workflow};

use crate::{Command, End, Event, Outcome, Plan, Record, Start, State, StepId};

pub(crate) struct TestRun {
    pub(crate) plan: Plan<'static>,
    pub(crate) state: State,
}

impl TestRun {
    /// In `yaml`, the word `PIPELINE` stands for a `pipeline` key with one activity.
    pub(crate) fn new(yaml: &str) -> Self {
        let workflow = Workflow::parse(&yaml.replace("PIPELINE", "pipeline: [{ use: x }]")).unwrap();
        let plan = Plan::new(Box::leak(Box::new(workflow)), Start::default());
        let state = plan.state(Default::default());
        Self { plan, state }
    }

    pub(crate) fn id(&self, name: &str) -> StepId {
        self.state.find(name).unwrap()
    }

    pub(crate) fn record(&self, name: &str) -> &Record {
        self.state.record(self.id(name))
    }

    pub(crate) fn reduce(&mut self, event: Event) -> Vec<Command> {
        self.plan.reduce(&mut self.state, event)
    }

    /// Applies an event, and describes each command that is not a `Save`.
    pub(crate) fn send(&mut self, event: Event) -> Vec<String> {
        let commands = self.reduce(event);
        commands.iter().filter_map(|command| self.describe(command)).collect()
    }

    fn describe(&self, command: &Command) -> Option<String> {
        let name = |id: &StepId| self.state.name(*id);
        Some(match command {
            Command::Save(_) => return None,
            Command::Run(id) => format!("run {}", name(id)),
            Command::Terminate(id, cause) => format!("terminate {} for {cause}", name(id)),
            Command::SetTimer(id, _) => format!("set timer of {}", name(id)),
            Command::CancelTimer(id) => format!("cancel timer of {}", name(id)),
            Command::End(End::Done) => "done".to_owned(),
            Command::End(End::Stopped) => "stopped".to_owned(),
            Command::End(End::Failed(failure)) => {
                format!("failed with {} in {}", failure.code, failure.step.as_ref().unwrap())
            }
        })
    }

    pub(crate) fn begin(&mut self) -> Vec<String> {
        self.send(Event::Begin)
    }

    pub(crate) fn finish(&mut self, name: &str, outcome: Outcome) -> Vec<String> {
        self.send(Event::Finished(self.id(name), outcome))
    }

    pub(crate) fn succeed(&mut self, name: &str) -> Vec<String> {
        self.finish(name, Outcome::Done(Value::Null))
    }

    /// Fails a pipeline with a user error whose code is `bad`.
    pub(crate) fn fail(&mut self, name: &str) -> Vec<String> {
        self.finish(name, Outcome::Failed(Failure::user("bad", "no good")))
    }

    pub(crate) fn fire_timer(&mut self, name: &str) -> Vec<String> {
        self.send(Event::Timer(self.id(name)))
    }

    /// Forgets all but the records, as a crash does.
    pub(crate) fn reload(&mut self) {
        let records = self.state.nodes.iter().map(|node| (node.name.clone(), node.record.clone()));
        self.state = self.plan.state(records.collect());
    }

    pub(crate) fn restart(&mut self) -> Vec<String> {
        self.reload();
        self.plan.restart(&mut self.state);
        self.begin()
    }
}
