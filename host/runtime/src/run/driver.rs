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

use super::control::Live;
use super::{Control, Run, activity, collect, streams};
use crate::advanced::{Vault, new_run_id};
use crate::pipes::{Hub, Outlet};
use crate::prepare::Prepared;
use crate::sandbox::{Allowance, Scope, Setting};
use crate::{Report, limits};

/// Terminates the activities of a run that is dropped before it ends.
struct Abandon<'a>(&'a Hub);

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
            let setting = self.setting(&prepared, &id)?;
            Ok(self.admit_and_run(&prepared, setting, &id).await)
        };
        let outcome = run.instrument(span).await;
        outcome.unwrap_or_else(|failure| Report::refused(id, failure))
    }

    fn setting(&mut self, prepared: &Prepared, id: &str) -> Result<Arc<Setting>, Failure> {
        let (shared, terms) = (&prepared.runtime.0, prepared.runtime.terms());
        // The policy may have changed since the pipeline was loaded.
        if let Some(policy) = &terms.policy {
            terms.budget.check(prepared.demand)?;
            for Allowance { name, grants, folder, .. } in
                prepared.stages.iter().map(|stage| &*stage.allowance)
            {
                policy.permit(grants, folder).map_err(|failure| failure.in_activity(name))?;
            }
        }
        let granted = prepared.stages.iter().flat_map(|stage| &stage.allowance.grants.secrets);
        let vault = Vault::open(self.secrets.as_deref().unwrap_or(&*shared.secrets), granted);
        for stage in &prepared.stages {
            let required = stage.config.secrets().try_for_each(|name| vault.require(name).map(drop));
            required.map_err(|failure| failure.in_activity(&stage.allowance.name))?;
        }
        let logger = self.logger.take().unwrap_or_else(|| shared.logger.clone());
        let (is_recorded, key) = (self.key.is_some(), self.key.take().unwrap_or_else(|| id.to_owned()));
        Ok(Arc::new(Setting {
            is_recorded,
            stash: self.stash.take(),
            ..Setting::new(key, self.attempt, vault, logger, terms)
        }))
    }

    async fn admit_and_run(self, prepared: &Arc<Prepared>, setting: Arc<Setting>, id: &str) -> Report {
        let (shared, wiring, terms) = (&prepared.runtime.0, &prepared.wiring, &setting.terms);
        let timeout = terms.policy.as_ref().map_or(prepared.timeout, |policy| policy.cap(prepared.timeout));
        let mut stopped = pin!(Control::stopped(self.control.as_ref()));
        let admission = tokio::select! {
            biased;
            _ = &mut stopped => return Report::stopped(id.to_owned()),
            admission = terms.budget.admit(prepared.demand) => Arc::new(admission),
        };

        let layout = &wiring.layout;
        let hub = &Arc::new(Hub::new(layout.clone(), terms.budget.memory.charge()));
        let scopes = prepared
            .stages
            .iter()
            .map(|stage| Scope::new(stage.allowance.clone(), setting.clone()))
            .collect();
        let live = Arc::new(Live { id: id.to_owned(), began: Instant::now(), hub: hub.clone(), scopes });
        self.control.iter().for_each(|control| control.watch(&live));
        let abandon = Abandon(hub);

        wiring.output.iter().filter(|_| self.is_output_closed).for_each(|pipe| hub.close(*pipe));
        for (output, batches) in &wiring.literals {
            let mut outlet = Outlet::new(hub, *output);
            // An error here has terminated the run.
            let _ =
                batches.iter().try_for_each(|batch| outlet.push(batch.view())).and_then(|()| outlet.finish());
        }
        let input = self.input.unwrap_or_else(|| Box::pin(tokio::io::empty()));
        let mut pump = pin!(
            wiring.input.map_or_else(Fuse::terminated, |output| streams::pump(hub, output, input).fuse())
        );
        // Sources go first, so that in a tiny run each activity finds its whole input waiting.
        poll_immediate(&mut pump).await;
        let activities = join_all(wiring.order.iter().map(|&node| {
            let span = tracing::info_span!("activity", name = prepared.stages[node].allowance.name);
            shared.executor.start(
                activity::run(prepared.clone(), live.clone(), node, admission.clone()).instrument(span),
            )
        }));
        drop(admission);

        let (streamed, used) = (wiring.output.zip(self.output), AtomicUsize::new(0));
        let gathered = wiring.output.iter().filter(|_| streamed.is_none()).chain(&wiring.unread);
        let collectors = join_all(gathered.map(|pipe| collect::collect(hub, *pipe, &setting.vault, &used)));
        let drain = OptionFuture::from(streamed.filter(|_| !self.is_output_closed).map(|(pipe, output)| async move {
            tokio::select! {
                biased;
                () = streams::drain(hub, pipe, output) => {}
                // A reader that has stopped reading must not keep a terminated run from ending.
                () = async { hub.terminated(layout.pipes[pipe].reader).await; tokio::time::sleep(limits::GRACE).await } => {}
            }
        }));
        let outside = async {
            let (cause, failure) = tokio::select! {
                cause = stopped => (cause, None),
                failure = expiry(timeout, live.began) => ("timeout", Some(failure)),
                never = pump.then(|()| pending()) => never,
            };
            hub.terminate(cause, failure);
            pending().await
        };
        let (_, (outputs, _)) = tokio::select! {
            biased;
            ended = join(activities, join(collectors, drain)) => ended,
            never = outside => never,
        };
        std::mem::forget(abandon);
        let report = Report { outputs: outputs.into_iter().collect(), ..live.report() };
        terms.meter.count(&report);
        report
    }
}

async fn expiry(timeout: Option<Duration>, began: Instant) -> Failure {
    let Some(timeout) = timeout else { return pending().await };
    tokio::time::sleep_until((began + timeout).into()).await;
    Failure::of(Code::Timeout, format!("the pipeline did not finish within its timeout of {}", Span(timeout)))
}
