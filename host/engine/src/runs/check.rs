//! Checking a plan before any of it runs.

use std::collections::HashSet;

use indexmap::IndexMap;
use sluicegate_runtime::advanced::{Program, Vault};
use sluicegate_runtime::{Failure, Pipeline, Runtime, Variables};

/// A plan whose steps have been checked against their components.
pub(super) struct CheckedPlan {
    pub(super) program: Program,
    /// By the name of each step.
    pub(super) pipelines: IndexMap<String, Pipeline>,
    pub(super) warnings: Vec<Failure>,
}

impl CheckedPlan {
    /// Checks every step, and that the secrets have values which those need that are not `finished`.
    pub(super) async fn new(
        runtime: &Runtime,
        program: Program,
        variables: &Variables,
        finished: &HashSet<&str>,
    ) -> Result<Self, Failure> {
        program.workflow().check_variables(variables, false)?;
        let pipelines = program.steps(variables).await?;
        let mut warnings = Vec::new();
        for path in program.workflow().enabled_paths() {
            let Some(step) = path.last().filter(|step| !finished.contains(step.name.as_str())) else {
                continue;
            };
            let Some(pipeline) = pipelines.get(&step.name) else { continue };
            let in_step = |mut failure: Failure| {
                failure.step = Some(step.name.clone());
                failure
            };
            warnings.extend(pipeline.unmet_needs().iter().cloned().map(in_step));
            if let Err(missing) = check_secrets(runtime, pipeline) {
                let may_never_run = path.iter().any(|step| step.case.is_some());
                if !may_never_run {
                    return Err(in_step(missing));
                }
                warnings.push(in_step(missing));
            }
        }
        Ok(Self { program, pipelines, warnings })
    }

    pub(super) fn reads_input(&self) -> bool {
        self.pipelines.values().any(Pipeline::reads_input)
    }
}

/// Fails unless each secret that the pipeline needs has a value.
pub(crate) fn check_secrets(runtime: &Runtime, pipeline: &Pipeline) -> Result<(), Failure> {
    let vault = Vault::open(&**runtime.secrets(), pipeline.required_secrets());
    for secret in pipeline.required_secrets() {
        vault.require(secret)?;
    }
    Ok(())
}
