//! An agent's queue and the entries that it sets aside, across the files of this module.

use sluicegate_runtime::{Code, Failure};

use super::*;
use crate::Store;
use crate::testing::empty_store;

/// A ledger whose queue was given these ids and times, as a feed lists them.
async fn ledger_with(store: &Store, listed: &[(&str, i64)], order: QueueOrder) -> (Ledger, Position) {
    let change = |&(id, time): &(&str, i64)| Change {
        id: id.to_owned(),
        version: Version { time, deleted: false, hash: 0 },
        xml: String::new(),
        problem: None,
        page: 1,
    };
    let changes: Vec<Change> = listed.iter().map(change).collect();
    let (ledger, mut position) = Ledger::open(store, "mirror").await.unwrap();
    let enqueue = move |rows: &AgentRows<'_>, _: &mut Position| {
        changes.iter().try_for_each(|change| rows.enqueue(change, order))
    };
    ledger.commit(&mut position, enqueue).await.unwrap();
    (ledger, position)
}

fn ids(batch: Vec<DueChange>) -> Vec<String> {
    batch.into_iter().map(|due| due.change.id).collect()
}

#[tokio::test]
async fn the_queue_is_in_the_order_of_time_or_of_the_feed() {
    for (order, expected) in [(QueueOrder::ByTime, ["b", "c", "a"]), (QueueOrder::AsListed, ["c", "b", "a"])]
    {
        let (store, _folder) = empty_store();
        let (ledger, _) = ledger_with(&store, &[("a", 3), ("b", 1), ("c", 2)], order).await;
        assert_eq!(ids(ledger.queued().unwrap()), expected);
    }
}

#[tokio::test]
async fn a_batch_ends_before_the_second_change_of_an_id() {
    let (store, _folder) = empty_store();
    let (ledger, _) =
        ledger_with(&store, &[("c", 4), ("a", 3), ("b", 2), ("a", 1)], QueueOrder::ByTime).await;
    assert_eq!(ids(ledger.queued().unwrap()), ["a", "b"]);
}

#[tokio::test]
async fn an_entry_that_failed_for_good_is_due_again_only_when_it_is_retried() {
    let (store, _folder) = empty_store();
    let (ledger, mut position) = ledger_with(&store, &[("a", 1)], QueueOrder::ByTime).await;
    let due = ledger.queued().unwrap().remove(0);
    let setback = Setback { error: Failure::user("no-title", "no"), due: None };
    ledger.commit(&mut position, move |rows, _| rows.settle(&due, Some(&setback), 1)).await.unwrap();
    let status = store.agent_status("mirror", 10).unwrap();
    assert_eq!((status.waiting, status.parked_count, status.failed_count), (0, 0, 1));
    assert!(ledger.parked(i64::MAX).unwrap().is_empty());

    assert_eq!(store.retry_entries("mirror", &["b".to_owned()]).await.unwrap_err().code, Code::UnknownEntry);
    assert_eq!(store.retry_entries("mirror", &[]).await, Ok(1));
    assert_eq!(ids(ledger.parked(1).unwrap()), ["a"]);
}

#[tokio::test]
async fn skipping_sets_aside_the_entry_that_blocks_and_no_other() {
    let (store, _folder) = empty_store();
    let (ledger, mut position) = ledger_with(&store, &[("b", 2), ("a", 1)], QueueOrder::ByTime).await;
    assert_eq!(store.skip_entry("mirror").await.unwrap_err().code, Code::NotBlocked);
    position.blocked = Some(("a".to_owned(), Failure::of(Code::Trap, "it trapped")));
    ledger.commit(&mut position, |_, _| Ok(())).await.unwrap();
    assert_eq!(store.skip_entry("mirror").await.unwrap(), "a");
    assert_eq!(ids(ledger.queued().unwrap()), ["b"]);
}
