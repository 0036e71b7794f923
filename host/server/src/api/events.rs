//! A run as it happens, in server-sent events.

use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use futures_util::{TryStreamExt, stream};
use sluicegate_runtime::{Failure, RunStatus};
use tokio::sync::OwnedSemaphorePermit;

use super::access::{Needs, recognise};
use super::ask::ForTenant;
use super::reply::Reply;
use super::runs::numbered;
use super::table::Table;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const LINES: u32 = 500;

pub(super) fn routes(table: &mut Table) {
    table
        .tenant(
            "GET /v1/runs/{id}/events",
            Needs::Watch,
            "`log` events, `report` events as it runs, and an `end` event with the last report",
            events,
        )
        .header("Last-Event-ID", "Leaves out the log lines up to the one with this id.")
        .gives_raw("text/event-stream");
}

struct Watch {
    ask: ForTenant,
    last_line: i64,
    pause: Duration,
    has_ended: bool,
    _place: OwnedSemaphorePermit,
}

async fn events(ask: ForTenant) -> Reply {
    ask.who.store().run(ask.name())?;
    let last_line =
        ask.head.headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok()).unwrap_or(0);
    let watch =
        Watch { _place: ask.who.limits().open()?, ask, last_line, pause: Duration::ZERO, has_ended: false };
    let batches = stream::try_unfold(watch, |mut watch| async move {
        let draining = watch.ask.host.commons.draining.clone();
        if watch.has_ended || draining.run_until_cancelled(tokio::time::sleep(watch.pause)).await.is_none() {
            return Ok(None);
        }
        // As the tenant's own work, so that many watchers slow no other tenant.
        let runtime = watch.ask.who.runtime().clone();
        runtime.spawn(async move { watch.look().map(|events| Some((stream::iter(events), watch))) }).await
    });
    Ok(Sse::new(batches.map_err(axum::Error::new).try_flatten()).into_response())
}

impl Watch {
    fn look(&mut self) -> Result<Vec<Result<Event, axum::Error>>, Failure> {
        let (Self { ask, .. }, began) = (&*self, Instant::now());
        ask.bearer.iter().try_for_each(|bearer| recognise(&ask.host, bearer.digest).map(drop))?;
        // In this order, the lines are all there if the report says that the run has ended.
        let (report, lines) =
            (ask.who.report(ask.name())?, ask.who.store().logs(ask.name(), self.last_line, LINES)?);
        let has_more = lines.len() == LINES as usize;
        self.has_ended = !has_more && !matches!(report.status, RunStatus::Running | RunStatus::Interrupted);
        self.last_line = lines.last().map_or(self.last_line, |(number, _)| *number);
        let line = |line: super::runs::NumberedLine| {
            Event::default().event("log").id(line.number.to_string()).json_data(line)
        };
        let mut events: Vec<_> = lines.into_iter().map(numbered).map(line).collect();
        events.extend((!has_more).then(|| {
            Event::default().event(if self.has_ended { "end" } else { "report" }).json_data(report)
        }));
        self.pause = if has_more {
            Duration::ZERO
        } else {
            (2 * self.pause).clamp(FIRST_PAUSE, LONGEST_PAUSE).max(10 * began.elapsed())
        };
        Ok(events)
    }
}
