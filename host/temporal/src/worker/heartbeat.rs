//! The heartbeats of a running pipeline.
//!
//! They do three things. They show Temporal that the worker is alive. They carry the pipeline's report
//! so far, for whoever follows the run. And Temporal's answer to one is the only way in which a worker
//! learns that an activity has been cancelled.

use std::pin::pin;
use std::time::Duration;

use sluicegate_runtime::{Control, Report};
use temporalio_sdk::activities::ActivityContext;

use crate::messages::Heartbeat;

/// How often the SDK sends a heartbeat, and so how long it can take for a cancellation to arrive.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(400);
const MAX_REPORT_BYTES: usize = 32 << 10;

/// Waits for `work`, and stops it through `control` if Temporal cancels the activity.
pub(super) async fn with_heartbeats<T>(
    ctx: &ActivityContext,
    step: &str,
    control: &Control,
    work: impl Future<Output = T>,
) -> T {
    let mut work = pin!(work);
    loop {
        tokio::select! {
            biased;
            result = &mut work => return result,
            () = ctx.cancelled(), if !control.is_stopping() => control.stop(),
            // At twice the SDK's rate, it always has a heartbeat to send.
            () = tokio::time::sleep(HEARTBEAT_INTERVAL / 2) => {
                let heartbeat = Heartbeat { step: step.to_owned(), report: control.report().filter(fits) };
                // This fails only for a value that cannot be serialised, and a report is plain data.
                let _ = ctx.record_heartbeat(heartbeat).await;
            }
        }
    }
}

fn fits(report: &Report) -> bool {
    serde_json::to_vec(report).is_ok_and(|json| json.len() < MAX_REPORT_BYTES)
}
