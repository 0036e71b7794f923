//! Checking one pipeline of a workflow, and keeping all that its runs share.

use std::sync::Arc;
use std::time::Duration;

use sluicegate_workflow::{Activity, Code, Failure, Mistake, Pointer, RUN_INPUT, Span, Step};

use super::links::DeclaredActivity;
use super::wiring::Wiring;
use super::{Config, Program, VariableLookup, failure_hints, unmet_need};
use crate::budget::Demand;
use crate::sandbox::ActivitySettings;
use crate::{Component, Description, Runtime, limits};

pub(crate) struct PreparedPipeline {
    pub(crate) runtime: Runtime,
    /// In the order of the file, so that an activity's index is its node in the layout.
    pub(crate) activities: Vec<PreparedActivity>,
    pub(crate) wiring: Wiring,
    pub(crate) demand: Demand,
    pub(crate) timeout: Option<Duration>,
    pub(super) unmet_needs: Vec<Failure>,
}

pub(crate) struct PreparedActivity {
    pub(crate) component: Component,
    pub(crate) config: Config,
    pub(crate) settings: Arc<ActivitySettings>,
    /// What it says of itself, given this configuration.
    description: Arc<Description>,
    unmet_need: Option<Failure>,
}

impl PreparedPipeline {
    pub(super) async fn new(
        program: &Program,
        step: &Step,
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Mistake> {
        let written = step.pipeline.as_deref().unwrap_or_default();
        let pipeline_at = step.at.child("pipeline");
        let mut activities = Vec::new();
        for (index, activity) in written.iter().enumerate() {
            let at = pipeline_at.child(index);
            activities.push(PreparedActivity::new(program, activity, &at, &activities, variables).await?);
        }

        let declared: Vec<DeclaredActivity<'_>> = activities
            .iter()
            .enumerate()
            .map(|(index, prepared)| DeclaredActivity {
                name: &prepared.settings.name,
                written: &written[index],
                description: &prepared.description,
                at: pipeline_at.child(index),
            })
            .collect();
        let wiring = Wiring::new(step, &declared, variables)?;

        let mut demand = Demand { instances: 0, memory: wiring.layout.pipes.len() * limits::PIPE };
        for activity in &activities {
            let own = activity.component.demand();
            demand.instances += own.instances;
            demand.memory += own.memory;
        }
        program
            .runtime
            .account()
            .budget
            .check(demand)
            .map_err(|failure| Mistake::new(pipeline_at, failure))?;

        Ok(Self {
            runtime: program.runtime.clone(),
            unmet_needs: activities.iter().filter_map(|activity| activity.unmet_need.clone()).collect(),
            activities,
            wiring,
            demand,
            timeout: Span::limit(step.timeout),
        })
    }
}

impl PreparedActivity {
    /// Checks the activity that is at `at` in the file, and comes after the `earlier` ones.
    async fn new(
        program: &Program,
        activity: &Activity,
        at: &Pointer,
        earlier: &[Self],
        variables: &VariableLookup<'_>,
    ) -> Result<Self, Mistake> {
        // The components of a disabled step are never loaded.
        let Some(component) = program.components.get(&activity.component) else {
            return Err(Mistake::new(at.clone(), Failure::of(Code::DisabledStep, "this step is disabled")));
        };
        let name = activity.name.as_ref().unwrap_or(&component.description().name);
        if name == RUN_INPUT || earlier.iter().any(|other| other.settings.name == *name) {
            let failure =
                Failure::of(Code::DuplicateName, format!("the name `{name}` is taken in this pipeline"));
            return Err(Mistake::new(
                at.child("name"),
                failure.hint("give this activity a `name` of its own"),
            ));
        }

        let config = Config::new(activity, component, variables).map_err(|inner| {
            Mistake::new(inner.at, inner.failure.in_activity(name)).within(&at.child("with"))
        })?;
        let description = config
            .describe(&program.runtime, component)
            .await
            .map_err(|failure| Mistake::new(at.child("with"), failure.in_activity(name)))?;

        let folder = &program.workflow.source().folder;
        let permitted = program.runtime.permit(&activity.allow, folder);
        permitted.map_err(|failure| Mistake::new(at.child("allow"), failure.in_activity(name)))?;
        // What it needs may depend on a variable that is not known yet.
        let unmet = if config.has_unknown_variable { None } else { unmet_need(activity, &description) };
        let mut settings = ActivitySettings::of(name, activity, folder.clone());
        settings.hints = failure_hints(activity, component, unmet.as_ref());

        Ok(Self {
            component: component.clone(),
            config,
            settings: Arc::new(settings),
            description,
            unmet_need: unmet
                .map(|failure| program.workflow.locate(&at.child("allow"), failure.in_activity(name))),
        })
    }
}
