//! `/v1/runs/{id}/events`: a run as it happens, in server-sent events.
//!
//! The stream polls the run. Each poll sends the log lines that are new, and then the report. The pause
//! between polls starts short, so that a quick run is seen to end at once, and grows from there. Each
//! poll checks the token again, so revoking a token also breaks off its streams.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::response::sse::{Event, Sse};
use futures_util::{TryStreamExt, stream};
use sluicegate_runtime::{Digest, Failure, RunStatus};
use tokio::sync::OwnedSemaphorePermit;

use super::runs::read_logs;
use crate::api::Api;
use crate::api::extract::{AsTenant, ById, LastEventId, load, scope};
use crate::api::media::EventStream;
use crate::api::problem::Problem;
use crate::api::response::Raw;
use crate::tenant::Tenant;

const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
const LINES_PER_POLL: u32 = 500;

type Events = Vec<Result<Event, axum::Error>>;

pub(crate) async fn follow(
    tenant: AsTenant<scope::WatchRun, load::Streaming>,
    State(api): State<Arc<Api>>,
    Path(ById { id }): Path<ById>,
    LastEventId(last_line): LastEventId,
) -> Result<Raw<EventStream>, Problem> {
    // An unknown run is refused here, while there can still be a status for it.
    tenant.store().run(&id)?;
    let follower = Follower {
        _slot: tenant.limits().take_request_slot()?,
        api,
        tenant: tenant.clone(),
        token: tenant.token(),
        run: id,
        last_line,
        pause: Duration::ZERO,
        has_ended: false,
    };
    let batches = stream::try_unfold(follower, Follower::next_batch);
    let events = batches.map_ok(stream::iter).map_err(axum::Error::new).try_flatten();
    Ok(Raw::new(Sse::new(events)))
}

struct Follower {
    api: Arc<Api>,
    tenant: Arc<Tenant>,
    token: Digest,
    run: String,
    last_line: i64,
    pause: Duration,
    has_ended: bool,
    _slot: OwnedSemaphorePermit,
}

impl Follower {
    /// Pauses, and polls. It returns nothing once the run has ended or the server is draining.
    async fn next_batch(mut self) -> Result<Option<(Events, Self)>, Failure> {
        if self.has_ended {
            return Ok(None);
        }
        if self.api.shared.draining.run_until_cancelled(tokio::time::sleep(self.pause)).await.is_none() {
            return Ok(None);
        }
        // The poll runs as the tenant's own work, so that many followers slow no other tenant.
        let runtime = self.tenant.runtime().clone();
        let poll = async move {
            let events = self.poll()?;
            Ok(Some((events, self)))
        };
        runtime.spawn(poll).await
    }

    fn poll(&mut self) -> Result<Events, Failure> {
        let began = Instant::now();
        self.api.tenants.identify(self.token)?;
        // The report is read first. If it says that the run has ended, the lines are then all there.
        let report = self.tenant.report(&self.run)?;
        let lines = read_logs(&self.tenant, &self.run, self.last_line, LINES_PER_POLL)?;
        let has_more_lines = lines.len() == LINES_PER_POLL as usize;

        let mut events = Events::new();
        for line in lines {
            self.last_line = line.number;
            events.push(Event::default().event("log").id(line.number.to_string()).json_data(line));
        }
        if has_more_lines {
            self.pause = Duration::ZERO;
            return Ok(events);
        }
        self.has_ended = !matches!(report.status, RunStatus::Running | RunStatus::Interrupted);
        let kind = if self.has_ended { "end" } else { "report" };
        events.push(Event::default().event(kind).json_data(report));
        // A report that is slow to make is made less often.
        self.pause = (2 * self.pause).clamp(SHORTEST_PAUSE, LONGEST_PAUSE).max(10 * began.elapsed());
        Ok(events)
    }
}
