//! A run that has been admitted, and its report at any moment.

use std::sync::Arc;
use std::time::Instant;

use crate::Report;
use crate::pipes::PipeSet;
use crate::prepare::PreparedPipeline;
use crate::sandbox::{ActivityState, RunState};

pub(super) struct RunningPipeline {
    id: String,
    pub(super) began: Instant,
    pub(super) pipe_set: Arc<PipeSet>,
    /// In the order of the file. There is always at least one.
    pub(super) activities: Vec<Arc<ActivityState>>,
}

impl RunningPipeline {
    pub(super) fn new(id: &str, pipeline: &PreparedPipeline, run: &Arc<RunState>) -> Self {
        let memory = run.account.budget.memory.reservation();
        let pipe_set = Arc::new(PipeSet::new(pipeline.wiring.layout.clone(), memory));
        let activities = pipeline
            .activities
            .iter()
            .map(|activity| ActivityState::new(activity.settings.clone(), run.clone()))
            .collect();
        Self { id: id.to_owned(), began: Instant::now(), pipe_set, activities }
    }

    /// The report as it would be if the run ended now, without outputs.
    pub(super) fn report(&self) -> Report {
        let vault = &self.activities[0].run.vault;
        let outcome = self.pipe_set.outcome();
        let mut report = Report::new(self.id.clone());
        for (mut activity_report, activity) in outcome.activities.into_iter().zip(&self.activities) {
            activity.add_figures(&mut activity_report);
            activity_report.error = activity_report.error.map(|error| vault.clean(error));
            report.activities.insert(activity.settings.name.clone(), activity_report);
        }
        report.status = outcome.status;
        report.error = outcome.error.map(|error| vault.clean(error));
        report.elapsed_ms = self.began.elapsed().as_micros() as f64 / 1000.0;
        report
    }
}
