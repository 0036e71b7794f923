//! Following a recorded run on a server.
//!
//! The server drives the run, and tells of it in a stream of server-sent events: `log` for a log line,
//! `report` for the report so far, and `end` for the final report. The run does not depend on the stream.
//! If that breaks, as it does when the server restarts, it is opened again with the id of the last event,
//! so no log line is lost or shown twice. The command gives up after about a minute without a report.
//!
//! The first signal asks the server to stop the run at once, and the command goes on following, so that
//! it ends with the run's real report. A second signal ends the command without waiting for that.

use std::cell::RefCell;
use std::time::Duration;

use eventsource_stream::{Event, Eventsource};
use futures_util::TryStreamExt;
use reqwest::Method;
use serde::de::DeserializeOwned;
use sluicegate_engine::{StopMode, StoredLine};
use sluicegate_runtime::{Code, ErrorKind, Failure, Report};

use crate::backend::Client;
use crate::show::{Screen, steps};
use crate::signals::Signals;

const RECONNECT_DELAY: Duration = Duration::from_secs(1);
/// How often in a row the stream is opened again, with no report in between.
const MAX_RECONNECTS: u32 = 60;

/// Shows a recorded run until it ends, and gives its final report.
pub async fn follow(
    client: &Client,
    id: &str,
    screen: &Screen,
    signals: &mut Signals,
) -> Result<Report, Failure> {
    screen.note(&format!("Run {id}"));
    let latest_report = RefCell::new(None);
    let mut reader = EventReader {
        client,
        id,
        screen,
        latest_report: &latest_report,
        last_event_id: String::new(),
        reconnects: 0,
    };
    let live_tree = |height| latest_report.borrow().as_ref().map(|report| steps::tree(report, Some(height)));
    tokio::select! {
        report = reader.read_to_end() => report,
        failure = stop_at_signal(client, id, signals) => Err(failure),
        never = screen.animate(live_tree) => never,
    }
}

/// Ends only if the run is not to be waited for, and says why.
async fn stop_at_signal(client: &Client, id: &str, signals: &mut Signals) -> Failure {
    signals.next().await;
    // A run that has just ended by itself needs no stop, and its report is on the way.
    if let Err(failure) = super::stop(client, id, StopMode::Now).await
        && failure.code != Code::NotRunning
    {
        return failure;
    }
    signals.next().await;
    Failure::of(Code::Stopping, format!("the run {id} has been told to stop, and has not yet"))
}

struct EventReader<'a> {
    client: &'a Client,
    id: &'a str,
    screen: &'a Screen,
    /// The live view is drawn from this.
    latest_report: &'a RefCell<Option<Report>>,
    last_event_id: String,
    reconnects: u32,
}

impl EventReader<'_> {
    async fn read_to_end(&mut self) -> Result<Report, Failure> {
        loop {
            match self.read_one_connection().await {
                Err(failure) if failure.kind == ErrorKind::Temporary && self.reconnects < MAX_RECONNECTS => {
                    self.reconnects += 1;
                    tokio::time::sleep(RECONNECT_DELAY).await;
                }
                outcome => return outcome,
            }
        }
    }

    async fn read_one_connection(&mut self) -> Result<Report, Failure> {
        let request = self.client.request(Method::GET, &["runs", self.id, "events"]);
        let response = Client::send(request.header("last-event-id", &self.last_event_id)).await?;
        let mut events = response.bytes_stream().eventsource();
        while let Ok(Some(event)) = events.try_next().await {
            match event.event.as_str() {
                "log" => self.screen.log(&parse::<StoredLine>(&event)?.shown()),
                "report" => {
                    *self.latest_report.borrow_mut() = Some(parse(&event)?);
                    self.reconnects = 0;
                }
                "end" => return parse(&event),
                _ => {}
            }
            if !event.id.is_empty() {
                self.last_event_id = event.id;
            }
        }
        let message = format!("the server broke off, and the run {} may go on", self.id);
        Err(Failure::of(Code::ServerUnreachable, message))
    }
}

fn parse<T: DeserializeOwned>(event: &Event) -> Result<T, Failure> {
    serde_json::from_str(&event.data)
        .map_err(|error| Failure::of(Code::ServerFailed, "the server's events make no sense").because(&error))
}
