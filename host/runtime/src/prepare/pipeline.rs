//! A pipeline that has passed every check, and can be run any number of times.

use std::sync::Arc;

use serde_json::Value;
use sluicegate_workflow::Failure;

use super::PreparedPipeline;
use super::program::Template;
use crate::{Report, Run};

/// A pipeline that is loaded and checked. Run it as often as you like, from any number of tasks:
/// each run gets fresh sandboxes. Cloning it is cheap.
#[derive(Clone)]
pub struct Pipeline {
    pub(crate) prepared: Arc<PreparedPipeline>,
    /// What to prepare it from again for each run, where it uses `${run.id}` or `${run.date}`.
    pub(crate) template: Option<Arc<Template>>,
}

impl Pipeline {
    /// Begins to set up a run, which starts when it is awaited.
    pub fn run(&self) -> Run<'_> {
        Run::new(self)
    }

    /// Runs it on input that is in memory, and returns its output. Each record of the output is
    /// followed by a line feed.
    pub async fn call(&self, input: impl AsRef<[u8]>) -> Result<Vec<u8>, Failure> {
        let mut output = Vec::new();
        let report = self.run().input(input.as_ref()).output(&mut output).await;
        report.into_result().map(|_| output)
    }

    /// Whether an activity reads the run's input. If none does, you need not open or keep the input.
    pub fn reads_input(&self) -> bool {
        self.prepared.wiring.input.is_some()
    }

    /// The run's output in `report`, as one value: null for no block, the block itself for one, and a
    /// list for more. Bytes are read as text, without their last line ending.
    ///
    /// A host of plans uses this for a step that sets a variable.
    pub fn output_value(&self, report: &Report) -> Value {
        let wiring = &self.prepared.wiring;
        let Some(pipe) = wiring.output else { return Value::Null };
        match report.outputs.get(&wiring.layout.output_name(pipe)) {
            Some(blocks) => blocks.to_variable(wiring.layout.pipes[pipe].content),
            None => Value::Null,
        }
    }

    /// Each pipe between two activities: the writer, its port, the reader and its port. With
    /// [`activities`](Self::activities), that is enough to draw the pipeline.
    pub fn pipes(&self) -> impl Iterator<Item = [&str; 4]> {
        let layout = &self.prepared.wiring.layout;
        layout.pipes.iter().filter_map(|pipe| {
            let output = &layout.outputs[pipe.output];
            if !layout.is_activity(output.node) || !layout.is_activity(pipe.reader) {
                return None;
            }
            let writer = layout.nodes[output.node].name.as_str();
            let reader = layout.nodes[pipe.reader].name.as_str();
            Some([writer, &output.port, reader, &pipe.port])
        })
    }

    /// The names of its activities, in the order of the file.
    pub fn activities(&self) -> impl Iterator<Item = &str> {
        self.prepared.activities.iter().map(|activity| activity.settings.name.as_str())
    }

    /// Whether every variable that it uses was known when it was prepared.
    ///
    /// A host of plans checks all steps before the first runs. It has to prepare again, once the
    /// variables are set, each one that is not complete.
    pub fn is_complete(&self) -> bool {
        !self.prepared.wiring.has_unknown_variable
            && !self.prepared.activities.iter().any(|activity| activity.config.has_unknown_variable)
    }

    /// Where an activity says that it needs more than it is granted. It may still succeed.
    pub fn unmet_needs(&self) -> &[Failure] {
        &self.prepared.unmet_needs
    }

    /// The secrets that stand in its configurations, and so must have values. A host of plans checks
    /// these for all steps before the first runs.
    pub fn required_secrets(&self) -> impl Iterator<Item = &String> {
        self.prepared.activities.iter().flat_map(|activity| activity.config.secret_names())
    }
}
