//! Handing changes to the consumer, and recording what came of each.
//!
//! Changes are delivered one at a time and in order, and their outcomes are committed in batches. The
//! position moves only with that commit, so a crash delivers the changes since the last one again. A
//! user error sets a change aside for good, and a temporary one parks it; either way the feed goes on.
//! Any other error *blocks* the agent: the daemon stops, and that change is the first at its next start.

use std::time::{Duration, Instant};

use sluicegate_runtime::{Code, ErrorKind, Failure, Level};
use sluicegate_store::QueryError;
use sluicegate_store::agents::{AgentRows, DueChange, Ledger, Position, Setback};
use sluicegate_store::time::now;

use super::daemon::Daemon;
use super::standing::Standing;

/// Outcomes are committed as soon as one comes this long after the last commit.
const COMMIT_AFTER: Duration = Duration::from_millis(100);
/// How long a call that is under way gets to finish, once the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// What came of a change's turn.
enum Outcome {
    /// It is a repeat, or is superseded.
    Dropped,
    /// It is from before the agent's start, so it counts as known and is not delivered.
    Skipped,
    Delivered,
    SetAside(Setback),
}

impl Daemon<'_> {
    /// Delivers what `next_batch` gives until it gives nothing, or the daemon is told to stop.
    pub(super) async fn deliver(
        &mut self,
        next_batch: impl Fn(&Ledger) -> Result<Vec<DueChange>, Failure>,
    ) -> Result<(), Failure> {
        loop {
            let batch = next_batch(&self.ledger)?;
            if batch.is_empty() || self.stop.is_cancelled() {
                return Ok(());
            }
            self.deliver_and_commit(batch).await?;
        }
    }

    /// Delivers as much of a batch as fits before the next commit is due.
    async fn deliver_and_commit(&mut self, batch: Vec<DueChange>) -> Result<(), Failure> {
        let began = Instant::now();
        let mut outcomes = Vec::new();
        let mut blocked = None;
        for due in batch {
            match self.take_turn(&due).await {
                Ok(Some(outcome)) => outcomes.push((due, outcome)),
                Ok(None) => {}
                Err(fatal) => blocked = Some((due.change.id, fatal)),
            }
            if blocked.is_some() || self.stop.is_cancelled() || began.elapsed() > COMMIT_AFTER {
                break;
            }
        }

        let newly_blocked = blocked.clone();
        let record = move |rows: &AgentRows<'_>, position: &mut Position| {
            for (due, outcome) in &outcomes {
                record_outcome(rows, position, due, outcome)?;
            }
            position.blocked = newly_blocked.or(position.blocked.take());
            Ok(())
        };
        self.ledger.commit(&mut self.position, record).await?;
        // Nothing above need have waited, and a signal must still be heard.
        tokio::task::yield_now().await;
        match blocked {
            Some((id, fatal)) => Err(fatal.hint(format!(
                "the entry `{id}` is the first at the next start; `agent skip` sets it aside"
            ))),
            None => Ok(()),
        }
    }

    /// Gives one change its turn. There is no outcome if its call had to be interrupted.
    async fn take_turn(&mut self, due: &DueChange) -> Result<Option<Outcome>, Failure> {
        let change = &due.change;
        if due.is_queued() {
            if matches!(standing(due), Standing::Same | Standing::Superseded) {
                return Ok(Some(Outcome::Dropped));
            }
            if self.position.skip_until.is_some_and(|until| change.version.time <= until) {
                return Ok(Some(Outcome::Skipped));
            }
        }

        let attempt = due.attempts + 1;
        let out_of_time = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let consumed = match &change.problem {
            Some(problem) => Err(Failure::of(Code::InvalidEntry, problem)),
            None => tokio::select! {
                biased;
                consumed = self.consumer.consume(&self.key, change, attempt) => consumed,
                () = out_of_time => return Ok(None),
            },
        };
        let Err(error) = consumed else { return Ok(Some(Outcome::Delivered)) };
        let due_again = match error.kind {
            ErrorKind::Processing => return Err(error),
            ErrorKind::User => None,
            ErrorKind::Temporary => {
                let delay = self.backoff(attempt, &error, &change.id);
                Some(now().saturating_add(delay.as_millis() as i64))
            }
        };
        let fate = if due_again.is_some() { "is parked" } else { "failed for good" };
        self.log(Level::Warn, &format!("the entry `{}` {fate}: {error}", change.id));
        Ok(Some(Outcome::SetAside(Setback { error, due: due_again })))
    }
}

fn standing(due: &DueChange) -> Standing {
    Standing::of(due.change.version, due.latest.as_ref().map(|latest| latest.version))
}

fn record_outcome(
    rows: &AgentRows<'_>,
    position: &mut Position,
    due: &DueChange,
    outcome: &Outcome,
) -> Result<(), QueryError> {
    let change = &due.change;
    // Of two rivals that one walk read from different pages, the feed may have shifted in between.
    let was_on_another_page =
        due.latest.as_ref().is_some_and(|latest| latest.walk == position.walks && latest.page != change.page);
    if standing(due) == Standing::Rival && was_on_another_page && position.cursor.is_none() {
        let time = change.version.time;
        position.reread_from = Some(position.reread_from.map_or(time, |from| from.min(time)));
        position.validator = None;
    }

    match outcome {
        Outcome::Dropped => rows.dequeue(due)?,
        Outcome::Skipped => rows.settle(due, None, position.walks)?,
        Outcome::Delivered => {
            rows.settle(due, None, position.walks)?;
            position.delivered += 1;
        }
        Outcome::SetAside(setback) => rows.settle(due, Some(setback), position.walks)?,
    }
    let reached_consumer =
        matches!(outcome, Outcome::Delivered | Outcome::SetAside(_)) && change.problem.is_none();
    if reached_consumer && due.is_queued() {
        position.last = Some((change.id.clone(), change.version.timestamp()));
    }
    if position.blocked.as_ref().is_some_and(|(id, _)| *id == change.id) {
        position.blocked = None;
    }
    Ok(())
}
