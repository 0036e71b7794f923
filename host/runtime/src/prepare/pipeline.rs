//! A pipeline that has passed every check, and can be run any number of times.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sluicegate_workflow::template::Misfit;
use sluicegate_workflow::{Activity, Code, Failure, Span, Step, Variables};

use super::wiring::{DeclaredActivity, wire};
use super::{Config, Program, VariableLookup, Wiring};
use crate::budget::Demand;
use crate::sandbox::ActivitySettings;
use crate::{Component, Description, Report, Run, Runtime, limits};

/// A pipeline that is loaded and checked. Run it as often as you like, from any number of tasks:
/// each run gets fresh sandboxes. Cloning it is cheap.
#[derive(Clone)]
pub struct Pipeline {
    pub(crate) prepared: Arc<PreparedPipeline>,
    /// What to prepare it from again, where it uses `${run.id}` or `${run.date}`.
    pub(crate) template: Option<Arc<(Program, Variables)>>,
}

pub(crate) struct PreparedPipeline {
    pub(crate) runtime: Runtime,
    pub(crate) activities: Vec<PreparedActivity>,
    pub(crate) wiring: Wiring,
    pub(crate) demand: Demand,
    pub(crate) timeout: Option<Duration>,
    unmet_needs: Vec<Failure>,
}

/// One activity of a pipeline.
pub(crate) struct PreparedActivity {
    pub(crate) component: Component,
    pub(crate) config: Config,
    pub(crate) settings: Arc<ActivitySettings>,
}

impl Pipeline {
    /// Begins to set up a run, which starts when it is awaited.
    pub fn run(&self) -> Run<'_> {
        Run::new(self)
    }

    /// Runs it on input that is in memory, and returns its output.
    pub async fn call(&self, input: impl AsRef<[u8]>) -> Result<Vec<u8>, Failure> {
        let mut output = Vec::new();
        self.run().input(input.as_ref()).output(&mut output).await.into_result().map(|_| output)
    }

    /// Whether an activity reads the run's input.
    pub fn reads_input(&self) -> bool {
        self.prepared.wiring.input.is_some()
    }

    /// The run's output in `report`, as the value of a variable: null for no block, the block itself
    /// for one, and a list for more. Bytes are read as text, without their last line ending.
    pub fn output_value(&self, report: &Report) -> Value {
        let layout = &self.prepared.wiring.layout;
        let output = self.prepared.wiring.output.and_then(|pipe| {
            Some((report.outputs.get(&layout.output_name(pipe))?, layout.pipes[pipe].content))
        });
        output.map(|(blocks, content)| blocks.to_variable(content)).unwrap_or_default()
    }

    /// Each pipe between two activities: the writer, its port, the reader and its port.
    pub fn pipes(&self) -> impl Iterator<Item = [&str; 4]> {
        let layout = &self.prepared.wiring.layout;
        let inner = layout.pipes.iter().map(|pipe| (&layout.outputs[pipe.output], pipe));
        let inner = inner.filter(|(from, to)| from.node.max(to.reader) < layout.activity_count);
        inner.map(|(from, to)| {
            [&layout.nodes[from.node].name, &from.port, &layout.nodes[to.reader].name, &to.port]
                .map(String::as_str)
        })
    }

    /// The names of its activities.
    pub fn activities(&self) -> impl Iterator<Item = &str> {
        self.prepared.activities.iter().map(|stage| stage.settings.name.as_str())
    }

    /// Whether every variable that it uses was known when it was prepared.
    pub fn is_complete(&self) -> bool {
        !self.prepared.wiring.pending && !self.prepared.activities.iter().any(|stage| stage.config.pending)
    }

    /// Where an activity says that it needs more than it is granted. It may still succeed.
    pub fn unmet_needs(&self) -> &[Failure] {
        &self.prepared.unmet_needs
    }

    /// The secrets that stand in its configurations, and so must have values.
    pub fn required_secrets(&self) -> impl Iterator<Item = &String> {
        self.prepared.activities.iter().flat_map(|stage| stage.config.secrets())
    }
}

impl PreparedPipeline {
    pub(super) async fn new(
        program: &Program,
        step: &Step,
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Misfit> {
        let (activities, place) = (step.pipeline.as_deref().unwrap_or_default(), step.at.child("pipeline"));
        let (mut stages, mut descriptions, mut unmet_needs) =
            (Vec::<PreparedActivity>::new(), Vec::new(), Vec::new());
        for (index, activity) in activities.iter().enumerate() {
            let at = place.child(index);
            let unloaded = || (at.clone(), Failure::of(Code::DisabledStep, "this step is disabled"));
            let component = program.components.get(&activity.component).ok_or_else(unloaded)?.clone();
            let name = activity.name.as_ref().unwrap_or(&component.description().name).clone();
            if name == sluicegate_workflow::RUN_INPUT
                || stages.iter().any(|stage| stage.settings.name == name)
            {
                let failure =
                    Failure::of(Code::DuplicateName, format!("the name `{name}` is taken in this pipeline"));
                return Err((at.child("name"), failure.hint("give this activity a `name` of its own")));
            }
            let in_with =
                |inner: &str, failure: Failure| (at.child("with").join(inner), failure.in_activity(&name));
            let config = Config::new(activity, &component, variables)
                .map_err(|(inner, failure)| in_with(inner.as_str(), failure))?;
            let description = config
                .describe(&program.runtime, &component)
                .await
                .map_err(|failure| in_with("", failure))?;

            let permitted = program.runtime.permit(&activity.allow, &program.workflow.source().folder);
            permitted.map_err(|failure| (at.child("allow"), failure.in_activity(&name)))?;
            let mut settings =
                ActivitySettings::of(&name, activity, program.workflow.source().folder.clone());
            let unmet = unmet_need(activity, &description).filter(|_| !config.pending);
            settings.hints = advice(activity, &component, unmet.as_ref());
            unmet_needs.extend(
                unmet.map(|failure| program.workflow.locate(&at.child("allow"), failure.in_activity(&name))),
            );
            descriptions.push(description);
            stages.push(PreparedActivity { component, config, settings: Arc::new(settings) });
        }

        let members: Vec<DeclaredActivity<'_>> = (0..activities.len())
            .map(|index| DeclaredActivity {
                name: &stages[index].settings.name,
                activity: &activities[index],
                description: &descriptions[index],
                at: place.child(index),
            })
            .collect();
        let wiring = wire(step, &members, variables)?;
        let demands = || stages.iter().map(|stage| stage.component.demand());
        let demand = Demand {
            instances: demands().map(|demand| demand.instances).sum(),
            memory: demands().map(|demand| demand.memory).sum::<usize>()
                + wiring.layout.pipes.len() * limits::PIPE,
        };
        program.runtime.account().budget.check(demand).map_err(|failure| (place, failure))?;
        Ok(Self {
            runtime: program.runtime.clone(),
            activities: stages,
            wiring,
            demand,
            timeout: Span::limit(step.timeout),
            unmet_needs,
        })
    }
}

/// What an activity asks for and is not given.
pub(crate) fn unmet_need(activity: &Activity, description: &Description) -> Option<Failure> {
    let grants = Some(activity.allow.lacking(&description.needs.grants)).filter(|grants| !grants.is_empty());
    let memory =
        description.needs.memory.filter(|needed| *needed > activity.memory.unwrap_or(limits::MEMORY));
    let keys: Vec<String> = grants
        .map(|grants| format!("`{grants}`"))
        .into_iter()
        .chain(memory.map(|size| format!("`memory: {size}`")))
        .collect();
    (!keys.is_empty()).then(|| Failure::of(Code::UnmetNeed, format!("it needs {}", keys.join(" and "))))
}

/// What to tell the user when the activity fails. A guest's own C library refuses a path that is
/// in no granted folder, so the host never sees that denial and can only list what was granted.
pub(crate) fn advice(activity: &Activity, component: &Component, unmet: Option<&Failure>) -> Vec<String> {
    let imports = |prefix: &str| component.imports().iter().any(|name| name.starts_with(prefix));
    match unmet {
        Some(unmet) => vec![unmet.message.clone()],
        // Ours say by themselves when a path is not granted.
        None if component.digest().is_standard() => Vec::new(),
        None if !imports("wasi:filesystem/") && !imports("wasi:sockets/") => Vec::new(),
        None if activity.allow.is_empty() => vec!["it was granted no folders, origins or secrets".to_owned()],
        None => vec![format!("it was granted only `{}`", activity.allow)],
    }
}
