//! Running a call, which leaves a record only if it fails.

use std::collections::VecDeque;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use sluicegate_engine::StoredLine;
use sluicegate_runtime::advanced::{Data, Program};
use sluicegate_runtime::{Control, LogLine, Pipeline, Report, RunStatus};
use sluicegate_store::runs::Runs;
use tokio::io::AsyncWrite;
use tokio::sync::OwnedSemaphorePermit;

use super::Tenant;

/// How many of a call's last log lines are kept, in case it fails.
const KEPT_LOG_LINES: usize = 100;

type RecentLines = VecDeque<(Timestamp, LogLine)>;

pub(crate) struct Call {
    pub(crate) tenant: Arc<Tenant>,
    pub(crate) program: Program,
    pub(crate) id: String,
    pub(crate) control: Control,
    /// Its share of the tenant's runs under way, which it holds until the run has ended.
    pub(crate) _slot: OwnedSemaphorePermit,
}

impl Call {
    pub(crate) async fn run(
        self,
        pipeline: Pipeline,
        input: Data<'static>,
        output: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Report {
        let recent_lines = Arc::new(Mutex::new(RecentLines::new()));
        let lines = recent_lines.clone();
        let keep_line = move |line: LogLine| {
            let mut lines = lines.lock();
            if lines.len() == KEPT_LOG_LINES {
                lines.pop_front();
            }
            lines.push_back((Timestamp::now(), line));
        };
        let mut run = pipeline
            .run()
            .id(self.id)
            .input(input)
            .output(output)
            .control(&self.control)
            .on_log(keep_line)
            .into_future();
        let report = tokio::select! {
            biased;
            report = &mut run => report,
            () = self.tenant.abandoned.cancelled() => {
                self.control.stop();
                run.await
            }
        };
        if report.status == RunStatus::Failed {
            let lines = std::mem::take(&mut *recent_lines.lock());
            // The box keeps this future out of the future of every call that succeeds.
            Box::pin(self.tenant.record_failed_call(&self.program, &report, lines)).await;
        }
        report
    }
}

impl Tenant {
    /// Records the call, unless the tenant has no storage left for it.
    async fn record_failed_call(&self, program: &Program, report: &Report, lines: RecentLines) {
        let workflow = program.workflow();
        let name = workflow.source().name.as_deref().unwrap_or_default();
        let step = &workflow.root().name;
        let logs: Vec<StoredLine> = lines
            .into_iter()
            .map(|(time, line)| StoredLine { time, step: step.clone(), attempt: 1, line })
            .collect();
        let bytes = serde_json::to_vec(&(report, &logs)).map_or(0, |json| json.len() as u64);
        if self.runtime().meter().store(bytes).is_err() {
            return;
        }
        if let Err(failure) =
            Runs::of(self.store()).record_failed_call(name, step, report.clone(), logs).await
        {
            tracing::error!(tenant = self.name, "cannot record a failed call: {failure}");
        }
    }
}
