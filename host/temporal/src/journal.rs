//! The journal of a start or a restart of a run: its updates, numbered from 0.
//!
//! Each turn of the workflow makes one [`Update`], as a turn of the embedded driver does. Applying them
//! in order to the attempt's start gives the run's record, on any machine.
//!
//! An update is in one of two places. The workflow holds the latest ones in memory, where a query can
//! ask for them. That costs nothing in the history, but only a worker can answer. From time to time, and
//! always before its history ends, the workflow *archives* those that it holds as one part in the shared
//! store. The journal of a run that has ended is therefore whole there, and can be read with no worker
//! and after Temporal has forgotten the run. A workflow that was terminated had no chance to archive.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sluicegate_runtime::Failure;
use sluicegate_store::runs::Update;
use temporalio_client::errors::WorkflowQueryError;

use crate::attempt_start::RunAttemptStart;
use crate::layout::{RunAttemptRef, numbered_path};
use crate::messages::UpdatesQuery;
use crate::workflow::PlanWorkflow;
use crate::{Bucket, Cluster};

/// A query that takes this long shows that there is no worker to answer it.
const QUERY_TIMEOUT: Duration = Duration::from_secs(10);

/// Consecutive updates of a journal.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct JournalPart {
    /// The number of the first.
    pub(crate) first: usize,
    pub(crate) updates: Vec<Update>,
}

impl JournalPart {
    /// The number of the update that comes after these.
    pub(crate) fn next_number(&self) -> usize {
        self.first + self.updates.len()
    }

    /// Those of these updates whose number is `from` or more.
    pub(crate) fn since(&self, from: usize) -> Self {
        let first = from.max(self.first);
        Self { first, updates: self.updates.iter().skip(first - self.first).cloned().collect() }
    }
}

/// As much of a journal as could be read.
pub(crate) struct KnownUpdates {
    pub(crate) updates: Vec<Update>,
    /// This is false if the workflow may hold more, and no worker answered.
    pub(crate) is_complete: bool,
}

/// Whether the last of these updates ends the run.
pub(crate) fn has_ended(updates: &[Update]) -> bool {
    updates.last().is_some_and(|last| last.end.is_some())
}

/// Adds a part to the journal in the shared store and, if it ends the run, brings the list of runs up
/// to date. Doing this twice does no harm.
pub(crate) async fn archive(
    bucket: &Bucket,
    attempt: &RunAttemptRef,
    part: &JournalPart,
) -> Result<(), Failure> {
    bucket.write(&numbered_path(&attempt.journal_folder(), part.first), part).await?;
    if !has_ended(&part.updates) {
        return Ok(());
    }
    // The start is missing if the run was submitted with another store. Failing would only have Temporal
    // retry for ever, so it is left to whoever follows the run to report that.
    if let Some(start) = bucket.find::<RunAttemptStart>(&attempt.start_path()).await? {
        bucket.write(&attempt.run.summary_path(), &start.summary(part.updates.last())).await?;
    }
    Ok(())
}

/// The updates in the shared store, from number `from` on.
pub(crate) async fn read_archived(
    bucket: &Bucket,
    attempt: &RunAttemptRef,
    from: usize,
) -> Result<Vec<Update>, Failure> {
    let folder = attempt.journal_folder();
    let names = bucket.names(&folder).await?;
    // Update `from` is in the last of the parts that begin at or before it.
    let begins_by_then = |name: &&String| name.parse().is_ok_and(|first: usize| first <= from);
    let first_needed = names.iter().take_while(begins_by_then).count().saturating_sub(1);

    let mut updates = Vec::new();
    for name in &names[first_needed..] {
        let part: JournalPart = bucket.read(&format!("{folder}/{name}")).await?;
        let unwanted = (from + updates.len()).saturating_sub(part.first);
        updates.extend(part.updates.into_iter().skip(unwanted));
    }
    Ok(updates)
}

impl Cluster {
    /// Asks the workflow for the next updates from number `from` on. This gives `None` if no worker answers.
    pub(crate) async fn query_updates(
        &self,
        attempt: &RunAttemptRef,
        from: usize,
    ) -> Result<Option<Vec<Update>>, Failure> {
        let workflow = self.workflow(&attempt.run.id);
        let query = UpdatesQuery { attempt: attempt.clone(), from };
        let asking = workflow.query(PlanWorkflow::updates, query, Default::default());
        let Ok(answer) = tokio::time::timeout(QUERY_TIMEOUT, asking).await else { return Ok(None) };
        let unarchived = match answer {
            Ok(Some(part)) => part.value,
            // This attempt never reached Temporal, or Temporal has forgotten it.
            Ok(None) | Err(WorkflowQueryError::NotFound(_)) => return Ok(Some(Vec::new())),
            Err(_) => return Ok(None),
        };
        if unarchived.first == from {
            return Ok(Some(unarchived.updates));
        }
        // The next ones have been archived in the meantime.
        Ok(Some(read_archived(&self.bucket, attempt, from).await?))
    }

    /// All updates from number `from` on, wherever they are. The workflow is asked only if the shared
    /// store does not have the end of the run.
    pub(crate) async fn all_updates(
        &self,
        attempt: &RunAttemptRef,
        from: usize,
    ) -> Result<KnownUpdates, Failure> {
        let mut updates = read_archived(&self.bucket, attempt, from).await?;
        if !has_ended(&updates) {
            match self.query_updates(attempt, from + updates.len()).await? {
                Some(more) => updates.extend(more),
                None => return Ok(KnownUpdates { updates, is_complete: false }),
            }
        }
        Ok(KnownUpdates { updates, is_complete: true })
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use serde_json::Value;

    use super::*;
    use crate::testing::{empty_bucket, released_file, released_tenant_attempt};

    /// A part in which the time of each update is its number.
    fn part(numbers: Range<usize>) -> JournalPart {
        let first = numbers.start;
        let updates = numbers.map(|number| Update { time: number as i64, ..Update::default() }).collect();
        JournalPart { first, updates }
    }

    fn numbers(updates: &[Update]) -> Vec<usize> {
        updates.iter().map(|update| update.time as usize).collect()
    }

    #[tokio::test]
    async fn reading_from_any_number_gives_each_later_update_once() {
        let (bucket, _folder) = empty_bucket().await;
        let attempt = released_tenant_attempt();
        assert!(read_archived(&bucket, &attempt, 0).await.unwrap().is_empty());

        // The second and the third overlap.
        for range in [0..3, 3..9, 7..10, 10..12] {
            archive(&bucket, &attempt, &part(range)).await.unwrap();
        }
        for from in 0..=13 {
            let updates = read_archived(&bucket, &attempt, from).await.unwrap();
            assert_eq!(numbers(&updates), Vec::from_iter(from..12), "from {from}");
        }
    }

    #[test]
    fn a_part_says_where_the_updates_that_it_gives_begin() {
        let held = part(5..8);
        for (from, first) in [(0, 5), (5, 5), (7, 7), (8, 8)] {
            let answer = held.since(from);
            assert_eq!(answer.first, first);
            assert_eq!(numbers(&answer.updates), Vec::from_iter(first..8));
        }
    }

    #[tokio::test]
    async fn only_the_end_of_a_run_whose_start_is_in_the_store_writes_its_summary() {
        let (bucket, _folder) = empty_bucket().await;
        let attempt = released_tenant_attempt();
        let summary = async || bucket.find::<Value>(&attempt.run.summary_path()).await.unwrap();
        let released = |path: &str| serde_json::from_str::<Value>(&released_file(path)).unwrap();
        let ending = serde_json::from_value(released(&numbered_path(&attempt.journal_folder(), 0))).unwrap();

        archive(&bucket, &attempt, &ending).await.unwrap();
        assert_eq!(summary().await, None);

        bucket.write(&attempt.start_path(), &released(&attempt.start_path())).await.unwrap();
        archive(&bucket, &attempt, &part(0..1)).await.unwrap();
        assert_eq!(summary().await, None);

        archive(&bucket, &attempt, &ending).await.unwrap();
        assert_eq!(summary().await, Some(released(&attempt.run.summary_path())));
    }
}
