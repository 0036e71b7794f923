//! The work that no request asks for. Three loops run for as long as the server serves:
//!
//! - Four times a second, the tenants that have a schedule due are told to run it.
//! - Every second, the tenants whose storage has changed have their old runs pruned and their storage
//!   measured. Every ten minutes that is done for all tenants, since runs also expire by age, and what
//!   removed tenants left behind is deleted.
//! - Every five seconds, usage is saved. A crash loses no more than that of the count.
//!
//! A failure is logged, and the loop tries again in its next round. After a slow round a loop rests for
//! longer, so that this work cannot crowd out the tenants' own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sluicegate_runtime::Failure;
use sluicegate_store::hosting::Tenants;
use sluicegate_store::time::now;
use tokio::task::JoinSet;

use crate::blocking::run_blocking;
use crate::live_tenants::LiveTenants;
use crate::server::Shared;
use crate::tenant::Tenant;

const SCHEDULE_PAUSE: Duration = Duration::from_millis(250);
const CLEAN_UP_PAUSE: Duration = Duration::from_secs(1);
const FULL_CLEAN_UP_INTERVAL: Duration = Duration::from_secs(600);
const USAGE_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Runs the three loops, until this future is dropped.
pub(crate) async fn run(shared: Arc<Shared>, tenants: Arc<LiveTenants>) {
    // Each has a task of its own, because cleaning up blocks the task that does it.
    let mut loops = JoinSet::new();
    loops.spawn(clean_up_loop(shared.clone(), tenants.clone()));
    loops.spawn(schedule_loop(shared.clone(), tenants.clone()));
    loops.spawn(usage_loop(shared, tenants));
    loops.join_all().await;
}

async fn clean_up_loop(shared: Arc<Shared>, tenants: Arc<LiveTenants>) {
    let mut next_full_round = Instant::now();
    loop {
        let began = Instant::now();
        let outcome = if began >= next_full_round {
            next_full_round = began + FULL_CLEAN_UP_INTERVAL;
            run_blocking(clean_up_everything(&shared, &tenants))
        } else {
            run_blocking(clean_up_what_changed(&tenants))
        };
        end_round(outcome, began, CLEAN_UP_PAUSE).await;
    }
}

async fn schedule_loop(shared: Arc<Shared>, tenants: Arc<LiveTenants>) {
    loop {
        let began = Instant::now();
        let outcome = wake_schedules(&shared, &tenants);
        end_round(outcome, began, SCHEDULE_PAUSE).await;
    }
}

async fn usage_loop(shared: Arc<Shared>, tenants: Arc<LiveTenants>) {
    loop {
        let began = Instant::now();
        let outcome = save_usage(&shared, &tenants).await;
        end_round(outcome, began, USAGE_PAUSE).await;
    }
}

async fn end_round(outcome: Result<(), Failure>, began: Instant, usual_pause: Duration) {
    if let Err(failure) = outcome {
        tracing::error!("upkeep failed: {failure}");
    }
    tokio::time::sleep(pause_after(began.elapsed(), usual_pause)).await;
}

fn pause_after(worked: Duration, usual_pause: Duration) -> Duration {
    (10 * worked).clamp(usual_pause, LONGEST_PAUSE)
}

async fn clean_up_everything(shared: &Shared, tenants: &LiveTenants) -> Result<(), Failure> {
    for tenant in tenants.all()? {
        clean_up(&tenant).await;
    }
    shared.directory.purge().await
}

async fn clean_up_what_changed(tenants: &LiveTenants) -> Result<(), Failure> {
    for tenant in tenants.all()? {
        if tenant.needs_measuring() {
            clean_up(&tenant).await;
        }
    }
    Ok(())
}

async fn clean_up(tenant: &Tenant) {
    let pruned = tenant.prune_runs().await;
    let measured = tenant.measure_storage().await;
    if let Err(failure) = pruned.and(measured) {
        tracing::error!(tenant = tenant.name, "cannot prune or measure: {failure}");
    }
}

fn wake_schedules(shared: &Shared, tenants: &LiveTenants) -> Result<(), Failure> {
    let names = Tenants::of(&shared.store).with_schedules_due(now())?;
    for tenant in tenants.named(&names)? {
        tokio::spawn(tenant.run_schedules());
    }
    Ok(())
}

pub(crate) async fn save_usage(shared: &Shared, tenants: &LiveTenants) -> Result<(), Failure> {
    let mut changed = Vec::new();
    for tenant in tenants.all()? {
        if let Some(usage) = tenant.unsaved_usage() {
            changed.push((tenant, usage));
        }
    }
    if changed.is_empty() {
        return Ok(());
    }
    let rows = changed.iter().map(|(tenant, usage)| (tenant.id.clone(), *usage)).collect();
    Tenants::of(&shared.store).save_usage(rows).await?;
    for (tenant, usage) in changed {
        tenant.note_usage_saved(usage);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_rests_ten_times_as_long_as_it_worked_within_bounds() {
        let seconds = Duration::from_secs;
        assert_eq!(pause_after(Duration::from_millis(1), seconds(1)), seconds(1));
        assert_eq!(pause_after(seconds(2), seconds(1)), seconds(20));
        assert_eq!(pause_after(seconds(30), seconds(1)), seconds(60));
    }
}
