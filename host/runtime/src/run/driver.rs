//! Driving a run from its admission to its report.
//!
//! A run is checked against its tenant's policy, looks up its secrets, and waits for admission. Until
//! then nothing has happened, and its timeout has not started.
//!
//! Each activity then becomes a task on the executor. The run's own future, which the caller polls,
//! drives the host's ends of the pipes: it feeds the input, writes the output, and gathers the outputs
//! that nothing reads. It also watches for a stop and for the timeout. Either one merely terminates the
//! pipes, so a run always ends in the same way, when all its activities have.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use futures_util::future::{Fuse, OptionFuture, join, join_all, poll_immediate};
use sluicegate_workflow::{Code, Failure, Span};
use tracing::Instrument;

use super::active::RunningPipeline;
use super::{Control, Run, activity, collect, streams};
use crate::Report;
use crate::budget::Admission;
use crate::executor::Started;
use crate::pipes::{NodeId, PipeSet};
use crate::prepare::PreparedPipeline;
use crate::report::new_run_id;
use crate::sandbox::{Attempt, RunState};
use crate::secrets::Vault;

/// Terminates the activities of a run that is dropped before it ends.
struct TerminateOnDrop<'a> {
    pipe_set: &'a PipeSet,
}

impl Drop for TerminateOnDrop<'_> {
    fn drop(&mut self) {
        self.pipe_set.terminate("stop", None);
    }
}

impl Run<'_> {
    pub(super) async fn drive(mut self) -> Report {
        let id = self.id.take().unwrap_or_else(new_run_id);
        let span = match self.attempt {
            // An attempt is part of a run that has a span already.
            Some(_) => tracing::Span::none(),
            None => tracing::info_span!("run", id),
        };
        let run = async {
            let pipeline = match &self.pipeline.template {
                // What is seldom needed is boxed, since a large future takes a tiny run long to move.
                Some(template) => Box::pin(template.prepare(&id)).await?,
                None => self.pipeline.prepared.clone(),
            };
            let run_state = self.run_state(&pipeline, &id)?;
            Ok(self.admit_and_run(&pipeline, run_state, &id).await)
        };
        let outcome = run.instrument(span).await;
        outcome.unwrap_or_else(|failure| Report::refused(id, failure))
    }

    /// Makes the checks that cannot be made when the pipeline is loaded, and gathers what the
    /// activities share.
    fn run_state(&mut self, pipeline: &PreparedPipeline, id: &str) -> Result<Arc<RunState>, Failure> {
        let runtime = &pipeline.runtime;
        let account = runtime.account();
        // The policy may have changed since the pipeline was loaded.
        if let Some(policy) = &account.policy {
            account.budget.check(pipeline.demand)?;
            for activity in &pipeline.activities {
                let settings = &activity.settings;
                let permitted = policy.permit(&settings.grants, &settings.folder);
                permitted.map_err(|failure| failure.in_activity(&settings.name))?;
            }
        }

        let secrets = self.secrets.as_ref().unwrap_or(runtime.secrets());
        let granted = pipeline.activities.iter().flat_map(|activity| &activity.settings.grants.secrets);
        let vault = Vault::open(secrets.as_ref(), granted);
        for activity in &pipeline.activities {
            for name in activity.config.secret_names() {
                vault.require(name).map_err(|failure| failure.in_activity(&activity.settings.name))?;
            }
        }

        let logger = self.logger.take().unwrap_or_else(|| runtime.logger().clone());
        let may_be_repeated = self.attempt.is_some();
        let attempt = self.attempt.take().unwrap_or_else(|| Attempt::first(id.to_owned()));
        let stash = self.stash.take();
        Ok(Arc::new(RunState { may_be_repeated, stash, ..RunState::new(attempt, vault, logger, account) }))
    }

    async fn admit_and_run(self, pipeline: &Arc<PreparedPipeline>, run: Arc<RunState>, id: &str) -> Report {
        let wiring = &pipeline.wiring;
        let timeout = match &run.account.policy {
            Some(policy) => policy.cap_timeout(pipeline.timeout),
            None => pipeline.timeout,
        };
        let mut stopped = pin!(Control::stopped(self.control.as_ref()));
        let admission = tokio::select! {
            biased;
            _ = &mut stopped => return Report::stopped(id.to_owned()),
            admission = run.account.budget.admit(pipeline.demand) => Arc::new(admission),
        };

        let active = Arc::new(RunningPipeline::new(id, pipeline, &run));
        if let Some(control) = &self.control {
            control.attach(&active);
        }
        let pipe_set = &active.pipe_set;
        let terminate_on_drop = TerminateOnDrop { pipe_set };
        if self.is_output_closed
            && let Some(pipe) = wiring.output
        {
            pipe_set.close(pipe);
        }

        // Sources go first, so that in a tiny run each activity finds its whole input waiting.
        for literal in &wiring.literals {
            // An error here has terminated the run.
            let _ = streams::write_literal(pipe_set, literal);
        }
        let input = self.input.unwrap_or_else(|| Box::pin(tokio::io::empty()));
        let mut feed_input = pin!(match wiring.input {
            Some(output) => streams::feed_input(pipe_set, output, input).fuse(),
            None => Fuse::terminated(),
        });
        poll_immediate(&mut feed_input).await;
        let activities =
            join_all(wiring.order.iter().map(|&node| start_activity(pipeline, &active, node, &admission)));
        drop(admission);

        // The run's output goes to the caller's stream if there is one, and otherwise into the report.
        let reported_output = wiring.output.filter(|_| self.output.is_none());
        let report_bytes = AtomicUsize::new(0);
        let collectors = join_all(
            reported_output
                .into_iter()
                .chain(wiring.unread.iter().copied())
                .map(|pipe| collect::collect(pipe_set, pipe, &run.vault, &report_bytes)),
        );
        let write_output = OptionFuture::from(match (wiring.output, self.output) {
            (Some(pipe), Some(output)) if !self.is_output_closed => {
                Some(streams::write_output(pipe_set, pipe, output))
            }
            _ => None,
        });

        // The run does not wait for its input to end, so that is driven here, where nothing ever ends.
        let background = async {
            tokio::select! {
                cause = stopped => pipe_set.terminate(cause, None),
                failure = time_out(timeout, active.began) => pipe_set.terminate("timeout", Some(failure)),
                () = feed_input.then(|()| pending()) => {}
            }
            pending().await
        };
        let outputs = tokio::select! {
            biased;
            (_activities, (outputs, _written)) = join(activities, join(collectors, write_output)) => outputs,
            never = background => never,
        };
        // Everything has ended by itself, so there is nothing to terminate.
        std::mem::forget(terminate_on_drop);

        let report = Report { outputs: outputs.into_iter().collect(), ..active.report() };
        run.account.meter.count(&report);
        report
    }
}

fn start_activity(
    pipeline: &Arc<PreparedPipeline>,
    active: &Arc<RunningPipeline>,
    node: NodeId,
    admission: &Arc<Admission>,
) -> Started<()> {
    let span = tracing::info_span!("activity", name = pipeline.activities[node].settings.name);
    let work = activity::run(pipeline.clone(), active.clone(), node, admission.clone());
    pipeline.runtime.executor().start(work.instrument(span))
}

/// Waits until the timeout has passed, which without one is never.
async fn time_out(timeout: Option<Duration>, began: Instant) -> Failure {
    let Some(timeout) = timeout else { return pending().await };
    tokio::time::sleep_until((began + timeout).into()).await;
    Failure::of(Code::Timeout, format!("the pipeline did not finish within its timeout of {}", Span(timeout)))
}
