//! Handing changes to the consumer, and recording what came of each.

use std::time::{Duration, Instant};

use sluicegate_runtime::{Code, ErrorKind, Failure, Level};

use super::daemon::Daemon;
use super::standing::Standing;
use sluicegate_store::agents::{AgentRows, DueChange, Ledger, Position, Setback};
use sluicegate_store::time::now;

/// An outcome is committed with the first that comes this long after the last commit.
const COMMIT_AFTER: Duration = Duration::from_millis(100);
/// How long a call that is under way gets to finish, once the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(10);

enum Verdict {
    /// It is a repeat, or is superseded.
    Dropped,
    /// It is from before the agent's start.
    Noted,
    Delivered(Option<Setback>),
}

impl Daemon<'_> {
    /// Delivers what `next` gives until it gives nothing, or the daemon is told to stop.
    pub(super) async fn deliver(
        &mut self,
        next: impl Fn(&Ledger) -> Result<Vec<DueChange>, Failure>,
    ) -> Result<(), Failure> {
        loop {
            let batch = next(&self.ledger)?;
            if batch.is_empty() || self.stop.is_cancelled() {
                return Ok(());
            }
            let (began, mut settled, mut blocked) = (Instant::now(), Vec::new(), None);
            for due in batch {
                match self.judge(&due).await {
                    Ok(Some(verdict)) => settled.push((due, verdict)),
                    Ok(None) => {}
                    Err(fatal) => blocked = Some((due.change.id, fatal)),
                }
                if blocked.is_some() || self.stop.is_cancelled() || began.elapsed() > COMMIT_AFTER {
                    break;
                }
            }
            self.record(settled, blocked.clone()).await?;
            // Nothing above need have waited, and a signal must still be heard.
            tokio::task::yield_now().await;
            if let Some((id, fatal)) = blocked {
                return Err(fatal.hint(format!(
                    "the entry `{id}` is the first at the next start; `agent skip` sets it aside"
                )));
            }
        }
    }

    /// What becomes of one change. There is no verdict if its call had to be interrupted.
    async fn judge(&mut self, due: &DueChange) -> Result<Option<Verdict>, Failure> {
        let change = &due.change;
        if due.is_queued() {
            if matches!(
                Standing::of(change.version, due.latest.as_ref().map(|latest| latest.version)),
                Standing::Same | Standing::Superseded
            ) {
                return Ok(Some(Verdict::Dropped));
            } else if self.position.skip_until.is_some_and(|floor| change.version.time <= floor) {
                return Ok(Some(Verdict::Noted));
            }
        }
        let out_of_time = async {
            self.stop.cancelled().await;
            tokio::time::sleep(GRACE).await;
        };
        let outcome = match &change.problem {
            Some(problem) => Err(Failure::of(Code::InvalidEntry, problem)),
            None => tokio::select! {
                biased;
                outcome = self.consumer.consume(&self.key, change, due.attempts + 1) => outcome,
                () = out_of_time => return Ok(None),
            },
        };
        let Err(failure) = outcome else { return Ok(Some(Verdict::Delivered(None))) };
        let (when, fate) = match failure.kind {
            ErrorKind::Processing => return Err(failure),
            ErrorKind::User => (None, "failed for good"),
            ErrorKind::Temporary => {
                let delay = self.backoff(due.attempts + 1, &failure, &change.id);
                (Some(now().saturating_add(delay.as_millis() as i64)), "is parked")
            }
        };
        self.log(Level::Warn, &format!("the entry `{}` {fate}: {failure}", change.id));
        Ok(Some(Verdict::Delivered(Some(Setback { error: failure, due: when }))))
    }

    async fn record(
        &mut self,
        settled: Vec<(DueChange, Verdict)>,
        blocked: Option<(String, Failure)>,
    ) -> Result<(), Failure> {
        let change = move |rows: &AgentRows<'_>, position: &mut Position| {
            for (due, verdict) in &settled {
                let change = &due.change;
                let rival = due
                    .latest
                    .as_ref()
                    .filter(|latest| Standing::of(change.version, Some(latest.version)) == Standing::Rival);
                if rival.is_some_and(|rival| rival.walk == position.walks && rival.page != change.page)
                    && position.cursor.is_none()
                {
                    position.reread_from =
                        position.reread_from.into_iter().chain([change.version.time]).min();
                    position.validator = None;
                }
                match verdict {
                    Verdict::Dropped => rows.dequeue(due)?,
                    Verdict::Noted => rows.settle(due, None, position.walks)?,
                    Verdict::Delivered(setback) => {
                        rows.settle(due, setback.as_ref(), position.walks)?;
                        position.delivered += u64::from(setback.is_none());
                        if due.is_queued() && change.problem.is_none() {
                            position.last = Some((change.id.clone(), change.version.timestamp()));
                        }
                    }
                }
                position.blocked.take_if(|(id, _)| *id == change.id);
            }
            position.blocked = blocked.or(position.blocked.take());
            Ok(())
        };
        self.ledger.commit(&mut self.position, change).await
    }
}
