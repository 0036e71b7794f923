//! The reducer's timers, on one of Temporal's.
//!
//! The reducer sets and cancels a timer for each step that has a timeout, and a Temporal timer for each
//! would fill the history. So its timers are only times in the checkpoint, which also carries them into
//! a new history, and one [`Alarm`] is set for the earliest. An alarm is never cancelled: one that
//! rings when no timer is due does nothing.
//!
//! All times are in milliseconds since 1970.

use std::collections::BTreeMap;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use sluicegate_plan::StepId;
use temporalio_sdk::{TimerOptions, WorkflowContext};

use super::{PlanWorkflow, TEN_YEARS, never_cancelled};

#[derive(Default)]
pub(super) struct Alarm<'a> {
    pending: Option<PendingAlarm<'a>>,
}

struct PendingAlarm<'a> {
    time: i64,
    timer: LocalBoxFuture<'a, ()>,
}

impl<'a> Alarm<'a> {
    /// Makes sure that the alarm rings at `time` or earlier.
    pub(super) fn ring_by(&mut self, ctx: &'a WorkflowContext<PlanWorkflow>, time: i64, now: i64) {
        if self.pending.as_ref().is_some_and(|pending| pending.time <= time) {
            return;
        }
        let delay = Duration::from_millis((time - now).max(1) as u64).min(TEN_YEARS);
        let timer = ctx.timer(TimerOptions::builder(delay).cancellation_token(never_cancelled()).build());
        self.pending = Some(PendingAlarm { time, timer: timer.map(drop).boxed_local() });
    }

    /// Gives the time that the alarm was set for, once it has rung.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<i64> {
        let Some(pending) = &mut self.pending else { return Poll::Pending };
        ready!(pending.timer.poll_unpin(cx));
        let time = pending.time;
        self.pending = None;
        Poll::Ready(time)
    }
}

/// When a timer that is set `now` fires.
pub(super) fn deadline(now: i64, delay: Duration) -> i64 {
    now.saturating_add(delay.min(TEN_YEARS).as_millis() as i64)
}

/// The derived order is that in which timers fire: by time, and then by step.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DueTimer {
    pub(super) time: i64,
    pub(super) step: StepId,
}

pub(super) fn due_timers(timers: &BTreeMap<StepId, i64>, now: i64) -> Vec<DueTimer> {
    let mut due: Vec<DueTimer> = timers
        .iter()
        .map(|(&step, &time)| DueTimer { time, step })
        .filter(|timer| timer.time <= now)
        .collect();
    due.sort_unstable();
    due
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_fire_by_their_time_and_then_by_their_step() {
        let timers = BTreeMap::from([(1, 30), (2, 10), (3, 31), (4, 10)]);
        let steps: Vec<_> = due_timers(&timers, 30).iter().map(|timer| timer.step).collect();
        assert_eq!(steps, [2, 4, 1]);
    }

    #[test]
    fn an_endless_delay_does_not_overflow() {
        assert_eq!(deadline(5, Duration::from_secs(2)), 2005);
        assert_eq!(deadline(5, Duration::MAX), deadline(5, TEN_YEARS));
    }
}
