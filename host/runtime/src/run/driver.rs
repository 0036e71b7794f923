//! Driving a run from its admission to its report.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::{Duration, Instant};

use futures_util::future::{OptionFuture, join, join_all, poll_immediate};
use futures_util::{FutureExt, future::Fuse};
use sluicegate_workflow::{Code, Failure, Span};
use tracing::Instrument;

use super::control::ActiveRun;
use super::{Control, Run, activity, collect, streams};
use crate::advanced::{Vault, new_run_id};
use crate::pipes::{PipeSet, PipeWriter};
use crate::prepare::PreparedPipeline;
use crate::sandbox::{ActivitySettings, ActivityState, RunState};
use crate::{Report, limits};

/// Terminates the activities of a run that is dropped before it ends.
struct Abandon<'a>(&'a PipeSet);

impl Drop for Abandon<'_> {
    fn drop(&mut self) {
        self.0.terminate("stop", None);
    }
}

impl Run<'_> {
    pub(super) async fn drive(mut self) -> Report {
        let id = self.id.take().unwrap_or_else(new_run_id);
        // An attempt is part of a run that has a span already.
        let span = if self.key.is_none() { tracing::info_span!("run", id) } else { tracing::Span::none() };
        // What is seldom needed is boxed, since a large future takes a tiny run long to move.
        let run = async {
            let prepared = match self.pipeline.template.as_deref() {
                Some((program, given)) => Box::pin(program.whole(given, Some(&id))).await?.prepared,
                None => self.pipeline.prepared.clone(),
            };
            let run_state = self.run_state(&prepared, &id)?;
            Ok(self.admit_and_run(&prepared, run_state, &id).await)
        };
        let outcome = run.instrument(span).await;
        outcome.unwrap_or_else(|failure| Report::refused(id, failure))
    }

    fn run_state(&mut self, prepared: &PreparedPipeline, id: &str) -> Result<Arc<RunState>, Failure> {
        let (shared, account) = (&prepared.runtime, prepared.runtime.account());
        // The policy may have changed since the pipeline was loaded.
        if let Some(policy) = &account.policy {
            account.budget.check(prepared.demand)?;
            for ActivitySettings { name, grants, folder, .. } in
                prepared.activities.iter().map(|stage| &*stage.settings)
            {
                policy.permit(grants, folder).map_err(|failure| failure.in_activity(name))?;
            }
        }
        let granted = prepared.activities.iter().flat_map(|stage| &stage.settings.grants.secrets);
        let vault = Vault::open(self.secrets.as_deref().unwrap_or(&**shared.secrets()), granted);
        for stage in &prepared.activities {
            let required = stage.config.secrets().try_for_each(|name| vault.require(name).map(drop));
            required.map_err(|failure| failure.in_activity(&stage.settings.name))?;
        }
        let logger = self.logger.take().unwrap_or_else(|| shared.logger().clone());
        let (may_be_repeated, key) = (self.key.is_some(), self.key.take().unwrap_or_else(|| id.to_owned()));
        Ok(Arc::new(RunState {
            may_be_repeated,
            stash: self.stash.take(),
            ..RunState::new(crate::sandbox::Attempt { key, number: self.attempt }, vault, logger, account)
        }))
    }

    async fn admit_and_run(
        self,
        prepared: &Arc<PreparedPipeline>,
        run_state: Arc<RunState>,
        id: &str,
    ) -> Report {
        let (shared, wiring, account) = (&prepared.runtime, &prepared.wiring, &run_state.account);
        let timeout =
            account.policy.as_ref().map_or(prepared.timeout, |policy| policy.cap_timeout(prepared.timeout));
        let mut stopped = pin!(Control::stopped(self.control.as_ref()));
        let admission = tokio::select! {
            biased;
            _ = &mut stopped => return Report::stopped(id.to_owned()),
            admission = account.budget.admit(prepared.demand) => Arc::new(admission),
        };

        let layout = &wiring.layout;
        let pipe_set = &Arc::new(PipeSet::new(layout.clone(), account.budget.memory.reservation()));
        let activities = prepared
            .activities
            .iter()
            .map(|stage| ActivityState::new(stage.settings.clone(), run_state.clone()))
            .collect();
        let active = Arc::new(ActiveRun {
            id: id.to_owned(),
            began: Instant::now(),
            pipe_set: pipe_set.clone(),
            activities,
        });
        self.control.iter().for_each(|control| control.watch(&active));
        let abandon = Abandon(pipe_set);

        wiring.output.iter().filter(|_| self.is_output_closed).for_each(|pipe| pipe_set.close(*pipe));
        for (output, batches) in &wiring.literals {
            let mut writer = PipeWriter::new(pipe_set, *output);
            // An error here has terminated the run.
            let _ =
                batches.iter().try_for_each(|batch| writer.push(batch.view())).and_then(|()| writer.finish());
        }
        let input = self.input.unwrap_or_else(|| Box::pin(tokio::io::empty()));
        let mut pump = pin!(
            wiring
                .input
                .map_or_else(Fuse::terminated, |output| streams::pump(pipe_set, output, input).fuse())
        );
        // Sources go first, so that in a tiny run each activity finds its whole input waiting.
        poll_immediate(&mut pump).await;
        let activities = join_all(wiring.order.iter().map(|&node| {
            let span = tracing::info_span!("activity", name = prepared.activities[node].settings.name);
            shared.executor().start(
                activity::run(prepared.clone(), active.clone(), node, admission.clone()).instrument(span),
            )
        }));
        drop(admission);

        let (streamed, used) = (wiring.output.zip(self.output), AtomicUsize::new(0));
        let gathered = wiring.output.iter().filter(|_| streamed.is_none()).chain(&wiring.unread);
        let collectors =
            join_all(gathered.map(|pipe| collect::collect(pipe_set, *pipe, &run_state.vault, &used)));
        let drain = OptionFuture::from(streamed.filter(|_| !self.is_output_closed).map(|(pipe, output)| async move {
            tokio::select! {
                biased;
                () = streams::drain(pipe_set, pipe, output) => {}
                // A reader that has stopped reading must not keep a terminated run from ending.
                () = async { pipe_set.terminated(layout.pipes[pipe].reader).await; tokio::time::sleep(limits::GRACE).await } => {}
            }
        }));
        let outside = async {
            let (cause, failure) = tokio::select! {
                cause = stopped => (cause, None),
                failure = expiry(timeout, active.began) => ("timeout", Some(failure)),
                never = pump.then(|()| pending()) => never,
            };
            pipe_set.terminate(cause, failure);
            pending().await
        };
        let (_, (outputs, _)) = tokio::select! {
            biased;
            ended = join(activities, join(collectors, drain)) => ended,
            never = outside => never,
        };
        std::mem::forget(abandon);
        let report = Report { outputs: outputs.into_iter().collect(), ..active.report() };
        account.meter.count(&report);
        report
    }
}

async fn expiry(timeout: Option<Duration>, began: Instant) -> Failure {
    let Some(timeout) = timeout else { return pending().await };
    tokio::time::sleep_until((began + timeout).into()).await;
    Failure::of(Code::Timeout, format!("the pipeline did not finish within its timeout of {}", Span(timeout)))
}
