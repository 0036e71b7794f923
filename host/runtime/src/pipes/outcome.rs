//! The part of a run's report that the pipes know.

use sluicegate_workflow::Failure;

use super::state::{State, Termination};
use super::{Layout, NodeId, PipeId};
use crate::{ActivityReport, ActivityStatus, PipeReport, RunStatus};

pub(crate) struct Outcome {
    /// In the order of the file. They lack the figures for time and memory.
    pub(crate) activities: Vec<ActivityReport>,
    /// It is `Done` for as long as nothing has terminated the run.
    pub(crate) status: RunStatus,
    /// The root cause, whose secrets have still to be hidden.
    pub(crate) error: Option<Failure>,
}

impl Outcome {
    pub(super) fn of(layout: &Layout, state: &State) -> Self {
        let activities = (0..layout.activity_count).map(|node| activity_report(layout, state, node));
        let (status, error) = match &state.termination {
            None => (RunStatus::Done, None),
            Some(Termination { failure: None, .. }) => (RunStatus::Stopped, None),
            Some(Termination { failure, .. }) => (RunStatus::Failed, failure.clone()),
        };
        Self { activities: activities.collect(), status, error }
    }
}

fn activity_report(layout: &Layout, state: &State, node: NodeId) -> ActivityReport {
    let mut report = state.nodes[node].report.clone();
    report.pipes = layout.nodes[node].inputs.iter().map(|pipe| pipe_report(layout, state, *pipe)).collect();
    report.blocks_in = report.pipes.iter().map(|pipe| pipe.blocks).sum();
    report.bytes_in = report.pipes.iter().map(|pipe| pipe.bytes).sum();
    if report.status == ActivityStatus::Terminated {
        report.caused_by = state.termination.as_ref().map(|termination| termination.cause.clone());
    }
    report
}

fn pipe_report(layout: &Layout, state: &State, pipe: PipeId) -> PipeReport {
    let writer = layout.writer(pipe);
    PipeReport {
        from: layout.is_activity(writer).then(|| layout.nodes[writer].name.clone()),
        port: layout.pipes[pipe].port.clone(),
        blocks: state.pipes[pipe].blocks_read,
        bytes: state.pipes[pipe].bytes_read,
    }
}
